package action

import (
	"maps"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// PutUpkeep uploads slipway-upkeep.
type PutUpkeep struct{ Path, Arch string }

func (a PutUpkeep) Predict(_ *state.Cluster, h *state.Host) { h.Binaries[a.Path] = 1 }

// Alert gives a Node a condition, or with a nil Alert takes it away. An Event says so.
type Alert struct {
	Node  string
	Kind  state.AlertKind
	Alert *state.Alert
}

func (a Alert) Predict(c *state.Cluster, _ *state.Host) {
	nodes := c.API.Get().Nodes
	node, alerts := nodes[a.Node], map[state.AlertKind]state.Alert{}
	maps.Copy(alerts, node.Alerts)
	if delete(alerts, a.Kind); a.Alert != nil {
		alerts[a.Kind] = *a.Alert
	}
	node.Alerts = alerts
	nodes[a.Node] = node
}
