package upgrade

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/plan/versions"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

const (
	// snapshotShelfLife bounds the writes that the snapshot of a hop can lack.
	snapshotShelfLife = time.Hour
	// keptSnapshots is enough for one from each minor of the longest upgrade.
	keptSnapshots = 4
)

// RecordVersions gives every control-plane host the upgrade state. What one host has, all must have before anything follows from it.
func RecordVersions(v *desired.View) plan.Verdict {
	return storeCourse(v, action.StoreCourse{Course: v.Course}, "record the versions of "+versions.AimOf(v.Course).Kubernetes.String())
}

// Stages moves an upgrade on. Each field is a rule whose work must be done before some stage can begin or end.
type Stages struct{ Members, Cordons, Objects planner.Rule }

// Advance opens each hop, moves it from stage to stage and settles it. It only
// writes the record: the other rules then find hosts that differ from it.
func (s Stages) Advance(v *desired.View) plan.Verdict {
	switch {
	case len(v.Disrupted) > 0:
	case awaitsAdoptionSnapshot(v):
		return adoptionSnapshot(v)
	case v.Paused:
	case v.Due != nil:
		return s.openHop(v)
	case v.Course.Hop != nil:
		return s.nextStage(v)
	}
	return plan.Verdict{}
}

func storeCourse(v *desired.View, store action.StoreCourse, reason string) plan.Verdict {
	if v.RecordedCourse != nil {
		store.Course.Serial = v.RecordedCourse.Serial
	}
	if !reflect.DeepEqual(&store.Course, v.RecordedCourse) {
		store.Course.Serial++
	}
	var steps []plan.Step
	for _, h := range v.RecordKeepers() {
		if !reflect.DeepEqual(&store.Course, h.Facts.Course) {
			steps = append(steps, h.Step(plan.KindVersions, reason, store))
		}
	}
	return plan.Verdict{Steps: steps, Hold: len(steps) > 0}
}

// openHop waits until every host has the artifacts, and the control plane its
// members and a snapshot.
func (s Stages) openHop(v *desired.View) plan.Verdict {
	if slices.ContainsFunc(v.Managed, func(h *snapshot.Host) bool {
		return !v.Has(h, component.Binaries) || !v.Has(h, component.Images) || h.Facts.Swapping != nil || v.MustCatchUp(h)
	}) {
		return plan.Verdict{}
	}
	next := v.Course
	next.Hop = v.Due
	if snap, needed := v.DueSnapshot(); needed {
		if v.Observed.Etcd.Get() == nil || s.Members.HasWork(v) || slices.ContainsFunc(v.ControlPlane, func(h *snapshot.Host) bool {
			return !v.IsVoter(h) || !v.Steady(h, component.Etcd) || !v.Steady(h, component.APIServer)
		}) {
			return plan.Verdict{}
		}
		var steps []plan.Step
		for _, h := range v.ControlPlane {
			if h.Facts.Snapshots[snap.Name].IsZero() || hasStale(h, snap) {
				steps = append(steps, take(h, snap))
			}
		}
		if len(steps) > 0 {
			return plan.Verdict{Steps: steps}
		}
		next.Snapshots = append(slices.DeleteFunc(slices.Clone(next.Snapshots), func(old state.Snapshot) bool { return old.Kubernetes.Minor == snap.Kubernetes.Minor }), snap)
		next.Snapshots = next.Snapshots[max(0, len(next.Snapshots)-keptSnapshots):]
	}
	return storeCourse(v, action.StoreCourse{Course: next, Opens: true, From: versions.AimOf(v.Course).Kubernetes}, "begin "+describeHop(v.Course, v.Due))
}

func hasStale(h *snapshot.Host, s state.Snapshot) bool {
	taken := h.Facts.Snapshots[s.Name]
	return !taken.IsZero() && h.Facts.Now.Sub(taken) > snapshotShelfLife
}

func take(h *snapshot.Host, s state.Snapshot) plan.Step {
	return h.Step(plan.KindSnapshot, "save and verify etcd's data, with the keys, as "+s.Name, action.TakeSnapshot(s))
}

