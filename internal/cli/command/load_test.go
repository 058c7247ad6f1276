package command_test

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
	"github.com/slipway-k8s/slipway/test/clitest"
)

func TestLoadClusterReadsBesideTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "prod/cluster.yaml", clitest.OneNodeFile+"ssh: {passphrase: {file: secret}}\n")
	_, err := command.LoadCluster(t.Context(), "prod/cluster.yaml", clusterfile.ForAll)
	clitest.WantUsageError(t, err, "prod/cluster.yaml:6:26: ssh.passphrase.file: open ")

	clitest.SaveFile(t, "prod/secret", strings.Repeat("x", yamltree.MaxFileSize+1))
	_, err = command.LoadCluster(t.Context(), "prod/cluster.yaml", clusterfile.ForAll)
	clitest.WantUsageError(t, err, "secret is larger than 8 MiB")

	clitest.SaveFile(t, "prod/secret", "sesame\n")
	cluster, err := command.LoadCluster(t.Context(), "prod/cluster.yaml", clusterfile.ForAll)
	if err != nil {
		t.Fatal(err)
	}
	if got := cluster.Nodes[0].SSH.Passphrase.Reveal(); got != "sesame" {
		t.Errorf("passphrase = %q", got)
	}
}

func TestLoadClusterRefusesWhatIsNoFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, want := range map[string]string{"gone.yaml": "slipway init", ".": "is a directory", "/dev/zero": "larger than 8 MiB"} {
		_, err := command.LoadCluster(t.Context(), path, clusterfile.ForAll)
		clitest.WantUsageError(t, err, want)
	}
}

func TestASecretThatIsNotNeededIsStillMasked(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("TOKEN", "hunter2")
	clitest.SaveFile(t, "cluster.yaml", clitest.OneNodeFile+"addons: [{name: a, chart: c, secretValues: {a: {env: TOKEN}, b: {file: lacking}}}]")
	if got := loadSecrets(t, clusterfile.ForLogin).Text("a hunter2"); got != "a (secret)" {
		t.Errorf("got %q", got)
	}
}
