package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
)

// The promises. The error of a story wraps the one that was broken.
var (
	ErrOneCluster  = errors.New("there is one key set and one etcd")
	ErrQuorum      = errors.New("no step takes the quorum or the last API server")
	ErrEtcdData    = errors.New("no member runs without its data")
	ErrLeftAlone   = errors.New("only a command that names a host removes it")
	ErrPoison      = errors.New("a bad change touches one healthy host, and is reverted")
	ErrBatch       = errors.New("batches keep to their size and zone")
	ErrDrain       = errors.New("unsafe kubelet fields wait for a drain")
	ErrSkew        = errors.New("versions keep to upstream's skew and order")
	ErrSecret      = errors.New("no step holds a secret")
	ErrApproval    = errors.New("a run stays within its plan")
	ErrTruth       = errors.New("exit 0 means true")
	ErrConvergence = errors.New("the cluster converges")
	ErrModel       = errors.New("the simulator knows all that a step can do")
)

// licence is what a step may be excused for.
type licence struct {
	outage bool
	// faults is how many there had been when the step's facts were observed.
	faults int
}

// checkServing follows every change of the world, and blames the step that made it
// if the quorum or the API has gone. No plan can allow for a fault that came later.
func (w *world) checkServing(l licence) {
	quorum, api := w.etcd != nil && w.etcd.leader != nil, w.serving()
	switch {
	case l.outage || l.faults != w.faults:
	case w.hadQuorum && !quorum:
		w.breach(ErrQuorum, "etcd has lost its quorum")
	case w.hadAPI && !api:
		w.breach(ErrQuorum, "no API server is left")
	}
	w.hadQuorum, w.hadAPI = quorum, api
}

func (r *run) checkStep(t *task) {
	step := t.step
	if r.file.secret > 0 && bytes.Contains(must(json.Marshal([]any{step, step.Causes, step.Actions, step.Undo, step.Until})), []byte(secretMark)) {
		r.breach(ErrSecret, "%v", step)
	}
	obsolete := step.Disruption.Class == plan.ClassObsolete
	if step.Impact == plan.Outage && !r.mayCauseOutage(t) {
		r.breach(ErrQuorum, "%v is an outage that was not allowed", step)
	}
	if t.host != nil && r.leavesOut(t.host) && !r.mayTouchLeftOut(t) {
		r.breach(ErrLeftAlone, "%v acts on a host that is left out", step)
	}
	r.checkNotDestroyed(step)
	if replaced := t.host != nil && (t.host == r.spare || t.host == r.remove); r.recorded != nil && !replaced {
		r.checkUnattended(t)
	}
	if r.home != nil {
		r.checkUpkeep(t)
	}
	if step.Disruptive() && !obsolete && r.turn == nil {
		t.repairsMember = t.host.data != nil && (!r.healthy(t.host, component.Etcd) || t.licence.faults != r.faults)
		r.checkBatch(t)
		if step.Rolls() && !step.Disruption.Renews {
			r.checkRoomBesideReboots(t)
		}
	}
}

// mayTouchLeftOut says that a step may act on a host that is in maintenance, or is not in the file.
func (r *run) mayTouchLeftOut(t *task) bool {
	switch {
	case !slices.ContainsFunc(t.step.Actions, changesHost): // Records go to every control-plane host, and a learner is no part of its host.
	case t.host == r.remove, r.destroys:
	case r.isOfOlderGeneration(t.host): // Nothing spares a control plane that was replaced.
	case t.step.Disruption.Class == plan.ClassPause && r.etcd.alarmed: // One full member keeps all from writing.
	default:
		return r.seesThrough(t)
	}
	return true
}

// mayCauseOutage says that the operator has allowed a step's outage, or that there is no service to lose.
func (r *run) mayCauseOutage(t *task) bool {
	switch {
	case r.turn != nil:
		return r.outageAllowedFor(t.step.Node)
	case r.home != nil:
		return r.avertsWorse(t)
	case r.options.Allow.Outage, r.destroys:
		return true
	}
	return t.step.Kind == plan.KindRestore && (!r.through(component.APIServer) || t.licence.faults != r.faults)
}

func changesHost(act action.Action) bool {
	switch a := act.(type) {
	case action.StoreApplied, action.StoreMembership, action.StoreUpgrade, action.SetIdentity, action.StoreQueue, action.RepairRecords, action.Archive:
		return false
	case action.RemoveMember:
		return !a.LearnerOnly
	}
	return true
}

func (t *task) restartsWorker() bool {
	return t.step.Disruptive() && t.step.Impact != plan.Membership && t.host.disk.Identity != nil && !t.host.disk.Identity.ControlPlane
}

