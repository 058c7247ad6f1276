package sim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/restart"
	"github.com/slipway-k8s/slipway/internal/plan/op/rotate"
	"github.com/slipway-k8s/slipway/internal/plan/op/upkeep"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// command is what the operator typed. It is typed again whenever it is killed.
type command struct {
	goal    plan.Goal
	options catalog.Options
	// errand, restart, rotate and remove are nil for an apply.
	errand  *errand
	rotate  *rotate.Request
	restart *restart.Wish
	remove  *machine
	// restarting and leaving are the restart and the removal, as they were settled against the hosts.
	restarting *restart.Request
	leaving    *clusterfile.Node
	// planner outlives a kill, since it remembers nothing but renderings.
	planner *planner.Planner

	// killOdds of one kills it after every action, and zero after none. Each
	// point kills only once, so that a step of several actions can end.
	killOdds int
	killedAt map[string]bool
	// trouble lets hosts fail, and drains and gates too, while it runs.
	trouble bool
	// abandoned says that the operator does not type it again after a kill.
	abandoned bool

	// destroys says that it takes the cluster away, and source is the backup that it restores.
	destroys bool
	source   *backup
	// recorded is nil unless the command is serve, which has its nodes from the hosts' record and not from the file.
	recorded map[*machine]clusterfile.Node
	// home is nil unless the command is a host's own upkeep, which has its nodes from the record too.
	home *upkeep.Home
	// foundCrowded says that etcd was near its quota when that upkeep began its round.
	foundCrowded bool
	// spare is nil unless serve is replacing a node.
	spare *machine
}

// errand is a command other than an apply, a restart, a rotation or a removal.
type errand struct {
	// contacts says which machines of the file it logs in to. If it is nil, they are those of an apply.
	contacts func(*machine) bool
	// votingWorkers says that it then logs in to the file's workers that may still be in the control plane.
	votingWorkers bool
	// settle returns the operation, given the run's first observation.
	settle func(*run) planner.Operation
	// check holds a run that exits 0 to its word.
	check func(*run)
	// work, unless nil, takes the place of all that the loop does, and so of settle and check.
	work func(*run) error
}

func isControlPlane(m *machine) bool { return m.entry.controlPlane }

func (c *command) contacts(m *machine) bool {
	if c.recorded != nil {
		node, listed := c.recorded[m]
		return listed && (node.Role == clusterfile.ControlPlane || !node.InMaintenance())
	}
	if c.errand != nil && c.errand.contacts != nil {
		return m.entry.listed && c.errand.contacts(m)
	}
	return m.entry.listed && (m.entry.controlPlane || !m.entry.maintenance)
}

// leavesOut says that a machine is not in the command's file, or is in maintenance there.
func (c *command) leavesOut(m *machine) bool {
	if c.recorded != nil {
		node, listed := c.recorded[m]
		return !listed || node.InMaintenance()
	}
	return !m.entry.listed || m.entry.maintenance
}

func (c *command) isApply() bool { return c.errand == nil && c.restart == nil && c.remove == nil }

// permissive are the options of an operator who accepts whatever it takes.
func permissive() catalog.Options {
	return catalog.Options{Allow: plan.Allow{Outage: true, PruneData: true}, Drain: true}
}

var (
	errLeftOut      = errors.New("some hosts were left out")
	errOtherCluster = errors.New("not run: the file has none of the cluster's hosts, and so describes a new one")
)

// perform runs a command until it is not killed, and returns nil if it exits 0.
func (w *world) perform(c *command) error {
	c.killedAt = map[string]bool{}
	if c.recorded == nil {
		c.goal.Cluster, c.goal.Applied = w.load(c.options.Rejoin...)
		c.goal.Catalog, c.options.Allow.Downgrade = allBundles, true
	}
	if c.isApply() {
		c.goal.Addons = w.file.addonsToPlan()
	}
	for attempt := 0; w.broken == nil; attempt++ {
		// A prediction costs as much as the run. So half of the first runs go without one, and so without the
		// refusals that it would bring forward, and most of those that follow a kill do too.
		// Only a plan can approve what an add-on prunes.
		predict := attempt == 0 && w.oneIn(2) || w.oneIn(16)
		err := w.attempt(c, predict || w.file.prunesAddons(w.api))
		if !errors.Is(err, errKilled) || c.abandoned {
			w.tell("  exit: %v", err)
			return err
		}
		if w.file.pooled && c.recorded == nil { // The pools choose anew.
			c.goal.Cluster, c.goal.Applied = w.load(c.options.Rejoin...)
			c.planner = nil
		}
		// The next run may come before or after the restarts that go on by themselves.
		for _, m := range w.machines {
			for m.transaction != nil && m.transaction.started && !m.off && !w.oneIn(3) {
				w.moveRestart(m, false)
			}
		}
	}
	return w.broken
}

