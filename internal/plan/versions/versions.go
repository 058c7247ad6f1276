package versions

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Versions is a snapshot with the versions that the cluster runs, and the way to those of the goal.
type Versions struct {
	*snapshot.Snapshot
	// Upgrade is what hosts are rendered from: RecordedUpgrade, or for a new cluster the goal.
	Upgrade         state.Upgrade
	RecordedUpgrade *state.Upgrade
	// Due is an upgrade step that the goal calls for and the upgrade state does not have yet, or nil.
	Due *state.UpgradeStep
	// NoRoute says why no upgrade step leads to the goal, or is nil.
	NoRoute *plan.Refusal
	// Paused says that the upgrade state stands still for a step that is deferred.
	Paused bool
}

// NewVersions works out the versions of a snapshot.
func NewVersions(s *snapshot.Snapshot) *Versions {
	v := &Versions{Snapshot: s}
	v.plot()
	v.Paused = slices.ContainsFunc(v.Run.Failed, v.pausesUpgrade)
	return v
}

// Opens says that the run is to begin an upgrade step, or would but for a refusal.
func (v *Versions) Opens() bool { return v.Due != nil || v.NoRoute != nil }

// pausesUpgrade says that a deferred step pauses the upgrade. No process then changes its version, and none waits for its
// new version to take the file's edits. An upgrade that would end the chance of a rollback never goes past a fault. Any
// other change of versions goes on if it can, since it may be the fix.
func (v *Versions) pausesUpgrade(failed plan.Step) bool {
	raisesOldestRollback := v.Goal.Applied.Kubernetes.Minor > v.Upgrade.OldestRollback && !v.Goal.Cluster.Upgrade.Hold
	hasWayBack := v.Upgrade.OldestRollback == v.Upgrade.Settled.Kubernetes.Minor
	if raisesOldestRollback && hasWayBack && !failed.WritesToAPI() {
		return true
	}
	isOf := func(names ...string) bool {
		return slices.ContainsFunc(failed.Components(), func(name string) bool { return slices.Contains(names, name) })
	}
	_, needsSnapshot := v.DueSnapshot()
	keepsFromSnapshot := failed.Kind == plan.KindSnapshot || failed.Kind == plan.KindAPI || isOf(component.Etcd, component.APIServer)
	return v.Due != nil && (isOf(component.Binaries, component.Images) || needsSnapshot && keepsFromSnapshot)
}

// DataVersion is the oldest version that can read etcd's data as it is now.
func (v *Versions) DataVersion() release.Version {
	if settled := v.Upgrade.Settled.Kubernetes; v.Upgrade.OldestRollback <= settled.Minor {
		return settled
	}
	return AimOf(v.Upgrade).Kubernetes
}

// DueSnapshot is the one to take before the due upgrade step. A rollback takes none unless
// it raises etcd's minor: it may be what repairs the cluster, and the snapshot from
// before the upgrade is kept.
func (v *Versions) DueSnapshot() (state.Snapshot, bool) {
	if v.Due == nil {
		return state.Snapshot{}, false
	}
	from, fits := AimOf(v.Upgrade), v.DataVersion()
	holdChanges := v.Upgrade.UpgradeStep != nil && v.Upgrade.UpgradeStep.Held != v.Due.Held
	podsChange := !slices.Equal(from.Artifacts.Only(snapshot.AllPods...), v.Due.Artifacts.Only(snapshot.AllPods...))
	etcdMoves := release.MinorOf(v.Due.Artifacts.Version(release.Etcd)) > release.MinorOf(from.Artifacts.Version(release.Etcd))
	rollsBack := v.Due.Kubernetes.Compare(from.Kubernetes) < 0
	needed := etcdMoves || (holdChanges || podsChange) && !rollsBack
	return state.Snapshot{Name: fmt.Sprintf("%s-%d", fits, v.Upgrade.Serial), Kubernetes: fits}, needed
}

// OpensAfterUploads says that an upgrade step is due which waits for nothing but the hosts' artifacts.
func (v *Versions) OpensAfterUploads() bool {
	_, needsSnapshot := v.DueSnapshot()
	return v.Due != nil && !v.Paused && !needsSnapshot && !slices.ContainsFunc(v.Managed, v.MustCatchUp)
}

// WholeControlPlane keeps API servers and etcd members within one minor of each
// other: one that is skipped could come back any number of upgrade steps later.
func (v *Versions) WholeControlPlane() []plan.Refusal {
	if !v.Scope.HasControlPlane() {
		return []plan.Refusal{{
			Code:   plan.CodeNotSelected,
			Reason: "the control plane changes its version before any worker, and the selector skips it",
			Remedy: "Run a plain slipway apply",
		}}
	}
	var refusals []plan.Refusal
	members := slices.Clone(v.Voters())
	for _, h := range v.ControlPlane {
		if !v.IsVoter(h) {
			members = append(members, h.Member())
		}
	}
	for _, m := range members {
		why := ""
		switch h := v.HostOf(m); {
		case h == nil:
			why = "is an etcd member that the file does not list"
		case h.Facts == nil:
			why = fmt.Sprintf("cannot be reached: %v", h.Cause)
		case h.Removed:
			why = "is not fully removed"
		case !h.Managed:
			why = "is in maintenance"
		default:
			continue
		}
		remedy := "Let it take part, or take it out: slipway remove " + m.Name
		if !v.EtcdServes() {
			remedy = "Set the versions back until etcd has its quorum again"
		} else if h, q := v.HostOf(m), v.Quorum(); h != nil && h.Facts != nil && h.Removed && q != nil && q.Serving < q.Voters {
			remedy = "Finish that: slipway remove " + m.Name + ". If etcd needs a repair first, set the versions back and apply"
		}
		refusals = append(refusals, v.UnlessRecoverable(plan.Refuse(plan.CodeQuorumAtRisk, m.Name,
			fmt.Sprintf("versions change only with the whole control plane, and %s %s", m.Name, why), remedy), v.HostOf(m)))
	}
	return refusals
}
