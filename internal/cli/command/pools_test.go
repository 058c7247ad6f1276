package command_test

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/test/clitest"
)

func TestASourceOffersHostsToPools(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "list", "[{name: m1, address: 192.0.2.1}, {name: m2, address: 192.0.2.2, retired: true}]")
	clitest.SaveFile(t, "inventory", "db ip=192.0.2.9\n[slipway_pool]\nm1 ip=192.0.2.1\nm2 ip=192.0.2.2 slipway_retired=true\n")
	clitest.SaveFile(t, "base.yaml", "pools: [{name: control, role: control-plane, count: 1}]")
	for _, source := range []string{"command: cat list", "ansible: inventory"} {
		clitest.SaveFile(t, "cluster.yaml", header+"extends: base.yaml\npools: [{name: control, count: 3}]\nnodesFrom: {"+source+"}")
		file, err := command.LoadFile(t.Context(), "cluster.yaml", clusterfile.ForAll)
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		hosts := file.Candidates()
		if len(hosts) != 2 || hosts[0].Retired || !hosts[1].Retired || file.Size(clusterfile.ControlPlane) != 3 {
			t.Errorf("%s: the pools %+v choose from %+v", source, file.Pools(), hosts)
		}
	}
}
