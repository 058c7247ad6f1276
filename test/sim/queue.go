package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
)

// ErrUnavailable is the promise of the queue, whatever else is at work beside it.
var ErrUnavailable = errors.New("no more workers are taken down than rollout.maxUnavailable")

const (
	// powerCommand is the file's reboot.command. It cuts a machine's power, and so needs no login.
	powerCommand = "./power-cycle"
	// patience is how many turns an operator watches before interrupting the command.
	patience = 150
)

var errInterrupted = errors.New("interrupted")

// queueStory has reboots and repairs. Some are left half done, so that an apply meets hosts that are still down.
func (w *world) queueStory() {
	w.file.powerCommand = w.oneIn(4)
	w.maybeChapter(4)
	for range 1 + w.rand.IntN(2) {
		w.maybeFault(3)
		w.enqueue()
		if len(w.newestQueue().Entries) > 0 {
			w.applyBesideQueue()
		}
	}
}

func (w *world) applyBesideQueue() {
	// Each of these edits restarts every kubelet, and the second waits for a drain.
	if w.oneIn(3) {
		w.file.staticCPUs = !w.file.staticCPUs
	} else {
		w.file.tuned[component.Kubelet]++
	}
	if w.oneIn(3) {
		w.chapter()
		return
	}
	c := w.newCommand()
	w.tell("> apply %+v beside the queue, outage allowed: %v", w.file, c.options.Allow.Outage)
	_ = w.perform(c) // It may be refused or fail, as long as it keeps the promises.
}

// enqueue is a reboot or a repair command.
func (w *world) enqueue() {
	c, turns := w.newCommand(), pick(w, patience, patience, w.rand.IntN(12))
	wish := reboot.Wish{Entry: state.QueueEntry{Kind: state.Reboot, Who: "operator", AllowOutage: c.options.Allow.Outage}}
	switch m := pick(w, w.machines...); w.rand.IntN(4) {
	case 0:
		wish.Nodes = []string{m.name}
	case 1:
		if sick := w.any(func(m *machine) bool { return w.complaint(m) != "" }); sick != nil {
			m = sick
		}
		wish.Entry.Kind, wish.Nodes = state.Repair, []string{m.name}
	}
	w.tell("> %s %v for %d turns, outage allowed: %v, by a command: %v", wish.Entry.Kind, wish.Nodes, turns, c.options.Allow.Outage, w.file.powerCommand)
	hasMoreToRepair := wish.Entry.Kind == state.Repair && w.any(func(m *machine) bool { return w.upkeepLacks(m) != "" }) != nil
	calm, faults, fresh := w.calm() && !hasMoreToRepair, w.faults, len(w.newestQueue().Entries) == 0
	var named []*machine
	boots := map[*machine]int{}
	for _, m := range w.machines {
		if boots[m] = m.boots; m.entry.listed && !m.entry.maintenance && m.removal == notRemoved && (wish.Nodes == nil || wish.Nodes[0] == m.name) {
			named = append(named, m)
		}
	}
	c.errand = &errand{work: func(r *run) error { return r.queueAndWork(wish, &turns) }}
	err := w.perform(c)
	if err != nil && calm && !c.trouble && w.faults == faults && !errors.Is(err, plan.ErrRefused) && !errors.Is(err, errInterrupted) {
		w.breach(ErrConvergence, "nothing has gone wrong, and the %s fails: %v", wish.Entry.Kind, err)
	}
	for _, m := range named {
		switch {
		case err != nil || !fresh:
		case wish.Entry.Kind == state.Reboot && m.boots == boots[m]:
			w.breach(ErrTruth, "%s has not rebooted", m)
		case calm && w.faults == faults && w.complaint(m) != "":
			w.breach(ErrTruth, "%s: %s", m, w.complaint(m))
		case calm && w.faults == faults && !w.file.powerCommand && m.boots > boots[m]+1:
			w.breach(ErrConvergence, "%s has rebooted %d times", m, m.boots-boots[m])
		}
	}
}

// openQueue observes, and returns the goal of a command that works on the cluster as it was applied.
func (r *run) openQueue() plan.Goal {
	r.observe()
	return r.recordedGoal()
}

func (r *run) recordedGoal() plan.Goal {
	recorded, _ := r.state.Records(clusterName)
	return plan.Goal{Cluster: r.goal.Cluster, Applied: must(plan.NewApplied(r.goal.Cluster, cmp.Or(recorded, &state.Applied{}).Artifacts))}
}

func (w *world) newWorker(goal plan.Goal, policy plan.Policy, round string) *reboot.Worker {
	worker := reboot.NewWorker(goal, policy, round)
	worker.RenderWith(w.renderings)
	return worker
}

