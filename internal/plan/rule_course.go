package plan

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

const (
	// snapshotShelfLife bounds the writes that the snapshot of a hop can lack.
	snapshotShelfLife = time.Hour
	// keptSnapshots is enough for one from each minor of the longest upgrade.
	keptSnapshots = 4
)

// recordVersions gives every control-plane host the upgrade state. What one host has, all must have before anything follows from it.
func recordVersions(v *View) Verdict {
	return storeCourse(v, StoreCourse{Course: v.course}, "record the versions of "+aimOf(v.course).Kubernetes.String())
}

// Stages moves an upgrade on. Each field is a rule whose work must be done before some stage can begin or end.
type Stages struct{ Members, Cordons, Objects Rule }

// Advance opens each hop, moves it from stage to stage and settles it. It only
// writes the record: the other rules then find hosts that differ from it.
func (s Stages) Advance(v *View) Verdict {
	switch {
	case len(v.disrupted) > 0:
	case awaitsAdoptionSnapshot(v):
		return adoptionSnapshot(v)
	case v.paused:
	case v.due != nil:
		return s.openHop(v)
	case v.course.Hop != nil:
		return s.nextStage(v)
	}
	return Verdict{}
}

func storeCourse(v *View, store StoreCourse, reason string) Verdict {
	if v.recordedCourse != nil {
		store.Course.Serial = v.recordedCourse.Serial
	}
	if !reflect.DeepEqual(&store.Course, v.recordedCourse) {
		store.Course.Serial++
	}
	var steps []Step
	for _, h := range v.recordKeepers() {
		if !reflect.DeepEqual(&store.Course, h.facts.Course) {
			steps = append(steps, h.step(KindVersions, reason, store))
		}
	}
	return Verdict{steps: steps, hold: len(steps) > 0}
}

// openHop waits until every host has the artifacts, and the control plane its
// members and a snapshot.
func (s Stages) openHop(v *View) Verdict {
	if slices.ContainsFunc(v.managed, func(h *Host) bool {
		return !v.has(h, component.Binaries) || !v.has(h, component.Images) || h.facts.Swapping != nil || v.mustCatchUp(h)
	}) {
		return Verdict{}
	}
	next := v.course
	next.Hop = v.due
	if snapshot, needed := v.dueSnapshot(); needed {
		if v.Observed.Etcd.Get() == nil || s.Members.hasWork(v) || slices.ContainsFunc(v.controlPlane, func(h *Host) bool {
			return !v.isVoter(h) || !v.steady(h, component.Etcd) || !v.steady(h, component.APIServer)
		}) {
			return Verdict{}
		}
		var steps []Step
		for _, h := range v.controlPlane {
			if h.facts.Snapshots[snapshot.Name].IsZero() || hasStale(h, snapshot) {
				steps = append(steps, take(h, snapshot))
			}
		}
		if len(steps) > 0 {
			return Verdict{steps: steps}
		}
		next.Snapshots = append(slices.DeleteFunc(slices.Clone(next.Snapshots), func(old state.Snapshot) bool { return old.Kubernetes.Minor == snapshot.Kubernetes.Minor }), snapshot)
		next.Snapshots = next.Snapshots[max(0, len(next.Snapshots)-keptSnapshots):]
	}
	return storeCourse(v, StoreCourse{Course: next, Opens: true, From: aimOf(v.course).Kubernetes}, "begin "+describeHop(v.course, v.due))
}

func hasStale(h *Host, s state.Snapshot) bool {
	taken := h.facts.Snapshots[s.Name]
	return !taken.IsZero() && h.facts.Now.Sub(taken) > snapshotShelfLife
}

func take(h *Host, s state.Snapshot) Step {
	return h.step(KindSnapshot, "save and verify etcd's data, with the keys, as "+s.Name, TakeSnapshot(s))
}

// dueSnapshot is the one to take before the due hop. A rollback takes none unless
// it raises etcd's minor: it may be what mends the cluster, and the snapshot from
// before the upgrade is kept.
func (v *Versions) dueSnapshot() (state.Snapshot, bool) {
	if v.due == nil {
		return state.Snapshot{}, false
	}
	from, fits := aimOf(v.course), v.course.Settled.Kubernetes
	if v.course.Floor > fits.Minor {
		fits = from.Kubernetes
	}
	changes := v.course.Hop != nil && v.course.Hop.Held != v.due.Held || !slices.Equal(from.Artifacts.Only(allPods...), v.due.Artifacts.Only(allPods...))
	etcdMoves := release.MinorOf(v.due.Artifacts.Version(release.Etcd)) > release.MinorOf(from.Artifacts.Version(release.Etcd))
	return state.Snapshot{Name: fmt.Sprintf("%s-%d", fits, v.course.Serial), Kubernetes: fits}, etcdMoves || changes && v.due.Kubernetes.Compare(from.Kubernetes) >= 0
}

