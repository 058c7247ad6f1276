package component

import (
	"fmt"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Upkeep names the daemon with which control-plane hosts renew certificates, and look after etcd.
const Upkeep = layout.UpkeepUnit

var upkeepDefinition = Definition{
	Name:             Upkeep,
	ShortName:        "upkeep",
	ControlPlaneOnly: true,
	Optional:         true,
	wanted:           Host.hasUpkeep,
	render:           upkeep,
}

// upkeepPath changes with the revision, because the program reads what that revision has applied.
var upkeepPath = fmt.Sprintf("%s/%s-r%d/%[2]s", layout.Store, Upkeep, release.Revision)

func (h Host) hasUpkeep() bool { return h.Cluster.Upkeep.Runs() && !h.Released }

func upkeep(Host) Component {
	c := Component{Name: Upkeep, Needs: []string{Binaries, APIServer}}
	c.runService(service{
		description: "Slipway's upkeep of certificates and etcd",
		follows:     []string{Listener + ".service", "time-sync.target"},
		command:     []string{upkeepPath},
	})
	return c
}
