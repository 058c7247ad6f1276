package cli

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

func runMain(t *testing.T, line string) (code int, stdout, stderr string) {
	return Run(t, newRootCommand(), line)
}

// Run runs a command line against a tree of commands, with "yes" as its input.
func Run(t *testing.T, root *cobra.Command, line string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	code = execute(t.Context(), root, append([]string{}, strings.Fields(line)...), strings.NewReader("yes\n"), &out, &errOut)
	return code, out.String(), errOut.String()
}

// saveBundle writes a bundle with one artifact.
func saveBundle(t *testing.T, path, kubernetes string) {
	t.Helper()
	digest := state.Digest([]byte("x"))
	manifest := fmt.Sprintf(`{"format": 1, "kubernetes": %q, "artifacts": [{"kind": "image", "name": "pause", "version": "3.10", "arch": "amd64",
		"digest": %q, "blob": {"digest": %[2]q, "size": 1}}]}`, kubernetes, digest)
	var data strings.Builder
	archive := tar.NewWriter(&data)
	for _, entry := range [][2]string{
		{"slipway-bundle.json", manifest},
		{"slipway-bundle.json.sha256", state.Digest([]byte(manifest)) + "  slipway-bundle.json\n"},
		{"blobs/sha256/" + digest, "x"},
	} {
		err := archive.WriteHeader(&tar.Header{Name: entry[0], Size: int64(len(entry[1]))})
		if _, writeErr := archive.Write([]byte(entry[1])); err != nil || writeErr != nil {
			t.Fatal(err, writeErr)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	saveFile(t, path, data.String())
}

func TestBadUsageExitsWith3AndContactsNoHost(t *testing.T) {
	host, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	var contacted atomic.Bool
	go func() {
		for conn, err := host.Accept(); err == nil; conn, err = host.Accept() {
			contacted.Store(true)
			conn.Close()
		}
	}()
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	file := fmt.Sprintf("%sssh: {host: 127.0.0.1, port: %d}\n", oneNodeFile, host.Addr().(*net.TCPAddr).Port)
	saveBundle(t, "right", "v1.34.3")
	saveBundle(t, "older", "v1.33.4")
	saveFile(t, "cluster.yaml", file+"bundles: [older, right]")
	saveFile(t, "pull.yaml", file+"bundles: [right]\nartifacts: {delivery: pull}")
	saveFile(t, "older.yaml", file+"bundles: [older]")
	saveFile(t, "missing.yaml", file+"bundles: [right, gone]")
	saveFile(t, "typo.yaml", file+"bundels: [right]")
	saveFile(t, "zero-addon.yaml", file+"addons: [{name: a, manifests: /dev/zero}]")
	saveFile(t, "zero-lock.yaml", file+"bundles: [right]\nartifacts: {lockFile: /dev/zero}")

	for line, want := range map[string]string{
		"validate -f zero-addon.yaml":      "/dev/zero is larger than 32 MiB",
		"plan -f zero-lock.yaml":           "/dev/zero is larger than 8 MiB",
		"apply --yes --plan /dev/zero":     "/dev/zero is larger than 256 MiB",
		"import /dev/zero":                 "/dev/zero is larger than 8 MiB",
		"backup verify b.age -i /dev/zero": "/dev/zero is larger than 1 MiB",

		"validate -f typo.yaml -f cluster.yaml": `"typo.yaml" is given already`,
		"apply --yes -f a --file=cluster.yaml":  `"a" is given already`,
		"init -f a -f b":                        `"a" is given already`,
		"reboot --yes -l a=b -l c=d":            `"a=b" is given already`,
		"lab down --dir a --dir b":              `"a" is given already`,
		"validate -f typo.yaml -f typo.yaml":    "typo.yaml:7:1:",
		"apply --allow outage --allow all":      "--allow all: use one of",

		"aply":                        `unknown command "aply"`,
		"bundle creat":                `unknown command "creat"`,
		"lab upp":                     `unknown command "upp"`,
		"completion tcsh":             `unknown command "tcsh"`,
		"apply now":                   "See: slipway apply --help",
		"apply --force":               "unknown flag: --force",
		"apply --yes --allow all":     "--allow all: use one of",
		"apply --lock-timeout 5":      "missing unit",
		"plan --output yaml":          "use text or json",
		"kubeconfig --ttl 0s":         "--ttl must be at least 1s",
		"kubeconfig --ttl 721h":       "over 30 days needs --long-lived",
		"status -f other.yaml":        "other.yaml does not exist",
		"plan -f typo.yaml":           "typo.yaml:7:1:",
		"apply":                       "pass --yes",
		"destroy prod":                "pass --yes",
		"etcd defrag":                 "pass --yes",
		"backup --to b":               "--recipient is needed",
		"backup --to b -r nobody":     "neither a file nor a key",
		"backup --to b -r k --keep 0": "at least 1",
		"backup lst":                  `unknown command "lst"`,
		"backup list":                 "name one source",
		"backup verify b.age":         "--identity",
		"ssh":                         "name one node",
		"ssh cp1 uptime":              "put a command after --",
		"ssh -- uptime now":           "name one node",
		"ssh cp1 --tty -- top":        "not a terminal",
		"logs cp1":                    "accepts 2 arg",
		"logs cp1 kubelt":             `"kubelt" is no component`,
		"logs cp1 etcd --tail -2":     "--tail is a number of lines",
		"support-bundle --to right":   "right exists already",
		"support-bundle --to no/such": "no such file",
		"support-bundle --tail -2":    "--tail is a number of lines",
		"tunnel --port 70000":         "--port",
		fmt.Sprint("tunnel --port ", host.Addr().(*net.TCPAddr).Port): "address already in use",
		"destroy --yes":               "accepts 1 arg",
		"destroy staging --yes":       `describes cluster "prod", not "staging"`,
		"apply --yes -f pull.yaml":    "hosts cannot pull from a bundle",
		"plan -f older.yaml":          "older has v1.33.4",
		"apply --yes -f missing.yaml": "gone",
	} {
		if code, stdout, stderr := runMain(t, line); code != 3 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("slipway %s: want exit 3 and %q, got %d\nstdout: %s\nstderr: %s", line, want, code, stdout, stderr)
		}
		if contacted.Swap(false) {
			t.Errorf("slipway %s contacted the host", line)
		}
	}
}

func TestCommandsThatNeedNoClusterFile(t *testing.T) {
	for line, want := range map[string]string{
		"":                           "Install and change it:",
		"bundle":                     "create",
		"apply --help":               "--stage-only",
		"version":                    "slipway " + release.Slipway() + " (",
		"--version":                  release.Slipway(),
		"completion bash":            "__start_slipway",
		"completion zsh":             "#compdef slipway",
		"__complete apply --allow o": "outage\n",
		"__complete plan --output j": "json\n",
	} {
		if code, stdout, stderr := runMain(t, line); code != 0 || !strings.Contains(stdout, want) {
			t.Errorf("slipway %s: want exit 0 and %q, got %d\nstdout: %s\nstderr: %s", line, want, code, stdout, stderr)
		}
	}
	_, stdout, _ := runMain(t, "version --output json")
	var got struct{ Version string }
	if err := json.Unmarshal([]byte(stdout), &got); err != nil || got.Version != release.Slipway() {
		t.Errorf("got %s, %v", stdout, err)
	}
}

func TestRedactorHidesEachLineOfASecret(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("SHORT", "hunter2")
	t.Setenv("LONG", "hunter2-and-more")
	saveFile(t, "hook", "{\r\n  token: abcdef\r\n}\r\n")
	saveFile(t, "cluster.yaml", oneNodeFile+`components:
  kubelet: {env: {A: {env: SHORT}, B: {env: LONG}, C: plain-text}}
  apiServer: {files: [{name: hook, path: /etc/hook, content: {file: hook}}]}
`)
	const log, want = `{A=hunter2 B=hunter2-and-more C=plain-text} near "token: abcdef"`, `{A=(secret) B=(secret) C=plain-text} near "(secret)"`
	r := loadSecrets(t, clusterfile.ForAll)
	for _, e := range []event.Event{{Kind: event.Waiting, Message: log}, {Kind: event.Failed, Message: log}} {
		var got string
		if r.Events(func(e event.Event) { got = e.Message })(e); got != want {
			t.Errorf("a %v event says %q", e.Kind, got)
		}
	}
	if err := r.Error(fmt.Errorf("%w: %s", plan.ErrRefused, log)); err.Error() != "refused: "+want || !errors.Is(err, plan.ErrRefused) {
		t.Errorf("got %v, want the same kind of error without the secrets", err)
	}
	if err := r.Error(nil); err != nil {
		t.Errorf("success became %v", err)
	}
}
