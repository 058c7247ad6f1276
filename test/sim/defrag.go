package sim

import (
	"errors"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// The sizes of etcd's databases, in bytes.
const (
	quota     = 2 << 30
	usualData = 64 << 20
)

// defragStory fills etcd, and has the operator make space, before or after other commands have met the alarm.
func (w *world) defragStory() {
	w.maybeChapter(4)
	w.strike(pick(w, w.fragment, w.fillWithHistory, w.fillWithHistory, w.fillWithData), nil)
	w.maybeChapter(3)
	w.maybeFault(3)
	_ = w.defrag(w.newCommand()) // It may be refused or fail, as long as it keeps the promises.
}

// fragment leaves much free space in every database.
func (w *world) fragment(*machine) {
	w.tell("! etcd's databases are fragmented")
	w.etcd.grow(quota / 2)
}

// crowd takes every database near its quota, with free space.
func (w *world) crowd(*machine) {
	w.tell("! etcd's databases near their quota")
	w.etcd.grow(quota * 9 / 10)
}

func (w *world) fillWithHistory(*machine) {
	w.tell("! old revisions fill etcd")
	w.etcd.history, w.etcd.alarmed = quota, true
	w.etcd.grow(w.etcd.inUse())
}

// fillWithData leaves nothing for a defragmentation to free.
func (w *world) fillWithData(*machine) {
	w.tell("! live data fills etcd")
	w.etcd.excess, w.etcd.alarmed = quota, true
	w.etcd.grow(w.etcd.inUse())
}

func (e *etcd) inUse() int64 { return usualData + e.history + e.excess }

func (e *etcd) isCrowded() bool {
	return e.alarmed || slices.ContainsFunc(e.members, func(m *member) bool { return m.size > quota*4/5 })
}

func (e *etcd) grow(size int64) {
	for _, m := range e.members {
		m.size = max(m.size, size)
	}
}

func (w *world) defrag(c *command) error {
	w.tell("> etcd defrag, outage allowed: %v", c.options.Allow.Outage)
	c.errand = &errand{
		contacts:      isControlPlane,
		votingWorkers: true,
		settle:        func(r *run) planner.Operation { return catalog.ForDefrag(r.options.Allow) },
		check:         (*run).checkDefragmented,
	}
	return w.perform(c)
}

func (r *run) checkDefragmented() {
	if r.etcd.alarmed {
		r.breach(ErrTruth, "etcd still has its alarm")
	}
	for _, m := range r.etcd.members {
		if !m.learner && !r.leavesOut(r.at(m.Address)) && m.size > r.etcd.inUse() {
			r.breach(ErrTruth, "the database of %s has %d MiB", m.Name, m.size>>20)
		}
	}
}

// makeSpace is the operator's answer to an alarm. Members may need a repair first, and for that the versions are set back, as the refusal says.
func (w *world) makeSpace() {
	if w.etcd == nil || !w.etcd.alarmed {
		return
	}
	if w.etcd.excess = 0; w.defrag(&command{options: permissive()}) == nil {
		return
	}
	w.applyRecordedRelease()
	_ = w.defrag(&command{options: permissive()}) // It is tried again in the next round.
}

// measure adds the size of each member that serves, for the commands that ask for it.
func (r *run) measure(seen *state.Etcd) {
	if seen == nil || r.reads != plan.HostsAndEtcd && r.recorded == nil {
		return
	}
	for _, m := range r.contacted {
		if r.connected[m] && r.inspect(m, component.Etcd).Healthy && !r.isReplaced(m) {
			seen.Find(m.data.Member).Space = state.Space{Size: m.data.size, InUse: r.etcd.inUse(), Quota: quota}
		}
	}
}

// defragment keeps the member from serving between its two halves.
func (w *world) defragment(m *machine) error {
	if !w.takesPart(m) {
		return errors.New("etcd does not answer")
	}
	if m.data.paused = !m.data.paused; m.data.paused {
		return errHalfway
	}
	m.data.size = w.etcd.inUse()
	return nil
}

// endPauses lets members finish the defragmentation that a run has left them in.
func (w *world) endPauses() {
	for _, m := range w.machines {
		if m.data != nil && m.data.paused {
			m.data.paused, m.data.size = false, w.etcd.inUse()
			w.settle()
			w.checkServing(licence{outage: true})
		}
	}
}

// clearAlarm does not last if some voter is still over its quota.
func (e *etcd) clearAlarm(a action.ClearNoSpace) error {
	if a.StillFull != nil {
		return a.StillFull
	}
	e.alarmed = slices.ContainsFunc(e.members, func(m *member) bool { return !m.learner && m.size >= quota })
	return nil
}