func (r *run) checkBatch(t *task) {
	batch := slices.DeleteFunc(slices.Clone(r.tasks), func(other *task) bool {
		return !other.step.Disruptive() || other.step.Disruption.Class == plan.ClassObsolete
	})
	if len(batch) == 1 || !slices.ContainsFunc(batch, func(other *task) bool { return !other.repairsMember }) {
		return // members that are down may be repaired together
	}
	limit := r.maxUnavailable()
	switch {
	case slices.ContainsFunc(batch, func(other *task) bool { return !other.restartsWorker() }):
		r.breach(ErrBatch, "a control-plane host is not alone in its batch")
	case !r.canaryDone:
		r.breach(ErrBatch, "the first worker is not alone")
	case len(batch) > limit:
		r.breach(ErrBatch, "%d workers are in a batch of %d", len(batch), limit)
	case batch[0].host.entry.zone != t.host.entry.zone:
		r.breach(ErrBatch, "%s and %s are in different zones", batch[0].host, t.host)
	}
}

func (r *run) maxUnavailable() int {
	if r.file.percent == 0 {
		return r.file.count
	}
	workers := slices.DeleteFunc(slices.Clone(r.goal.Cluster.Nodes), func(n clusterfile.Node) bool { return n.Role != clusterfile.Worker })
	return max(1, len(workers)*r.file.percent/100)
}

// checkPoison is told of each definition that a restart is about to give a process.
func (r *run) checkPoison(t *task, name string, next *content, reverts bool) {
	m := t.host
	if !next.poisonous || !r.healthy(m, name) || t.licence.faults != r.faults {
		return
	}
	// One with an expired certificate passes its health check, and has nothing to go back to.
	for path, c := range m.disk.Credentials {
		if holderOf(path) == name && r.now.After(c.NotAfter) {
			return
		}
	}
	if !slices.Contains(r.poisoned, m) {
		r.poisoned = append(r.poisoned, m)
	}
	if len(r.poisoned) > 1 {
		r.breach(ErrPoison, "it reaches %v", r.poisoned)
	}
	if !reverts {
		r.breach(ErrPoison, "%s on %s has no way back", name, m)
	}
}

func staticCPUs(config *content) bool {
	return strings.Contains(config.text, "cpuManagerPolicy: static")
}

// checkDrained is told of each start of a kubelet.
func (w *world) checkDrained(m *machine, before, now *content) {
	if node := w.api.nodes[m.name]; before != nil && node != nil && !node.Drained && staticCPUs(before) != staticCPUs(now) {
		w.breach(ErrDrain, "the CPU manager's policy changes under the pods of %s", m)
	}
}

func (r *run) checkTarget(name, deed string) {
	if r.remove == nil || r.remove.name != name {
		r.breach(ErrLeftAlone, "%s was not named, and %s", name, deed)
	}
}

// checkVoterMayGo lets an apply remove a voter only for a role change or lost data.
func (r *run) checkVoterMayGo(t *task, voter *member) {
	m := r.at(voter.Address)
	seen := r.connected[m] || t.licence.faults != r.faults
	if !m.entry.listed || !seen || m.entry.controlPlane && m.data == voter {
		r.checkTarget(m.name, "its member is removed")
	}
}

func (r *run) checkDataMayGo(m *machine) {
	if m.data != nil && !r.isReplaced(m) && !m.data.removed && !m.data.learner {
		r.breach(ErrEtcdData, "the data of the voter %s is taken away", m)
	}
}

// checkNothingToPlan asks a new planner, as another workstation would.
func (w *world) checkNothingToPlan(last *command) {
	r := &run{world: w, command: &command{}, connected: map[*machine]bool{}}
	r.goal.Cluster, r.goal.Applied, r.goal.Catalog = last.goal.Cluster, last.goal.Applied, allBundles
	r.goal.Addons = last.goal.Addons
	for _, m := range w.machines {
		r.connect(m)
	}
	r.observe()
	if d := w.newPlanner(r.goal, catalog.ForApply(catalog.Options{})).Next(r.state, plan.Run{}); len(d.Steps)+len(d.Refusals) > 0 {
		w.breach(ErrConvergence, "a second plan has %v %v", d.Steps, d.Refusals)
	}
	for _, m := range w.machines {
		if m.removal != notRemoved && (m.runs(component.Kubelet) || w.api.nodes[m.name] != nil) {
			w.breach(ErrConvergence, "%s was removed, and is still there", m)
		}
	}
}
