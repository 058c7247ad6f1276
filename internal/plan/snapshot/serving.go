package snapshot

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Quorum is nil before the cluster is bootstrapped.
func (v *Snapshot) Quorum() *plan.Quorum {
	if !v.Bootstrapped {
		return nil
	}
	voters, serving := len(v.Voters()), v.ServingWithout(nil).Members
	// The gate's count leaves out hosts that restart anything, or cannot be asked. A member that serves proves a majority.
	if v.EtcdServes() {
		serving = max(serving, plan.Majority(voters))
	}
	return &plan.Quorum{Voters: voters, Serving: serving, Margin: serving - plan.Majority(voters)}
}

// Tally counts what serves on the voters' hosts. What is unknown counts as down.
type Tally struct {
	Members, Servers int
	// Down has a line for each host that is not fully serving.
	Down []string
}

// ServingWithout counts what serves on all voters' hosts but one, which may be nil.
func (v *Snapshot) ServingWithout(self *Host) Tally {
	var t Tally
	for _, m := range v.Voters() {
		switch h := v.HostOf(m); {
		case h == nil:
			t.Down = append(t.Down, fmt.Sprintf("%s (%s) is an etcd member that the file does not list", m.Name, m.Address))
		case h == self:
		case h.Facts == nil:
			t.Down = append(t.Down, fmt.Sprintf("%s cannot be reached: %v", h.Name, h.Cause))
		case !v.Steady(h, component.Etcd):
			t.Down = append(t.Down, fmt.Sprintf("etcd on %s is not serving", h.Name))
		case !v.Steady(h, component.APIServer):
			t.Down = append(t.Down, fmt.Sprintf("the API server on %s is not serving", h.Name))
			t.Members++
		default:
			t.Members++
			t.Servers++
		}
	}
	return t
}

// Steady says that a process serves and is not about to stop, at the hands of
// this run or of one that was killed.
func (v *Snapshot) Steady(h *Host, process string) bool {
	if !h.Serves(process) || !v.IsCurrent(h) {
		return false
	}
	e := v.UnderWay[h.Name]
	toldToGoDown := e.Stage == state.Acting || e.Stage == state.Watching && h.Facts.BootID == e.BootID
	inUse := v.Disrupted[h.IP()] || v.Busy[plan.Key{Node: h.Name, Component: process}]
	return !toldToGoDown && !inUse && h.Facts.Restarting == nil
}

// EtcdServes says that etcd has its quorum, without which no member passes its health check.
func (v *Snapshot) EtcdServes() bool {
	return v.Observed.Etcd.Get() != nil || v.StillServes(component.Etcd)
}

// StillServes goes by the hosts' own checks, since Slipway may just be unable to ask the cluster.
func (v *Snapshot) StillServes(process string) bool {
	return slices.ContainsFunc(v.Reachable, func(h *Host) bool { return v.IsCurrent(h) && h.Serves(process) })
}

// DownWorkers names the workers of the cluster that are down, whether or not the file lists them.
func (v *Snapshot) DownWorkers() []string {
	if v.knownDown == nil {
		v.knownDown = []string{}
		for name, node := range v.Nodes() {
			if v.isDownWorker(name, node) {
				v.knownDown = append(v.knownDown, name)
			}
		}
		slices.Sort(v.knownDown)
	}
	return v.knownDown
}

func (v *Snapshot) isDownWorker(name string, node state.Node) bool {
	h := v.HostNamed(name)
	votes := slices.ContainsFunc(v.Voters(), func(m state.Member) bool { return m.Name == name })
	switch {
	case votes, v.removals[name], h != nil && h.IsControlPlane():
		return false
	case node.AwaitsNetwork() && v.Goal.Cluster.Network.CNI == networking.None:
		return false // its pod network is the operator's, and may come only after the rollout
	case !node.Ready:
		return true
	}
	// The Node of a host that has just died stays Ready for most of a minute.
	return h != nil && h.Facts == nil && !h.InMaintenance() && v.WasLookedAt(h)
}

// MaxUnavailable is how many workers may be down at once.
func (v *Snapshot) MaxUnavailable() int {
	workers := 0
	for i := range v.Members.Nodes {
		if v.Members.Nodes[i].Role == clusterfile.Worker {
			workers++
		}
	}
	return v.Goal.Cluster.Rollout.BatchSize(workers)
}

// SmallCluster is how many hosts a turn or a batch can afford to look at. In a larger one, Nodes and
// the engine's connections tell which workers are down.
const SmallCluster = 50