func describeHop(c state.Course, hop *state.Hop) string {
	from := versions.AimOf(c).Kubernetes
	switch order := hop.Kubernetes.Compare(from); {
	case hop.Held:
		return fmt.Sprintf("the upgrade to %s, held at 1.%d", hop.Kubernetes, c.Floor)
	case order < 0:
		return fmt.Sprintf("the rollback %s → %s", from, hop.Kubernetes)
	case order > 0:
		return fmt.Sprintf("the upgrade %s → %s", from, hop.Kubernetes)
	case c.Hop != nil && c.Hop.Held:
		return "the rest of the upgrade to " + hop.Kubernetes.String()
	}
	return "the change of parts under " + hop.Kubernetes.String()
}

// nextStage moves on once the stage's work is seen to be done and healthy.
func (s Stages) nextStage(v *desired.View) plan.Verdict {
	next, hop := v.Course, *v.Course.Hop
	next.Hop = &hop
	votersHave := func(pods ...string) bool {
		return !slices.ContainsFunc(v.Voters(), func(m state.Member) bool {
			h := v.HostOf(m)
			return h == nil || slices.ContainsFunc(pods, func(name string) bool { return !v.Has(h, name) })
		})
	}
	nodesDone := func() bool {
		return v.Observed.API.Get() != nil && !slices.ContainsFunc(v.Managed, func(h *snapshot.Host) bool { return v.Unsettled(h) || v.Lags(h) }) && !s.Cordons.HasWork(v)
	}
	var reason string
	switch {
	case hop.Stage == state.EtcdStage && votersHave(component.Etcd):
		reason = "record that etcd runs " + hop.EtcdSteps[0].Version(release.Etcd)
		if hop.EtcdSteps = hop.EtcdSteps[1:]; len(hop.EtcdSteps) == 0 {
			hop.EtcdSteps, hop.Stage = nil, state.ControlPlaneStage
		}
	case hop.Stage == state.ControlPlaneStage && votersHave(snapshot.AllPods...):
		hop.Stage, reason = state.NodeStage, "record that the control plane runs "+hop.Kubernetes.String()
	case hop.Stage == state.NodeStage && !hop.Held && nodesDone() && len(unstagedNodes(v)) == 0:
		hop.Stage, reason = state.AddonStage, "record that the nodes run "+hop.Kubernetes.String()
	case hop.Stage == state.AddonStage && nodesDone() && len(v.Run.Running) == 0 && !s.Objects.HasWork(v) && v.TakesWorkloads():
		next.Settled, next.Hop, reason = hop.Release, nil, "record that "+hop.Kubernetes.String()+" is verified"
	default:
		return plan.Verdict{}
	}
	return storeCourse(v, action.StoreCourse{Course: next, Advances: true}, reason)
}

// unstagedNodes are live nodes that this run cannot give the hop's images. A new
// kube-proxy would replace theirs, and might not start.
func unstagedNodes(v *desired.View) []string {
	api := v.Observed.API.Get()
	if api == nil || !v.AddonsChange() {
		return nil
	}
	others := maps.Clone(api.Nodes)
	for _, h := range v.Managed {
		delete(others, h.Name)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(others)), func(name string) bool { return !others[name].Ready })
}

// BehindFloor holds back the first unemulated start of a new API server until
// the hosts have its minor on record, and a recent snapshot from before.
func BehindFloor(v *desired.View, steps []plan.Step) []plan.Step {
	hop := v.Course.Hop
	if !v.LeavesEmulation() || hop.Kubernetes.Minor <= v.Course.Floor {
		return steps
	}
	others := slices.DeleteFunc(slices.Clone(steps), func(s plan.Step) bool { return !s.Waits() && slices.Contains(s.Components(), component.APIServer) })
	if len(others) == len(steps) {
		return steps
	}
	var first []plan.Step
	for _, s := range v.Course.Snapshots {
		for _, h := range v.Managed {
			if s.Kubernetes.Minor == v.Course.Floor && hasStale(h, s) && h.Serves(component.Etcd) && v.Observed.Etcd.Get() != nil {
				first = append(first, take(h, s))
			}
		}
	}
	if len(first) == 0 {
		next := v.Course
		next.Floor = hop.Kubernetes.Minor
		first = storeCourse(v, action.StoreCourse{Course: next, Raises: true}, fmt.Sprintf("record 1.%d as the floor: from here there is no rollback", next.Floor)).Steps
	}
	return append(others, slices.DeleteFunc(first, func(s plan.Step) bool { return v.Busy[s.Key()] })...)
}

