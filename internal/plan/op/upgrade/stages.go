package upgrade

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/plan/versions"
)

const (
	// snapshotShelfLife bounds the writes that the snapshot of an upgrade step can lack.
	snapshotShelfLife = time.Hour
	// keptSnapshots is enough for one from each minor of the longest upgrade.
	keptSnapshots = 4
)

// RecordVersions gives every control-plane host the upgrade state. What one host has, all must have before anything follows from it.
func RecordVersions(v *desired.View) plan.Verdict {
	return storeUpgrade(v, action.StoreUpgrade{Upgrade: v.Upgrade}, "record the versions of "+versions.AimOf(v.Upgrade).Kubernetes.String())
}

// Stages moves an upgrade on. Each field is a rule whose work must be done before some stage can begin or end.
type Stages struct{ Members, Cordons, Objects planner.Rule }

// Advance opens each upgrade step, moves it from stage to stage and settles it. It only
// writes the record: the other rules then find hosts that differ from it.
func (s Stages) Advance(v *desired.View) plan.Verdict {
	switch {
	case len(v.Disrupted) > 0:
	case awaitsAdoptionSnapshot(v):
		return adoptionSnapshot(v)
	case v.Paused:
	case v.Due != nil:
		return s.openUpgradeStep(v)
	case v.Upgrade.UpgradeStep != nil:
		return s.nextStage(v)
	}
	return plan.Verdict{}
}

func storeUpgrade(v *desired.View, store action.StoreUpgrade, reason string) plan.Verdict {
	if v.RecordedUpgrade != nil {
		store.Upgrade.Serial = v.RecordedUpgrade.Serial
	}
	if !reflect.DeepEqual(&store.Upgrade, v.RecordedUpgrade) {
		store.Upgrade.Serial++
	}
	return v.Replicate(plan.KindVersions, reason, store, func(h *state.Host) bool { return reflect.DeepEqual(&store.Upgrade, h.Upgrade) })
}

// holdsUpOpening says that an upgrade step cannot begin beside a host as it is. A running worker can get its artifacts while
// the control plane restarts, once each of them has reached some host, and so is known to be whole.
func holdsUpOpening(v *desired.View, h *snapshot.Host) bool {
	if h.Facts.Restarting != nil || v.MustCatchUp(h) {
		return true
	}
	hasArrived := func(a release.Artifact) bool {
		return slices.ContainsFunc(v.Managed, func(other *snapshot.Host) bool {
			return other.Facts.Images[a.Ref()] == a.Digest || other.Facts.Binaries[component.StorePath(a)] > 0
		})
	}
	canFollow := !h.IsControlPlane() && !v.IsVoter(h) && h.Serves(component.Kubelet) && h.Serves(component.Containerd)
	return !lists.All([]string{component.Binaries, component.Images}, func(name string) bool {
		missing := v.ChangeOf(h, name).MissingArtifacts()
		return v.Has(h, name) || canFollow && len(missing) > 0 && lists.All(missing, hasArrived)
	})
}

// openUpgradeStep waits until the artifacts are staged, and the control plane has its members and a snapshot.
func (s Stages) openUpgradeStep(v *desired.View) plan.Verdict {
	if slices.ContainsFunc(v.Managed, func(h *snapshot.Host) bool { return holdsUpOpening(v, h) }) {
		return plan.Verdict{}
	}
	next := v.Upgrade
	next.UpgradeStep = v.Due
	if snap, needed := v.DueSnapshot(); needed {
		if v.Observed.Etcd.Get() == nil || s.Members.HasWork(v) || slices.ContainsFunc(v.ControlPlane, func(h *snapshot.Host) bool {
			return !v.IsVoter(h) || !v.Steady(h, component.Etcd) || !v.Steady(h, component.APIServer)
		}) {
			return plan.Verdict{}
		}
		var steps []plan.Step
		for _, h := range v.ControlPlane {
			if h.Facts.Snapshots[snap.Name].IsZero() || hasStale(h, snap) {
				steps = append(steps, h.SnapshotStep(snap))
			}
		}
		if len(steps) > 0 {
			return plan.Offer(steps...)
		}
		superseded := func(old state.Snapshot) bool { return old.Kubernetes.Minor == snap.Kubernetes.Minor }
		next.Snapshots = append(lists.Without(next.Snapshots, superseded), snap)
		next.Snapshots = next.Snapshots[max(0, len(next.Snapshots)-keptSnapshots):]
	}
	store := action.StoreUpgrade{Upgrade: next, Opens: true, From: versions.AimOf(v.Upgrade).Kubernetes}
	return storeUpgrade(v, store, "begin "+describeUpgradeStep(v.Upgrade, v.Due))
}

