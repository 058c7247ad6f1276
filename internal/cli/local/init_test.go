package local

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/test/clitest"
)

func TestInitWritesAFileThatLoads(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv(clusterfile.EnvSSHUser, "")
	t.Setenv(clusterfile.EnvSSHIdentity, "")
	if err := os.Mkdir("prod", 0o755); err != nil {
		t.Fatal(err)
	}
	_, err := runAlone(NewInitCommand(), "--name", "null", "--kubernetes", "1.35.1", "-f", "prod/cluster.yaml",
		"--control-planes", "cp1=192.0.2.11, 192.0.2.12,", "--control-plane", "010=192.0.2.13", "--worker", "192.0.2.21",
		"--bundle", "my: #bundle", "--ssh-user", "ops", "--ssh-identity", "key")
	if err != nil {
		t.Fatal(err)
	}
	c, err := command.LoadCluster(t.Context(), "prod/cluster.yaml", clusterfile.ForAll)
	if err != nil {
		t.Fatal(err)
	}
	got := []string{c.Name, c.Kubernetes.String(), c.Bundles[0], c.SSH.User, c.SSH.IdentityFile}
	for _, n := range c.Nodes {
		got = append(got, fmt.Sprintf("%s=%s %s", n.Name, n.IP(), n.Role))
	}
	want := []string{
		"null", "v1.35.1", filepath.Join(dir, "my: #bundle"), "ops", filepath.Join(dir, "key"),
		"cp1=192.0.2.11 control-plane", "=192.0.2.12 control-plane", "010=192.0.2.13 control-plane", "=192.0.2.21 worker",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestInitWritesTheNewestVersionThatCanBeHad(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveBundle(t, "older", "1.33.4")
	clitest.SaveBundle(t, "newer", "1.34.3")
	newest := release.Newest()
	if newest.Minor != release.NewestMinor() {
		t.Errorf("the newest release is %s", newest)
	}
	for flags, want := range map[string]string{
		"":                                    newest.String(),
		"--bundle not-made-yet":               newest.String(),
		"--bundle newer --bundle older":       "v1.34.3",
		"--bundle newer --kubernetes v1.33.4": "v1.33.4",
	} {
		out, err := runAlone(NewInitCommand(), strings.Fields("--name prod --control-planes 192.0.2.11 -f - "+flags)...)
		if err != nil || !strings.Contains(out, "\nkubernetes: "+want+"\n") {
			t.Errorf("%q: got %q, %v; want %s", flags, out, err, want)
		}
	}
}

func TestInitNeverOverwrites(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "cluster.yaml", "mine")
	_, err := runAlone(NewInitCommand(), "--name", "prod", "--control-planes", "192.0.2.11")
	clitest.WantUsageError(t, err, "cluster.yaml exists")

	out, err := runAlone(NewInitCommand(), "--name", "prod", "--control-planes", "192.0.2.11", "-f", "-")
	if err != nil || !strings.Contains(out, "  - address: 192.0.2.11\n") {
		t.Errorf("got %q, %v", out, err)
	}
	if data, err := os.ReadFile("cluster.yaml"); string(data) != "mine" {
		t.Errorf("cluster.yaml holds %q, %v", data, err)
	}
}

func TestInitWritesNothingFromBadFlags(t *testing.T) {
	t.Chdir(t.TempDir())
	for args, want := range map[string]string{
		"--name prod":                                                 "needs --name and --control-planes",
		"--name prod --control-planes 192.0.2":                        `"192.0.2" is not an IP address`,
		"--name Prod --control-planes 192.0.2.1":                      `did you mean "prod"?`,
		"--name prod --control-planes 192.0.2.1 --workers 192.0.2.1":  "nodes[0] also has the address 192.0.2.1",
		"--name prod --control-planes 192.0.2.1 --kubernetes latest":  "--kubernetes",
		"--name prod --control-planes 10.0.0.1 --pod-cidr 10.0.0.0/9": "inside the pod range",
	} {
		_, err := runAlone(NewInitCommand(), strings.Fields(args)...)
		clitest.WantUsageError(t, err, want)
	}
	if entries, err := os.ReadDir("."); err != nil || len(entries) > 0 {
		t.Errorf("left %v, %v", entries, err)
	}
}