func (r *run) queueAndWork(wish reboot.Wish, turns *int) error {
	goal := r.openQueue()
	wish.Entry.Round = "round " + strconv.Itoa(len(r.story))
	turn, d := r.newWorker(goal, plan.Policy{}, "").Enqueue(r.state, &wish, func(plan.Inquiry) plan.Answers { return plan.Answers{} })
	if len(d.Refusals) > 0 {
		return plan.Refused(d.Refusals)
	}
	if len(d.Steps) == 0 {
		return errors.New("nothing is queued")
	}
	if err := r.execute(turn); err != nil {
		return err
	}
	return r.workQueue(goal, wish.Entry.Round, turns)
}

// workQueue takes turns until a round has ended, or with "" the whole queue. The operator interrupts it when no turns are left.
func (r *run) workQueue(goal plan.Goal, round string, turns *int) error {
	worker, last, worked := r.newWorker(goal, plan.Policy{}, round), r.state, r.now
	for ; *turns > 0; *turns-- {
		turn, observed, err := r.takeTurn(worker, last)
		if len(turn.Refusals) == 0 {
			last = observed
		}
		switch {
		case r.over():
			return errKilled
		case err == nil:
			if ended, err := turn.Outcome(round); ended {
				return err
			}
			worked = r.now
		case r.now.Sub(worked) > goal.Cluster.Reboot.Step().Watch.Duration:
			return err
		}
		r.passTime(len(turn.Steps) > 0)
	}
	return errInterrupted
}

// takeTurn logs in again where it can, and looks only at the hosts that the turn needs and at those that do not answer.
func (r *run) takeTurn(worker *reboot.Worker, last state.Cluster) (*reboot.Turn, state.Cluster, error) {
	needed := worker.QueueHosts(last)
	focus := slices.DeleteFunc(slices.Clone(r.contacted), func(m *machine) bool {
		return r.connected[m] && !slices.ContainsFunc(needed, func(addr netip.Addr) bool { return r.at(addr) == m })
	})
	r.redial()
	observed := r.look(loop.HostsAndCluster, focus...).Cluster
	r.state, r.knownFaults = observed, r.faults
	turn := worker.Turn(observed)
	return turn, observed, r.execute(turn)
}

func (r *run) redial() {
	for _, m := range r.contacted {
		r.connected[m] = m.reachable()
	}
	r.cut = nil
}

func (r *run) execute(turn *reboot.Turn) error {
	ctx := r.context()
	defer r.kill(nil)
	r.turn = turn
	err := loop.RunTurn(ctx, r, loop.Turn{Turn: turn, Known: r.state, Redact: func(text string) string { return text }})
	if r.turn = nil; r.over() {
		return errKilled
	}
	return err
}

// StoreQueue may be killed when only some hosts have the queue. A kill after the last entry has gone would only make the same
// command begin anew.
func (r *run) StoreQueue(_ context.Context, hosts []netip.Addr, queue state.Queue) (errs []error) {
	if r.over() {
		return slices.Repeat([]error{errKilled}, len(hosts))
	}
	var stages []string
	for _, e := range queue.Entries {
		stages = append(stages, e.Node+" "+string(e.Stage))
	}
	r.tell("  queue: %v", stages)
	for _, addr := range hosts {
		if m := r.at(addr); r.connected[m] {
			m.storeQueue(queue)
		} else {
			errs = append(errs, errNoConnection)
		}
		if len(stages) > 0 && r.oneIn(len(hosts)) {
			r.afterAction(fmt.Sprint("storing ", stages))
		}
		if r.over() {
			return slices.Repeat([]error{errKilled}, len(hosts)) // A process that is dead learns of no success.
		}
	}
	return errs
}

// Record does nothing, since no decision reads the history.
func (r *run) Record(context.Context, state.Cluster, []state.Run) {}

func (m *machine) storeQueue(q state.Queue) {
	q.Entries = slices.Clone(q.Entries)
	m.disk.Queue = &q
	m.rewrote(queueRecord)
}

func (w *world) newestQueue() (newest state.Queue) {
	for _, m := range w.machines {
		if q := m.disk.Queue; q != nil && q.Serial > newest.Serial && q.Generation == w.generation() {
			newest = *q
		}
	}
	return newest
}

