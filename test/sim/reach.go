package sim

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// reach says whether the engine has a way to where an action is done. It returns errNotYet where the engine would try again.
func (r *run) reach(t *task, act action.Action) error {
	open := true
	switch a := act.(type) {
	case action.RunGate, action.RunCommand, action.Retain:
		// These are done on the workstation.
	case action.FillProxyChains:
		if slices.ContainsFunc(a.Hosts, func(addr netip.Addr) bool { return !r.Connected(addr) }) {
			return errNoConnection
		}
	case action.HandOver, action.AddLearner, action.Promote, action.MoveMember, action.RemoveMember, action.Compact, action.ClearNoSpace:
		open = r.through(component.Etcd)
	case action.AwaitStorage:
		open = r.connected[t.host] && r.healthy(t.host, component.Etcd)
	case action.AwaitLeader, action.AwaitPodFiles, action.AwaitHeartbeats, action.CheckPods:
		open = r.through(component.APIServer)
	case action.ApplyObjects, action.UpgradeProxy, action.ApplyAddon, action.DeleteRecords, action.SetNodeMetadata,
		action.DrainNode, action.Evict, action.Uncordon, action.DeleteNode, action.Alert, action.DeleteObjects, action.ReleaseLease,
		action.ReplaceProxies, action.SettleDependents, action.RewriteSecrets, action.ForgetClientCAs:
		open = r.through(component.APIServer) && !r.etcd.alarmed
	default:
		return r.reachAgent(t.host, act)
	}
	if !open {
		return errNotYet
	}
	return nil
}

func (r *run) reachAgent(m *machine, act action.Action) error {
	_, rebuilds := act.(action.RebuildInventory)
	switch {
	case !r.connected[m]:
		return errNoConnection
	case m.lostInventory && !rebuilds && changesHost(act):
		return errors.New("host.json and its copy are lost")
	}
	return nil
}

// through says that the run reaches a host on which the process serves. Like the engine, it asks only hosts of the newest
// generation that it sees, and kubeadm's only while it sees no other.
func (r *run) through(process string) bool {
	newest := -1
	for _, m := range r.contacted {
		if r.connected[m] {
			newest = max(newest, m.shownGeneration())
		}
	}
	return slices.ContainsFunc(r.contacted, func(m *machine) bool {
		return r.connected[m] && !m.lostInventory && m.shownGeneration() == newest && !r.isReplaced(m) && r.inspect(m, process).Healthy
	})
}

// shownGeneration is -1 for a machine whose agent reports no identity.
func (m *machine) shownGeneration() int {
	if m.disk.Identity == nil || m.lostInventory {
		return -1
	}
	return m.disk.Identity.Generation
}