func hasStale(h *snapshot.Host, s state.Snapshot) bool {
	taken := h.Facts.Snapshots[s.Name]
	return !taken.IsZero() && h.Facts.Now.Sub(taken) > snapshotShelfLife
}

func describeUpgradeStep(record state.Upgrade, target *state.UpgradeStep) string {
	from := versions.AimOf(record).Kubernetes
	switch order := target.Kubernetes.Compare(from); {
	case target.Held:
		return fmt.Sprintf("the upgrade to %s, held at 1.%d", target.Kubernetes, record.OldestRollback)
	case order < 0:
		return fmt.Sprintf("the rollback %s → %s", from, target.Kubernetes)
	case order > 0:
		return fmt.Sprintf("the upgrade %s → %s", from, target.Kubernetes)
	case record.UpgradeStep != nil && record.UpgradeStep.Held:
		return "the rest of the upgrade to " + target.Kubernetes.String()
	}
	return "the change of parts under " + target.Kubernetes.String()
}

// nextStage moves on once the stage's work is seen to be done and healthy.
func (s Stages) nextStage(v *desired.View) plan.Verdict {
	next, target := v.Upgrade, *v.Upgrade.UpgradeStep
	next.UpgradeStep = &target
	votersHave := func(pods ...string) bool {
		return lists.All(v.Voters(), func(m state.Member) bool {
			h := v.HostOf(m)
			return h != nil && lists.All(pods, func(name string) bool { return v.Has(h, name) })
		})
	}
	nodesDone := func() bool {
		unfinished := func(h *snapshot.Host) bool { return v.Unsettled(h) || v.Lags(h) }
		return v.Observed.API.Get() != nil && !slices.ContainsFunc(v.Managed, unfinished) && !s.Cordons.HasWork(v)
	}
	var reason string
	switch {
	case target.Stage == state.EtcdStage && votersHave(component.Etcd):
		reason = "record that etcd runs " + target.EtcdSteps[0].Version(release.Etcd)
		if target.EtcdSteps = target.EtcdSteps[1:]; len(target.EtcdSteps) == 0 {
			target.EtcdSteps, target.Stage = nil, state.ControlPlaneStage
		}
	case target.Stage == state.ControlPlaneStage && votersHave(snapshot.AllPods...):
		target.Stage, reason = state.NodeStage, "record that the control plane runs "+target.Kubernetes.String()
	case target.Stage == state.NodeStage && !target.Held && nodesDone() && len(v.UnstagedNodes()) == 0:
		target.Stage, reason = state.AddonStage, "record that the nodes run "+target.Kubernetes.String()
	case target.Stage == state.AddonStage && nodesDone() && len(v.Run.Running) == 0 && !s.Objects.HasWork(v) && v.TakesWorkloads():
		next.Settled, next.UpgradeStep, reason = target.Release, nil, "record that "+target.Kubernetes.String()+" is verified"
	default:
		return plan.Verdict{}
	}
	return storeUpgrade(v, action.StoreUpgrade{Upgrade: next, Advances: true}, reason)
}

// BehindOldestRollback holds back the first unemulated start of a new API server until
// the hosts have its minor on record, and a recent snapshot from before.
func BehindOldestRollback(v *desired.View, steps []plan.Step) []plan.Step {
	target := v.Upgrade.UpgradeStep
	if !v.LeavesEmulation() || target.Kubernetes.Minor <= v.Upgrade.OldestRollback {
		return steps
	}
	startsAPIServer := func(s plan.Step) bool { return !s.Waits() && slices.Contains(s.Components(), component.APIServer) }
	others := lists.Without(steps, startsAPIServer)
	if len(others) == len(steps) {
		return steps
	}
	var first []plan.Step
	for _, s := range v.Upgrade.Snapshots {
		for _, h := range v.Managed {
			due := s.Kubernetes.Minor == v.Upgrade.OldestRollback && hasStale(h, s)
			if due && h.Serves(component.Etcd) && v.Observed.Etcd.Get() != nil {
				first = append(first, h.SnapshotStep(s))
			}
		}
	}
	if len(first) == 0 {
		next := v.Upgrade
		next.OldestRollback = target.Kubernetes.Minor
		reason := fmt.Sprintf("record 1.%d as the oldest rollback version: from here there is no rollback", next.OldestRollback)
		first = storeUpgrade(v, action.StoreUpgrade{Upgrade: next, Raises: true}, reason).Steps
	}
	return append(others, slices.DeleteFunc(first, func(s plan.Step) bool { return v.Busy[s.Key()] })...)
}

