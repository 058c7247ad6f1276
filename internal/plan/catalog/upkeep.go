package catalog

import (
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/op/defrag"
	"github.com/slipway-k8s/slipway/internal/plan/op/upkeep"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// ForUpkeep only checks that a control-plane host may look after the cluster. Its view tells the chores.
func ForUpkeep(c *clusterfile.Cluster, self netip.Addr) planner.Operation {
	return planner.Operation{
		Scope: plan.Scope{SkipsEdits: true, SkipsNewHosts: true, KeepsVersions: true},
		Policy: plan.Policy{
			// A small control plane has such a chore only when the API would otherwise stop for good.
			Allow:      plan.Allow{Outage: !c.IsHighlyAvailable()},
			Unattended: true, SkipsUserGate: true, KeepsFiles: true, Signer: self,
		},
		Phases: []planner.Phase{{Checks: []planner.Check{planner.FirstOf(check.Undoubted, upkeep.FitSigner)}}},
	}
}

// Chores lists the upkeep that is due, the most urgent first.
func Chores(v *desired.View) []upkeep.Chore {
	chores := upkeep.DueRenewals(v)
	if defrag.Due(v) {
		chores = append(chores, upkeep.Chore{Duty: upkeep.Defrag})
	}
	return slices.Concat(chores, upkeep.DueSnapshots(v))
}

// ForChore does one of them.
func ForChore(c *clusterfile.Cluster, self netip.Addr, chore upkeep.Chore) planner.Operation {
	operation := ForUpkeep(c, self)
	operation.Scope.Hosts = func(addr netip.Addr) bool { return addr == chore.Host }
	switch phase := &operation.Phases[0]; chore.Duty {
	case upkeep.Renewal:
		phase.Rules = []planner.Rule{upkeep.Renew}
	case upkeep.Snapshot:
		phase.Rules = []planner.Rule{upkeep.KeepSnapshots}
	case upkeep.Defrag:
		own := ForDefrag(operation.Policy.Allow)
		phase.Checks, phase.Remarks, phase.Rules = append(phase.Checks, own.Phases[0].Checks...), own.Phases[0].Remarks, own.Phases[0].Rules
		operation.Reads = own.Reads
	}
	return operation
}

// ForAlerts says in the API what needs a person. It changes no host, and so needs neither the lock nor a majority.
func ForAlerts(c *clusterfile.Cluster, self netip.Addr, found upkeep.Findings) planner.Operation {
	operation := ForUpkeep(c, self)
	operation.Phases = []planner.Phase{{Rules: []planner.Rule{found.Report}}}
	return operation
}
