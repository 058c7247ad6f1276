package component

import (
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// Listener names the daemon through which the control plane's upkeep reaches a host.
const Listener = layout.ListenerUnit

var listenerDefinition = Definition{
	Name:      Listener,
	ShortName: "listener",
	Optional:  true,
	ports:     []uint16{layout.ListenerPort},
	wanted:    Host.hasUpkeep,
	render:    listener,
}

func listener(h Host) Component {
	c := Component{Name: Listener, Needs: []string{Binaries}}
	c.runService(service{
		description: "Slipway's listener for the renewal of certificates",
		follows:     []string{recovery},
		command:     []string{agentPath, "listen", hostPort(h.Node.IP(), layout.ListenerPort)},
	})
	return c
}
