package cli

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/test/clitest"
)

func runMain(t *testing.T, line string) (code int, stdout, stderr string) {
	return clitest.Run(t, newRootCommand(), line)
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
	file := fmt.Sprintf("%sssh: {host: 127.0.0.1, port: %d}\n", clitest.OneNodeFile, host.Addr().(*net.TCPAddr).Port)
	clitest.SaveBundle(t, "right", "v1.34.3")
	clitest.SaveBundle(t, "older", "v1.33.4")
	clitest.SaveFile(t, "cluster.yaml", file+"bundles: [older, right]")
	clitest.SaveFile(t, "pull.yaml", file+"bundles: [right]\nartifacts: {delivery: pull}")
	clitest.SaveFile(t, "older.yaml", file+"bundles: [older]")
	clitest.SaveFile(t, "missing.yaml", file+"bundles: [right, gone]")
	clitest.SaveFile(t, "typo.yaml", file+"bundels: [right]")
	clitest.SaveFile(t, "zero-addon.yaml", file+"addons: [{name: a, manifests: /dev/zero}]")
	clitest.SaveFile(t, "zero-lock.yaml", file+"bundles: [right]\nartifacts: {lockFile: /dev/zero}")
	clitest.SaveFile(t, "bomb.yaml", file+"addons: [{name: a, kustomize: bomb}]")
	clitest.SaveFile(t, "bomb/kustomization.yaml", aliasBomb())
	clitest.SaveFile(t, "cke.yaml", "name: a\nservice_subnet: 10.96.0.0/16\nnodes:\n"+strings.Repeat("- {address: 192.0.2.1}\n", 50_000))
	clitest.SaveFile(t, "hosts.ini", "[kube_control_plane]\n"+strings.Repeat("n", 10_000)+"[1:4999]")

	for line, want := range map[string]string{
		"validate -f bomb.yaml": "over 1,000,000 values",
		"import cke.yaml":       "at most 5000",
		"import hosts.ini":      "at most 253 characters",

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
		"backup list a b":             "at most 1",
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

// aliasBomb is YAML whose first value doubles forty times.
func aliasBomb() string {
	text := "a0: &a0 x\n"
	for i := range 40 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	return text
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

func TestOnlyStatusAndServeTakeSeveralFiles(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if name := strings.TrimPrefix(cmd.CommandPath(), "slipway "); cmd.Flags().Lookup("file") != nil &&
			name != "status" && name != "serve" {
			if code, _, stderr := runMain(t, name+" -f a -f b"); code != 3 || !strings.Contains(stderr, `"a" is given already`) {
				t.Errorf("slipway %s -f a -f b: exit %d, %s", name, code, stderr)
			}
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	t.Chdir(t.TempDir())
	visit(newRootCommand())
}