func describeHop(c state.Course, hop *state.Hop) string {
	from := aimOf(c).Kubernetes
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
func (s Stages) nextStage(v *View) Verdict {
	next, hop := v.course, *v.course.Hop
	next.Hop = &hop
	votersHave := func(pods ...string) bool {
		return !slices.ContainsFunc(v.voters(), func(m state.Member) bool {
			h := v.hostOf(m)
			return h == nil || slices.ContainsFunc(pods, func(name string) bool { return !v.has(h, name) })
		})
	}
	nodesDone := func() bool {
		return v.Observed.API.Get() != nil && !slices.ContainsFunc(v.managed, func(h *Host) bool { return v.unsettled(h) || v.lags(h) }) && !s.Cordons.hasWork(v)
	}
	var reason string
	switch {
	case hop.Stage == state.EtcdStage && votersHave(component.Etcd):
		reason = "record that etcd runs " + hop.EtcdSteps[0].Version(release.Etcd)
		if hop.EtcdSteps = hop.EtcdSteps[1:]; len(hop.EtcdSteps) == 0 {
			hop.EtcdSteps, hop.Stage = nil, state.ControlPlaneStage
		}
	case hop.Stage == state.ControlPlaneStage && votersHave(allPods...):
		hop.Stage, reason = state.NodeStage, "record that the control plane runs "+hop.Kubernetes.String()
	case hop.Stage == state.NodeStage && !hop.Held && nodesDone() && len(unstagedNodes(v)) == 0:
		hop.Stage, reason = state.AddonStage, "record that the nodes run "+hop.Kubernetes.String()
	case hop.Stage == state.AddonStage && nodesDone() && len(v.run.Running) == 0 && !s.Objects.hasWork(v) && v.takesWorkloads():
		next.Settled, next.Hop, reason = hop.Release, nil, "record that "+hop.Kubernetes.String()+" is verified"
	default:
		return Verdict{}
	}
	return storeCourse(v, StoreCourse{Course: next, Advances: true}, reason)
}

func (v *View) takesWorkloads() bool {
	missing, _ := v.readiness().Lacks(v.Observed.API.Get())
	return missing == ""
}

// unstagedNodes are live nodes that this run cannot give the hop's images. A new
// kube-proxy would replace theirs, and might not start.
func unstagedNodes(v *View) []string {
	api := v.Observed.API.Get()
	if api == nil || !v.addonsChange() {
		return nil
	}
	others := maps.Clone(api.Nodes)
	for _, h := range v.managed {
		delete(others, h.Name)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(others)), func(name string) bool { return !others[name].Ready })
}

// behindFloor holds back the first unemulated start of a new API server until
// the hosts have its minor on record, and a recent snapshot from before.
func behindFloor(v *View, steps []Step) []Step {
	hop := v.course.Hop
	if !v.leavesEmulation() || hop.Kubernetes.Minor <= v.course.Floor {
		return steps
	}
	others := slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return !s.Waits() && slices.Contains(s.Components(), component.APIServer) })
	if len(others) == len(steps) {
		return steps
	}
	var first []Step
	for _, s := range v.course.Snapshots {
		for _, h := range v.managed {
			if s.Kubernetes.Minor == v.course.Floor && hasStale(h, s) && h.serves(component.Etcd) && v.Observed.Etcd.Get() != nil {
				first = append(first, take(h, s))
			}
		}
	}
	if len(first) == 0 {
		next := v.course
		next.Floor = hop.Kubernetes.Minor
		first = storeCourse(v, StoreCourse{Course: next, Raises: true}, fmt.Sprintf("record 1.%d as the floor: from here there is no rollback", next.Floor)).steps
	}
	return append(others, slices.DeleteFunc(first, func(s Step) bool { return v.busy[s.Key()] })...)
}

// courseNotes names the parts of a hop that the operator has put off.
func courseNotes(v *View) []Note {
	hop, from := v.course.Hop, v.course.Settled.Kubernetes
	switch {
	case hop == nil || v.due != nil:
		return nil
	case v.stalled():
		r := v.wholeControlPlane()[0]
		return []Note{{
			Code:    CodeUpgradeUnfinished,
			Remedy:  r.Remedy,
			Node:    r.Node,
			LeftOut: true,
			Message: fmt.Sprintf("the change to %s waits: %s\n  %s", hop.Kubernetes, r.Reason, r.Remedy),
		}}
	case v.awaits(state.NodeStage):
		return nil
	case hop.Held:
		return []Note{{Code: CodeUpgradeHeld, PutOff: true, Message: fmt.Sprintf(
			"the upgrade to %s is held: the control plane emulates 1.%d, and etcd, kubelets, the runtime, kube-proxy and CoreDNS keep their versions. Drop upgrade.hold to finish it, or set kubernetes: %s to go back",
			hop.Kubernetes, v.course.Floor, from)}}
	}
	if left := unstagedNodes(v); hop.Stage == state.NodeStage && len(left) > 0 {
		return []Note{{
			Code:    CodeUpgradeUnfinished,
			PutOff:  true,
			Message: fmt.Sprintf("the upgrade to %s is not finished: kube-proxy and CoreDNS follow in a run that covers %s", hop.Kubernetes, baseNames(left)),
		}}
	}
	return nil
}

// courseUnfinished keeps a run that could not reach the goal's versions from
// passing as done.
func courseUnfinished(v *View) []Refusal {
	hop := v.course.Hop
	putOff := len(courseNotes(v)) > 0 || !v.scope.HasControlPlane()
	switch {
	case v.stalled() || v.due == nil && (hop == nil || putOff && hop.Kubernetes == v.goal.Applied.Kubernetes):
		return nil
	case v.due == nil && putOff:
		return []Refusal{{
			Code:   CodeUpgradeUnfinished,
			Reason: fmt.Sprintf("cannot go on from %s to %s without %s", hop.Kubernetes, v.goal.Applied.Kubernetes, strings.Join(unstagedNodes(v), ", ")),
			Remedy: "Let every running node take part, or go one minor at a time",
		}}
	}
	return []Refusal{{
		Code:   CodeUpgradeUnfinished,
		Reason: "the change to " + v.goal.Applied.Kubernetes.String() + " cannot go on, since the cluster is not healthy",
		Remedy: "slipway status shows what is unhealthy",
	}}
}
