package sim

import (
	"errors"
	"maps"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
)

// ErrUnattended is the promise of serve.
var ErrUnattended = errors.New("with nobody at hand, nothing is installed or uploaded, and members, versions and keys stay")

// serveStory leaves the cluster to serve, either in good order or as some command has left it.
func (w *world) serveStory() {
	if w.oneIn(2) {
		w.leaveAlone()
		return
	}
	w.file.autoRepair, w.file.powerCommand = true, w.oneIn(2)
	for range pick(w, 1, 1, 2) {
		w.edit()
	}
	if w.upgrades {
		w.file.release = w.rand.IntN(len(releases))
	}
	c := w.newCommand()
	c.killOdds, c.abandoned = pick(w, 0, 10, 40), true
	w.tell("> apply %s, and not again after a kill", releases[w.file.release])
	_ = w.perform(c) // Whatever it leaves is what serve finds.
	w.noteRemovals()
	w.maybeChapter(3)
	for range w.rand.IntN(3) {
		w.fault()
	}
	if w.oneIn(6) {
		w.age()
	}
	w.serve(w.newCommand(), 5)
}

// leaveAlone has only faults that serve must repair by itself.
func (w *world) leaveAlone() {
	calm := w.calm()
	for range 1 + w.rand.IntN(2) {
		w.strike(pick(w, w.stopUnit, w.wedge, w.handEdit, w.powerCycle), pick(w, w.machines...))
	}
	if w.oneIn(2) {
		w.tell("! 300 days pass")
		w.now = w.now.Add(300 * 24 * time.Hour)
	}
	c := w.newCommand()
	c.trouble, c.options.Allow.Outage = false, true
	w.serve(c, 3)
	w.rotateKubeletCertificates()
	w.tell("! 100 days pass")
	w.now = w.now.Add(100 * 24 * time.Hour)
	w.settle()
	for _, m := range w.machines {
		if complaint := w.complaint(m); calm && complaint != "" {
			w.breach(ErrConvergence, "serve has left %s so: %s", m, complaint)
		}
	}
	w.checkServing(licence{outage: true})
}

// rotateKubeletCertificates is each kubelet that reaches the API renewing its own client certificate.
func (w *world) rotateKubeletCertificates() {
	for _, m := range w.all(w.isUp) {
		c := m.disk.Credentials[layout.KubeletClientPEM]
		c.NotBefore, c.NotAfter = w.now, w.now.Add(c.NotAfter.Sub(c.NotBefore))
		m.disk.Credentials[c.Path], m.processes[component.Kubelet].expires = c, c.NotAfter
	}
}

// serve is some rounds of the daemon. It follows the newest spec that it can read, and never the file.
func (w *world) serve(c *command, rounds int) {
	var newest *state.Applied
	for _, m := range w.machines {
		if a := m.disk.Applied; a != nil && m.reachable() && !m.lostInventory && (newest == nil || a.Serial > newest.Serial) {
			newest = a
		}
	}
	if newest == nil {
		return
	}
	w.tell("> serve, outage allowed: %v", c.options.Allow.Outage)
	c.goal = plan.Goal{Cluster: resolve(must(clusterfile.ParseRecord(newest.Spec))), Applied: *newest}
	c.recorded = map[*machine]clusterfile.Node{}
	for _, node := range c.goal.Cluster.Nodes {
		c.recorded[w.at(node.IP())] = node
	}
	c.errand = &errand{work: func(r *run) error {
		for ; rounds > 0; rounds-- {
			for _, duty := range []func() error{r.repairDuty, r.queueDuty} {
				if r.redial(); !r.followsRecord() {
					return errors.New("the applied spec has just changed, or cannot be read")
				}
				if err := duty(); r.over() {
					return errKilled
				} else if err != nil {
					r.tell("  serve reports: %v", err)
				}
			}
			r.passTime(false)
		}
		return nil
	}}
	_ = w.perform(c) // A daemon has no result.
}

// followsRecord observes, and says that the spec which serve follows is still the newest.
func (r *run) followsRecord() bool {
	r.observe()
	applied, _ := r.state.Records(clusterName)
	if applied == nil || applied.Digest != r.goal.Applied.Digest {
		return false
	}
	r.goal.Applied = *applied // The daemon logs in anew when only the serial has changed, and finds the same nodes.
	return true
}

func (r *run) repairDuty() error {
	r.planner, r.poisoned, r.canaryDone = r.newPlanner(r.goal, catalog.ForServe(r.options.Allow)), nil, false
	predicted, err := r.planner.Predict(r.state)
	if err != nil {
		r.breach(ErrConvergence, "in the prediction, %v", err)
	}
	if len(predicted.Steps) == 0 {
		return plan.Refused(predicted.Refusals)
	}
	_, err = r.finish(plan.ApproveAll())
	return err
}

func (r *run) queueDuty() error {
	worker := reboot.NewUnattendedWorker(r.goal, r.options.Allow)
	worker.RenderWith(r.renderings)
	if worker.Turn(r.state).Idle() {
		return nil
	}
	_, _, err := r.takeTurn(worker, r.state)
	return err
}

// checkUnattended is told of each step that serve starts.
func (r *run) checkUnattended(t *task) {
	m := t.host
	if m != nil && m.disk.Identity == nil && !t.step.OfQueue() && t.licence.faults == r.faults {
		r.breach(ErrUnattended, "%v acts on a blank host", t.step)
	}
	for _, act := range t.step.Actions {
		switch act.(type) {
		case action.PutBinary, action.PutImage, action.MakeKeys, action.AdvanceKeys, action.Claim, action.Clean, action.Demote, action.DeleteNode,
			action.AddLearner, action.Promote, action.MoveMember, action.RemoveMember, action.ResetEtcd, action.ApplyAddon:
			r.breach(ErrUnattended, "%v does %T", t.step, act)
		}
	}
	if len(t.step.Files()) == 0 {
		return
	}
	next := &machine{files: maps.Clone(m.files)}
	for _, ref := range t.step.Files() {
		next.files[ref.Path] = r.content(ref)
	}
	for _, name := range tunable {
		was, _ := m.installed(name)
		if p := m.processes[name]; was == "" && p != nil {
			was = p.version
		}
		if version, _ := next.installed(name); was != "" && version != "" && version != was {
			r.breach(ErrUnattended, "%v takes %s from %s to %s", t.step, name, was, version)
		}
	}
}