// passTime is the pause between two turns, in which a host may come back. Turns in which nothing can happen are skipped.
func (w *world) passTime(busy bool) {
	for _, m := range w.all(func(m *machine) bool { return m.rebooting }) {
		if busy = true; w.oneIn(2) {
			w.tell("  %s is back", m)
			m.boot()
		}
	}
	for _, m := range w.all(func(m *machine) bool { return m.transaction != nil && m.transaction.started && !m.off }) {
		w.moveRestart(m, !busy)
	}
	if w.now = w.now.Add(5 * time.Second); !busy {
		w.now = w.now.Add(4 * time.Minute)
	}
	w.settle()
	w.checkServing(licence{outage: true})
}

// emptyQueue is the operator seeing the queue through, or giving it up.
func (w *world) emptyQueue() {
	if len(w.newestQueue().Entries) > 0 && w.oneIn(2) {
		w.tell("> queue resume")
		turns := 30
		_ = w.perform(&command{errand: &errand{work: func(r *run) error { return r.workQueue(r.openQueue(), "", &turns) }}}) // What is left is cancelled.
		w.heal()
	}
	if len(w.newestQueue().Entries) > 0 {
		w.tell("> queue cancel --all")
		_ = w.perform(&command{errand: &errand{work: (*run).cancelQueue}}) // It is tried again after the next apply.
	}
}

func (r *run) cancelQueue() error {
	turn, err := r.newWorker(r.openQueue(), plan.Policy{}, "").Cancel(r.state, nil, "operator")
	if err != nil {
		return err
	}
	return r.execute(turn)
}

func (m *machine) bootID() string { return m.name + " boot " + strconv.Itoa(m.boots) }

// evict is one part of a drain. Only the last part fails if pods are left.
func (r *run) evict(a action.Evict) error {
	err := r.drain(a.Node)
	if errors.Is(err, errEviction) && !a.Last {
		return nil
	}
	return err
}

func (m *machine) quiesce(pods []string) {
	m.stop(component.Kubelet)
	for _, name := range pods {
		m.stop(name)
	}
}

func (r *run) runCommand(t *task, a action.RunCommand) error {
	if err := r.mayFail(16, a.Command[0]+" failed"); err != nil {
		return err
	}
	if a.Command[0] == powerCommand {
		r.reboot(t)
	}
	return nil
}

func (r *run) reboot(t *task) {
	m := t.host
	if node := r.api.nodes[m.name]; r.isUp(m) && t.licence.faults == r.faults && r.state.API.Get() != nil && r.state.API.Get().Nodes[m.name].Ready {
		if !node.Drained {
			r.breach(ErrDrain, "%s reboots under its pods", m)
		}
		r.checkRoomBesideReboots(t)
	}
	m.interrupted = r.isUp(m) || m.rebooting && m.interrupted
	m.powerOff()
	m.rebooting = true
	r.disconnect(m)
}

// isUp says that a machine runs pods, so that to take it down costs something.
func (w *world) isUp(m *machine) bool {
	node := w.api.nodes[m.name]
	return !m.off && node != nil && node.Ready
}

// checkRoomBesideReboots is told of each step that takes a host down. It counts the workers that Slipway itself has taken down.
func (r *run) checkRoomBesideReboots(t *task) {
	isWorker := func(m *machine) bool {
		return m.disk.Identity != nil && !m.disk.Identity.ControlPlane && !m.entry.controlPlane
	}
	rebooting := func(m *machine) bool { return m.rebooting && m.interrupted && isWorker(m) && m.removal == notRemoved }
	if !isWorker(t.host) || !r.isUp(t.host) || !slices.ContainsFunc(r.machines, rebooting) {
		return
	}
	down := r.all(func(m *machine) bool {
		restarts := func(other *task) bool { return other.host == m && other.step.Rolls() && !other.ended }
		return m == t.host || rebooting(m) || isWorker(m) && r.isUp(m) && slices.ContainsFunc(r.tasks, restarts)
	})
	if len(down) > r.maxUnavailable() {
		r.breach(ErrUnavailable, "%v are down, and the limit is %d", down, r.maxUnavailable())
	}
}

// outageAllowedFor says whether the command that has queued a node allowed an outage.
func (r *run) outageAllowedFor(node string) bool {
	entry := r.turn.Next.Find(node)
	return entry != nil && entry.AllowOutage
}

// seesThrough says that a step ends what the queue began on a host before that host was left out.
func (r *run) seesThrough(t *task) bool {
	if r.turn == nil {
		return false
	}
	entry := r.state.Queue(clusterName).Find(t.step.Node)
	return entry != nil && entry.Stage != state.Queued && !t.step.Disruptive()
}

// queueHolds says that the queue has begun on a machine, or has given it up. Its cordon is then the queue's to lift.
func (w *world) queueHolds(m *machine) bool {
	entry := w.newestQueue().Find(m.name)
	return entry != nil && entry.Stage != state.Queued
}
