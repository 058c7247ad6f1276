package monitor

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/permit"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/test/clitest"
)

func TestServeTakesLoginsAndPermitsFromItsFile(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("OPS_PASSWORD", "for-logins-only")
	const reboot = "reboot: {command: [./cycle, '{{name}}']}\n"
	clitest.SaveFile(t, "prod/cluster.yaml", clitest.OneNodeFile+reboot+"ssh: {user: ops, port: 2200, password: {env: OPS_PASSWORD}}")
	flags, _ := permit.Parse([]string{"command=./gate"})
	source, err := newFileSource(t.Context(), "prod/cluster.yaml", flags)
	if err != nil {
		t.Fatal(err)
	}
	for more, refusal := range map[string]string{
		reboot:                         "",
		"rollout: {gate: [./gate]}":    "",
		"reboot: {command: [./other]}": "--permit 'command=./other'",
		"files: [{name: a, path: /etc/a, content: {env: OPS_PASSWORD}}]": "--permit 'env=OPS_PASSWORD'",
	} {
		c, err := clusterfile.Parse([]byte(clitest.OneNodeFile + more))
		if err != nil {
			t.Fatal(err)
		}
		applied, _ := plan.NewApplied(c, nil)
		switch link, err := source.linkTo(t.Context(), applied); {
		case (err == nil) != (refusal == ""), err != nil && !strings.Contains(err.Error(), refusal):
			t.Errorf("%s: got %v, want %q", more, err, refusal)
		case err == nil && (link.Cluster.Nodes[0].SSH.Port != 2200 || !strings.HasSuffix(link.Cluster.Dir(), "/prod")):
			t.Errorf("%s: it logs in with %+v, in %s", more, link.Cluster.Nodes[0].SSH, link.Cluster.Dir())
		}
	}
}

func TestServeNeedsEitherAFileOrAHost(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"serve":                       "-f or --host",
		"serve -f a --host 127.0.0.1": "--host cannot go with -f",
		"serve -f a --ssh-user ops":   "--ssh-user cannot go with -f",
		"serve -f -":                  "standard input",
		"serve -f gone.yaml":          "gone.yaml does not exist",
	} {
		if code, _, stderr := runMain(t, line); code != 3 || !strings.Contains(stderr, want) {
			t.Errorf("slipway %s: want exit 3 and %q, got %d: %s", line, want, code, stderr)
		}
	}
}
