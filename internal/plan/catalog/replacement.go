package catalog

import (
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/op/converge"
	"github.com/slipway-k8s/slipway/internal/plan/op/membership"
	"github.com/slipway-k8s/slipway/internal/plan/op/pool"
	"github.com/slipway-k8s/slipway/internal/plan/op/restore"
	"github.com/slipway-k8s/slipway/internal/plan/op/unattended"
	"github.com/slipway-k8s/slipway/internal/plan/op/upgrade"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
	"github.com/slipway-k8s/slipway/internal/plan/preflight"
)

func succession(r pool.Replacement) membership.Succession {
	return membership.Succession{Pool: r.Pool.Name, Old: r.Old.Name, Spare: r.Spare, OldStays: r.Reason == ""}
}

// ForLeaving takes a pool's old node out, with nobody at hand. Its goal is the applied spec.
func ForLeaving(r pool.Replacement) planner.Operation {
	s := succession(r)
	operation := ForRemoval([]clusterfile.Node{r.Old}, plan.Allow{})
	removal := operation.Phases[len(operation.Phases)-1]
	removal.Rules = []planner.Rule{
		converge.RepairRecords, restore.OlderGeneration, converge.AwaitEarlierRestarts, s.Begin,
		converge.HostComponents, membership.ClusterAnswers, membership.RemoveNodes, converge.ApplyObjects,
	}
	// The user's gate guards a node that is at work. It might object to one that is down for just that reason.
	operation.Policy = plan.Policy{NeedsCluster: true, Unattended: true, SkipsUserGate: !r.OldIsAtWork}
	operation.Phases = []planner.Phase{removal}
	return operation
}

// ForJoining installs a pool's spare, with nobody at hand. Its goal is the replacement's cluster. On other hosts it
// does no more than ForServe.
func ForJoining(r pool.Replacement) planner.Operation {
	s := succession(r)
	var sick []netip.Addr
	for _, n := range r.Cluster().Nodes {
		if slices.Contains(r.Sick, n.Name) {
			sick = append(sick, n.IP())
		}
	}
	scope := plan.Scope{KeepsVersions: true, Hosts: func(addr netip.Addr) bool { return !slices.Contains(sick, addr) }}
	policy := plan.Policy{NeedsCluster: true, Unattended: true, Uploads: true}
	return planner.Operation{Scope: scope, Policy: policy, Preflight: preflight.InspectHosts, Phases: []planner.Phase{{
		Checks: append(ForServe(plan.Allow{}).Phases[0].Checks, check.SoundChoice),
		Rules: []planner.Rule{
			converge.RepairRecords, restore.OlderGeneration, s.Begin, converge.RecordSpec, converge.GiveKeys, membership.Record,
			converge.AwaitEarlierRestarts, converge.RenewInPlace, upgrade.RecordVersions, converge.RegisterLostNodes,
			converge.HostComponents,
			membership.ClusterAnswers, membership.BootstrapEnd, membership.SyncMembers, converge.HoldUnderAlarm,
			converge.ApplyObjects, converge.SyncNodeMetadata, converge.Uncordon,
			planner.After(converge.AwaitReadiness, converge.ApplyObjects, converge.SyncNodeMetadata, converge.Uncordon),
		},
		Filter: unattended.DeferBeside(r.Spare.Name),
		Finally: []planner.Rule{
			planner.Require(check.ClusterReadable), s.AwaitSpare, planner.Require(s.SpareWorks, check.DaemonsAnswer),
			converge.AwaitPaths, planner.After(s.Conclude, converge.AwaitPaths),
		},
		Assessments: []planner.Assessment{preflight.AssessArtifacts, preflight.AssessInstall},
	}}}
}
