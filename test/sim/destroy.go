package sim

import (
	"errors"
	"slices"

	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/destroy"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// ErrDestroy is the promise of a destroy.
var ErrDestroy = errors.New("what a destroy leaves is never taken for a cluster to repair")

// destroyStory takes the cluster away. The story's last apply then makes a new one on the same hosts.
func (w *world) destroyStory() {
	w.maybeChapter(3)
	w.maybeFault(3)
	c := w.newCommand()
	if c.abandoned = w.oneIn(2); c.abandoned {
		c.killOdds = len(w.machines)
	}
	w.onlyOutages = true
	if w.destroy(c) != nil {
		w.tell("> apply")
		_ = w.perform(&command{options: permissive()}) // It is refused if it sees that the destroy has begun.
	}
	w.heal()
	w.correctFile()
	if err := w.destroy(&command{}); err != nil || w.keysMade > 0 {
		w.breach(ErrConvergence, "the destroy does not end: %v", err)
	}
}

func (w *world) destroy(c *command) error {
	w.tell("> destroy")
	c.destroys, c.errand = true, &errand{
		contacts: func(*machine) bool { return true },
		settle:   func(r *run) planner.Operation { return catalog.ForDestroy(destroy.Settle(r.goal.Cluster, r.state)) },
		check: func(r *run) {
			for _, m := range r.contacted {
				if m.removal == notRemoved && (m.disk.Identity != nil || len(m.processes)+len(m.files) > 0) {
					w.breach(ErrTruth, "%s is not clean", m)
				}
			}
		},
	}
	return w.perform(c)
}

func (r *run) clean(m *machine) {
	if !r.destroys {
		r.checkTarget(m.name, "it is cleaned")
		r.checkDataMayGo(m)
		m.wipe()
		return
	}
	for _, other := range r.contacted {
		if id := other.disk.Identity; id != nil && !id.Destroying && r.connected[other] && r.faults == r.firstFaults {
			r.breach(ErrDestroy, "%s is cleaned before %s is marked", m, other)
		}
	}
	m.wipe()
	if !slices.ContainsFunc(r.machines, func(m *machine) bool { return m.disk.Identity != nil || m.disk.NewKeys != nil }) {
		r.forgetCluster()
	}
}

// forgetCluster lets the next apply make new keys and a new etcd.
func (w *world) forgetCluster() {
	w.etcd, w.api, w.keysMade = nil, newAPI(), 0
	for _, m := range w.machines {
		m.removal = notRemoved
	}
}

// checkNotDestroyed is told of each step.
func (r *run) checkNotDestroyed(step plan.Step) {
	for _, m := range r.contacted {
		if id := m.disk.Identity; !r.destroys && r.connected[m] && id != nil && id.Destroying {
			r.breach(ErrDestroy, "%v begins, and %s is marked", step, m)
		}
	}
}