// StandsStill says that the open upgrade step is held, or waits for a node that the run does not cover.
func StandsStill(v *desired.View) bool {
	switch target := v.Upgrade.UpgradeStep; {
	case target == nil || v.Due != nil:
		return false
	case v.Awaits(state.NodeStage):
		return v.Stalled()
	default:
		return target.Held || target.Stage == state.NodeStage && len(v.UnstagedNodes()) > 0
	}
}

// Notes says why an upgrade step stands still.
func Notes(v *desired.View) []plan.Note {
	target, from := v.Upgrade.UpgradeStep, v.Upgrade.Settled.Kubernetes
	switch {
	case !StandsStill(v):
		return nil
	case v.Stalled():
		r := v.WholeControlPlane()[0]
		return []plan.Note{{
			Code:    plan.CodeUpgradeUnfinished,
			Remedy:  r.Remedy,
			Node:    r.Node,
			Skipped: true,
			Message: fmt.Sprintf("the change to %s waits: %s\n  %s", target.Kubernetes, r.Reason, r.Remedy),
		}}
	case target.Held:
		held := fmt.Sprintf("the upgrade to %s is held: the control plane emulates 1.%d", target.Kubernetes, v.Upgrade.OldestRollback)
		const rest = "etcd, kubelets, the runtime, kube-proxy and CoreDNS keep their versions"
		message := fmt.Sprintf("%s, and %s. Drop upgrade.hold to finish it, or set kubernetes: %s to go back", held, rest, from)
		return []plan.Note{{Code: plan.CodeUpgradeHeld, Deferred: true, Message: message}}
	}
	message := fmt.Sprintf("the upgrade to %s is not finished: kube-proxy and CoreDNS follow in a run that covers %s",
		target.Kubernetes, plan.BaseNames(v.UnstagedNodes()))
	return []plan.Note{{Code: plan.CodeUpgradeUnfinished, Deferred: true, Message: message}}
}

// Finished keeps a run that could not reach the goal's versions from
// passing as done.
func Finished(v *desired.View) []plan.Refusal {
	target := v.Upgrade.UpgradeStep
	deferred := StandsStill(v) || !v.Scope.HasControlPlane()
	asFarAsAsked := target == nil || deferred && target.Kubernetes == v.Goal.Applied.Kubernetes
	switch {
	case v.Stalled(), v.Due == nil && asFarAsAsked:
		return nil
	case v.Due == nil && deferred:
		missing := strings.Join(v.UnstagedNodes(), ", ")
		return []plan.Refusal{{
			Code:   plan.CodeUpgradeUnfinished,
			Reason: fmt.Sprintf("cannot go on from %s to %s without %s", target.Kubernetes, v.Goal.Applied.Kubernetes, missing),
			Remedy: "Let every running node take part, or go one minor at a time",
		}}
	}
	return []plan.Refusal{{
		Code:   plan.CodeUpgradeUnfinished,
		Reason: "the change to " + v.Goal.Applied.Kubernetes.String() + " cannot go on, since the cluster is not healthy",
		Remedy: "slipway status shows what is unhealthy",
	}}
}

// awaitsAdoptionSnapshot says that every member still runs as kubeadm set it up, and has not been saved.
// A member that is down cannot be saved, and must not wait for that to be repaired.
func awaitsAdoptionSnapshot(v *desired.View) bool {
	fit := func(h *snapshot.Host) bool {
		return h.Managed && h.Facts.Processes[component.Etcd].Inherited && h.Serves(component.Etcd)
	}
	return len(v.Upgrade.Snapshots) == 0 && v.Observed.Etcd.Get() != nil && lists.All(v.ControlPlane, fit)
}

// adoptionSnapshot holds back every restart until each control-plane host has saved its data.
func adoptionSnapshot(v *desired.View) plan.Verdict {
	fits := v.Upgrade.Settled.Kubernetes
	snap := state.Snapshot{Name: fmt.Sprintf("%s-%d", fits, v.Upgrade.Serial), Kubernetes: fits}
	var steps []plan.Step
	for _, h := range v.ControlPlane {
		if h.Facts.Snapshots[snap.Name].IsZero() {
			steps = append(steps, h.SnapshotStep(snap))
		}
	}
	if len(steps) > 0 {
		return plan.Verdict{Steps: steps, Hold: true}
	}
	next := v.Upgrade
	next.Snapshots = []state.Snapshot{snap}
	return storeUpgrade(v, action.StoreUpgrade{Upgrade: next}, "keep the snapshot "+snap.Name)
}
