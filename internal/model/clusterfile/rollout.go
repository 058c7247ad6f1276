package clusterfile

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

const defaultDrainTimeout = 10 * time.Minute

// BatchSize is how many of that many workers may change at once: at least one.
func (r Rollout) BatchSize(workers int) int {
	size, err := intstr.GetScaledValueFromIntOrPercent(&r.MaxUnavailable, workers, false)
	if err != nil {
		return 1
	}
	return max(size, 1)
}

// Drain is how long the drain of one node may take.
func (r Rollout) Drain() time.Duration { return cmp.Or(r.DrainTimeout.Duration, defaultDrainTimeout) }

// InMaintenance reports whether every run leaves the node out.
func (n Node) InMaintenance() bool { return n.Maintenance != nil && *n.Maintenance }

// checkMaintenance makes sure that at least one control-plane node is not in maintenance.
func (c *Cluster) checkMaintenance(root *yamltree.Element, sources []yamltree.Layers) {
	if e := root.Get("maintenance"); e.Given() {
		e.FailKey(`misplaced key "maintenance": it belongs on a node or in a group`)
		return
	}
	first := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Role == ControlPlane })
	if first >= 0 && !slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Role == ControlPlane && !n.InMaintenance() }) {
		sources[first].Last("maintenance").Fail("every control-plane node is in maintenance; at least one must take part in a run")
	}
}