func (w *world) attempt(c *command, predict bool) error {
	r := &run{world: w, command: c, connected: map[*machine]bool{}, firstFaults: w.faults}
	w.run = r
	defer func() {
		w.run = nil
		w.endPauses()
	}()
	for _, m := range w.all(c.contacts) {
		r.connect(m)
	}
	if c.errand != nil && c.errand.work != nil {
		return c.errand.work(r)
	}
	if r.strayed() {
		return errOtherCluster
	}
	if err := r.aim(); err != nil {
		return err
	}
	// Without a prediction, only the gate keeps the run safe.
	approval, foreseeable := plan.ApproveAll(), false
	if predict {
		predicted, err := c.planner.Predict(r.state)
		if err != nil {
			w.breach(ErrConvergence, "in the prediction, %v", err)
		}
		if err := errors.Join(err, plan.Refused(predicted.Refusals)); err != nil {
			return errors.Join(err, plan.SkippedHosts(predicted.Notes)) // The operator reads the notes too.
		}
		approval, foreseeable = plan.Approve(predicted.Steps), r.allInSight() && !predicted.Open
	}
	result, err := r.finish(approval)
	switch undisturbed := w.faults == r.firstFaults && !r.stumbled; {
	case errors.Is(err, loop.ErrUnapproved) && foreseeable && undisturbed:
		w.breach(ErrApproval, "%v", err)
	case errors.Is(err, plan.ErrNoProgress) && undisturbed:
		w.breach(ErrConvergence, "%v", err)
	case errors.Is(err, plan.ErrRefused):
		err = errors.Join(err, plan.SkippedHosts(result.Decision.Notes))
	case err != nil:
	case plan.SkippedHosts(result.Decision.Notes) != nil:
		err = fmt.Errorf("%w: %w", errLeftOut, plan.SkippedHosts(result.Decision.Notes))
	case w.faults != r.knownFaults:
	case c.errand != nil:
		c.errand.check(r)
	default:
		r.checkDone()
	}
	return err
}

// strayed says that an apply sees all the hosts of its file that are in service, each of them
// blank, while the cluster is on others. Nothing could tell it from a first apply.
func (r *run) strayed() bool {
	marked := func(m *machine) bool { return m.disk.Identity != nil || m.disk.NewKeys != nil }
	return r.isApply() && slices.ContainsFunc(r.machines, marked) &&
		!slices.ContainsFunc(r.contacted, func(m *machine) bool {
			return r.connected[m] && marked(m) || !r.connected[m] && !m.entry.maintenance
		})
}

// aim observes, and settles the goal against what it finds.
func (r *run) aim() error {
	if r.observe(); r.errand != nil && r.errand.votingWorkers {
		for _, node := range snapshot.VotingWorkers(r.goal.Cluster, r.state) {
			r.connect(r.at(node.IP()))
		}
		r.observe()
	}
	var operation planner.Operation
	switch {
	case r.errand != nil:
		operation = r.errand.settle(r)
	case r.restart != nil:
		r.restarting = r.restart.Settle(r.goal.Cluster, r.state, strconv.Itoa(len(r.story)))
		operation = catalog.ForRestart(r.restarting, r.options.Allow)
	case r.rotate != nil:
		operation = catalog.ForRotation(r.rotate.Settle(r.goal, r.state), r.options)
	case r.remove != nil:
		node, _, err := snapshot.Lookup(r.goal.Cluster, r.state, r.remove.name)
		if err != nil {
			return err
		}
		r.leaving, operation = &node, catalog.ForRemoval([]clusterfile.Node{node}, r.options.Allow)
		r.connect(r.remove)
		r.observe()
	default:
		operation = catalog.ForApply(r.options)
	}
	if settlesAnew := r.errand != nil || r.restart != nil || r.rotate != nil; settlesAnew || r.planner == nil {
		r.planner = r.newPlanner(r.goal, operation)
	}
	if r.reads = operation.Reads; r.reads != plan.Everything {
		r.observe()
	}
	return nil
}

func (w *world) newPlanner(goal plan.Goal, operation planner.Operation) *planner.Planner {
	planner := planner.New(goal, operation)
	planner.RenderWith(w.renderings)
	return planner
}

// allInSight says that the prediction had all the facts. It has not while a
// runtime hides its pods, an etcd that is down hides that its API server is stuck, or a
// cluster that exists cannot be read.
func (r *run) allInSight() bool {
	hidden := slices.ContainsFunc(r.contacted, func(m *machine) bool {
		stuck := m.runs(component.APIServer) && m.processes[component.APIServer].wedged && !r.healthy(m, component.Etcd)
		return r.connected[m] && (stuck || !m.runs(component.Containerd) && slices.ContainsFunc(pods, m.runs))
	})
	return !hidden && (r.state.API.Get() != nil || len(r.api.objects) == 0)
}