// Notes names the parts of a hop that the operator has put off.
func Notes(v *desired.View) []plan.Note {
	hop, from := v.Course.Hop, v.Course.Settled.Kubernetes
	switch {
	case hop == nil || v.Due != nil:
		return nil
	case v.Stalled():
		r := v.WholeControlPlane()[0]
		return []plan.Note{{
			Code:    plan.CodeUpgradeUnfinished,
			Remedy:  r.Remedy,
			Node:    r.Node,
			Skipped: true,
			Message: fmt.Sprintf("the change to %s waits: %s\n  %s", hop.Kubernetes, r.Reason, r.Remedy),
		}}
	case v.Awaits(state.NodeStage):
		return nil
	case hop.Held:
		return []plan.Note{{Code: plan.CodeUpgradeHeld, Deferred: true, Message: fmt.Sprintf(
			"the upgrade to %s is held: the control plane emulates 1.%d, and etcd, kubelets, the runtime, kube-proxy and CoreDNS keep their versions. Drop upgrade.hold to finish it, or set kubernetes: %s to go back",
			hop.Kubernetes, v.Course.Floor, from)}}
	}
	if left := unstagedNodes(v); hop.Stage == state.NodeStage && len(left) > 0 {
		return []plan.Note{{
			Code:     plan.CodeUpgradeUnfinished,
			Deferred: true,
			Message:  fmt.Sprintf("the upgrade to %s is not finished: kube-proxy and CoreDNS follow in a run that covers %s", hop.Kubernetes, plan.BaseNames(left)),
		}}
	}
	return nil
}

// Finished keeps a run that could not reach the goal's versions from
// passing as done.
func Finished(v *desired.View) []plan.Refusal {
	hop := v.Course.Hop
	putOff := len(Notes(v)) > 0 || !v.Scope.HasControlPlane()
	switch {
	case v.Stalled() || v.Due == nil && (hop == nil || putOff && hop.Kubernetes == v.Goal.Applied.Kubernetes):
		return nil
	case v.Due == nil && putOff:
		return []plan.Refusal{{
			Code:   plan.CodeUpgradeUnfinished,
			Reason: fmt.Sprintf("cannot go on from %s to %s without %s", hop.Kubernetes, v.Goal.Applied.Kubernetes, strings.Join(unstagedNodes(v), ", ")),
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
	unfit := func(h *snapshot.Host) bool {
		return !h.Managed || !h.Facts.Processes[component.Etcd].Inherited || !h.Serves(component.Etcd)
	}
	return len(v.Course.Snapshots) == 0 && v.Observed.Etcd.Get() != nil && !slices.ContainsFunc(v.ControlPlane, unfit)
}

// adoptionSnapshot holds back every restart until each control-plane host has saved its data.
func adoptionSnapshot(v *desired.View) plan.Verdict {
	fits := v.Course.Settled.Kubernetes
	snapshot := state.Snapshot{Name: fmt.Sprintf("%s-%d", fits, v.Course.Serial), Kubernetes: fits}
	var steps []plan.Step
	for _, h := range v.ControlPlane {
		if h.Facts.Snapshots[snapshot.Name].IsZero() {
			steps = append(steps, take(h, snapshot))
		}
	}
	if len(steps) > 0 {
		return plan.Verdict{Steps: steps, Hold: true}
	}
	next := v.Course
	next.Snapshots = []state.Snapshot{snapshot}
	return storeCourse(v, action.StoreCourse{Course: next}, "keep the snapshot "+snapshot.Name)
}
