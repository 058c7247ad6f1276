//go:build e2e

package command_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/slipway-k8s/slipway/test/clitest"
)

// useOpenTofu puts the real program on the PATH, and returns a function that runs it in the folder infra.
func useOpenTofu(t *testing.T) func(args ...string) string {
	user, _ := os.UserCacheDir() // without one, the program is not found below
	tools, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("SLIPWAY_CACHE"), filepath.Join(user, "slipway")), "tools"))
	if err == nil {
		_, err = os.Stat(filepath.Join(tools, "tofu"))
	}
	if err != nil {
		t.Fatalf("%v\nThis test needs: go run ./hack/artifacts tofu", err)
	}
	t.Setenv("PATH", tools+string(os.PathListSeparator)+os.Getenv("PATH"))
	return func(args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "tofu", args...)
		cmd.Dir, cmd.Stderr = "infra", t.Output()
		printed, err := cmd.Output()
		if err != nil {
			t.Fatalf("tofu %v: %v", args, err)
		}
		return string(printed)
	}
}

// The configurations need no provider, so OpenTofu contacts nothing.
func TestHostsFromOpenTofu(t *testing.T) {
	tofu := useOpenTofu(t)
	t.Chdir(t.TempDir())
	const file = "nodesFrom: {tofu: ../infra}"
	clitest.SaveFile(t, "infra/main.tf", `
resource "terraform_data" "host" {
  for_each = {
    cp1 = { address = "192.0.2.1", role = "control-plane", zone = "a", labels = { disk = "ssd" } }
    w1  = { address = "192.0.2.2", role = "worker", zone = null, ssh = { host = "198.51.100.2" } }
  }
  input = each.value
}
output "slipway_nodes" {
  value     = { for name, host in terraform_data.host : name => host.output }
  sensitive = true
}`)
	_, err := loadFile(t, file)
	clitest.WantUsageError(t, err, "there is no output slipway_nodes")

	tofu("apply", "-auto-approve")
	wantNodes(t, file, "nodes: "+bothNodes)
	clitest.SaveFile(t, "prod/saved.json", tofu("output", "-json"))
	wantNodes(t, "nodesFrom: {terraform: saved.json}", "nodes: "+bothNodes)
	wantNodes(t, "nodesFrom: {command: tofu -chdir=../infra output -json}", "nodes: "+bothNodes)

	clitest.SaveFile(t, "infra/main.tf", `
output "kubeone_hosts" {
  value = { control_plane = {
    hostnames = ["cp1"], private_address = ["192.0.2.1"], public_address = ["198.51.100.1"]
    ssh_user = "ubuntu", ssh_port = 2222, ssh_private_key_file = "id", untaint = true
  } }
}
output "kubeone_static_workers" {
  value = { a = {
    private_address = [for i in [2, 3] : cidrhost("192.0.2.0/24", i)]
    bastion = "198.51.100.9", bastion_user = "hop", labels = { pool = "a" }
  } }
}`)
	tofu("apply", "-auto-approve")
	wantNodes(t, "ssh: {user: ops}\n"+file, kubeOneNodes)

	tofu("destroy", "-auto-approve")
	_, err = loadFile(t, file)
	clitest.WantUsageError(t, err, "there is no output slipway_nodes")

	clitest.SaveFile(t, "infra/terraform.tfstate", "damaged")
	_, err = loadFile(t, file)
	clitest.WantUsageError(t, err, "tofu failed: exit status 1")
}
