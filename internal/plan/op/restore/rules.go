package restore

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/kubeletconf"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Seed gives one host the data as a one-member etcd of a new generation, without
// starting it. The ordinary rules do the rest: the other hosts join it as learners.
func (r *Request) Seed(v *desired.View) plan.Verdict {
	h := r.seedHost(v)
	stage := action.StageRestore{Source: r.Source, Own: r.Saved == nil, Name: h.Name, PeerURL: component.PeerURL(h.IP()), Token: r.Token}
	stop := []action.Action{action.RemovePods{Pods: snapshot.AllPods}}
	switch {
	case runtimeIsDown(h):
		return plan.Offer(v.ComponentStep(h, v.ChangeOf(h, component.Containerd)))
	case v.ChangeOf(h, component.Paths).Writes():
		return plan.Offer(v.ComponentStep(h, v.ChangeOf(h, component.Paths)))
	case r.Saved != nil && h.Facts.Staged != r.Source:
		stage.Snapshot = r.Saved.Snapshot
		return plan.Offer(h.Step(plan.KindRestore, "verify the data, and make a new etcd of it", stage))
	case r.Saved == nil && h.Facts.EtcdData:
		stop = append(stop, stage) // anew, since its member may have run since
	}
	identity := state.Identity{
		Cluster:        v.Goal.Cluster.Name,
		Node:           h.Name,
		Address:        h.IP(),
		ControlPlane:   true,
		InitialMembers: []state.Member{h.Member()},
		Bootstrapped:   true,
		Generation:     r.generation,
		Origin:         &state.Origin{Source: r.Source, Time: h.Facts.Now},
	}
	enrol, upgrade := action.Enrol{From: h.IP()}, upgradeOf(v, h)
	if saved := r.Saved; saved == nil {
		identity.KeySet = h.Facts.Identity.KeySet
	} else {
		identity.KeySet = saved.Keys
		enrol = action.Enrol{Paths: slices.Sorted(maps.Keys(saved.Keys.Digests))}
		identity.Revived = r.revived
		upgrade = &state.Upgrade{OldestRollback: saved.Minor, Settled: v.Goal.Release()}
		if was := cmp.Or(v.RecordedUpgrade, saved.Upgrade); was != nil {
			upgrade.Serial, upgrade.Snapshots = was.Serial+1, was.Snapshots
		}
	}
	enrol.Identity = identity
	members := r.membership(v)
	members.Serial, members.Voters, members.DataID = members.Serial+1, identity.InitialMembers, ""
	members.Nodes = withoutStaleNames(v, members.Nodes)

	// The data comes last: a host that has it has all that is needed to go on.
	actions := slices.Concat(stop, stopKubelet(v, h), []action.Action{
		action.SetAside{},
		enrol,
		action.StoreMembership{Membership: members},
		action.StoreUpgrade{Upgrade: *upgrade},
		action.PlaceRestored{Source: r.Source},
	})
	step := h.Step(plan.KindRestore, "stop the control plane, keep its data aside, and begin a new generation", actions...)
	if r.Saved == nil {
		step.Reason = "stop the control plane, keep this member's data as the cluster's, and begin a new generation"
	}
	step.Impact, step.Disruption = plan.Outage, plan.Disruption{Class: plan.ClassObsolete}
	return plan.Offer(step)
}

// withoutStaleNames forgets what host names stood for in a backup, where they now stand for the hosts that take the nodes' places.
func withoutStaleNames(v *desired.View, nodes []state.MembershipNode) []state.MembershipNode {
	now := map[string]netip.Addr{}
	for _, h := range v.Hosts {
		now[h.AddressName()] = h.IP()
	}
	nodes = slices.Clone(nodes)
	for i, n := range nodes {
		if addr, listed := now[n.AddressName]; listed && addr != n.Address && v.Membership == nil {
			nodes[i].AddressName, nodes[i].Addresses = "", nil
		}
	}
	return nodes
}

// stopKubelet makes a kubelet forget what it has cached, and register its Node again.
func stopKubelet(v *desired.View, h *snapshot.Host) []action.Action {
	kubelet, installed := h.Facts.Processes[component.Kubelet]
	if !installed {
		return nil
	}
	stop := action.StopUnit{Process: component.Kubelet}
	if release.MinorOf(kubelet.Artifact.Version) > v.Goal.Applied.Kubernetes.Minor {
		stop.Clear = kubeletconf.ManagerState()
	}
	return []action.Action{stop}
}

// OlderGeneration stops what is left of the cluster from before a restore, before anything of the new one starts. Even on
// a host that the run skips it stops all but the kubelet, since two control planes must not serve one cluster.
func OlderGeneration(v *desired.View) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.Reachable {
		if !v.Holds(h) || v.IsCurrent(h) {
			continue
		}
		step := h.Step(plan.KindRestore, "stop the kubelet, which has followed an older generation")
		switch {
		case h.Facts.Restarting != nil:
			steps = append(steps, h.AwaitRestart())
			continue
		case runtimeIsDown(h):
			steps = append(steps, v.ComponentStep(h, v.ChangeOf(h, component.Containerd)))
			continue
		case h.RunsControlPlane() || h.Facts.Membership != nil || h.Facts.Upgrade != nil || h.Facts.Applied != nil:
			step.Reason = "stop the control plane of an older generation, and keep its data aside"
			step.Actions = []action.Action{action.RemovePods{Pods: snapshot.AllPods}, action.SetAside{DropRecords: true}}
		case !h.Managed || v.Scope.SkipsEdits || !h.Facts.Processes[component.Kubelet].Running:
			continue
		}
		if h.Managed && !v.Scope.SkipsEdits {
			step.Actions = append(step.Actions, stopKubelet(v, h)...)
		}
		step.Impact, step.Disruption = plan.Restart, plan.Disruption{Class: plan.ClassObsolete}
		steps = append(steps, step)
	}
	return plan.OfferFirst(steps...)
}

// End records that the cluster is back, once its nodes have said so themselves.
func End(v *desired.View) plan.Verdict {
	h := v.Origin()
	if h == nil || len(v.Run.Running) > 0 || slices.ContainsFunc(v.Managed, v.Unsettled) {
		return plan.Verdict{}
	}
	identity := *h.Facts.Identity
	identity.Origin = nil
	nodes := snapshot.NamesOf(v.Managed)
	step := h.Step(plan.KindRestore, "hear from every node, and record the end of the restore",
		action.AwaitHeartbeats{Nodes: nodes, Since: h.Facts.Identity.Origin.Time},
		action.ReplaceProxies{Nodes: nodes},
		v.FillProxyChains(),
		action.SetIdentity{Identity: identity},
	)
	return plan.OfferFirst(step)
}
