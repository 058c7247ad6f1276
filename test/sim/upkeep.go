package sim

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/upkeep"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// ErrUpkeep is the promise of the hosts' own upkeep.
var ErrUpkeep = errors.New("left alone it stays up, and the upkeep only renews, snapshots, defragments and reports")

const (
	day = 24 * time.Hour
	// season is shorter than the time from when a certificate is due until it expires.
	season           = 140 * day
	loopbackLifetime = 3 * 365 * day
	keptSnapshots    = 5
)

// upkeepStory leaves the cluster to its hosts, either in good order or as some command has left it.
func (w *world) upkeepStory() {
	switch w.rand.IntN(5) {
	case 0:
		w.yearsInGoodOrder()
	case 1:
		w.offPastExpiry()
	case 2:
		w.faultsAreReported()
	default:
		w.yearsAfterAKill()
	}
	w.maybeChapter(2)
}

func (w *world) yearsInGoodOrder() {
	calm := w.calm()
	w.strike(pick(w, w.fragment, w.crowd), nil)
	mustShrink := w.etcd.isCrowded() || len(w.all(isControlPlane)) >= 3
	w.passSeasons(pick(w, 3, 3, 3, 9), false)
	if !calm {
		return
	}
	w.expectCalm("after years")
	for _, m := range w.all(isControlPlane) {
		if n := len(m.disk.Scheduled); n == 0 || n > keptSnapshots || !m.disk.Scheduled[n-1].Taken.Equal(w.now) {
			w.breach(ErrUpkeep, "%s has the snapshots %v", m, m.disk.Scheduled)
		}
		if mustShrink && m.data.size > w.etcd.inUse() {
			w.breach(ErrUpkeep, "the database of %s has %d MiB", m, m.data.size>>20)
		}
	}
	last := &command{}
	last.goal.Cluster, last.goal.Applied = w.load()
	w.checkNothingToPlan(last)
}

// offPastExpiry switches all hosts off until every certificate has expired. One may have been removed while it was off.
func (w *world) offPastExpiry() {
	calm, removed := w.calm(), pick(w, w.machines...)
	w.strike(w.powerCut, removed)
	if w.oneIn(2) || w.takeOut(&command{}, removed) != nil {
		removed, calm = nil, calm && removed.removal == notRemoved
	}
	for _, m := range w.machines {
		w.strike(w.powerCut, m)
	}
	w.tell("! 400 days pass")
	w.now = w.now.Add(400 * day)
	w.heal()
	w.keepUp(4, false)
	for _, m := range w.machines {
		switch complaint := w.complaint(m); {
		case m == removed && (w.api.nodes[m.name] != nil || w.expired(m) == ""):
			w.breach(ErrUpkeep, "%s was removed, and has come back", m)
		case m != removed && calm && complaint+w.expired(m) != "":
			w.breach(ErrUpkeep, "%s has not come back: %s%s", m, complaint, w.expired(m))
		}
	}
	if removed != nil {
		removed.removal = removalBegun // Its host is yet to be cleaned.
	}
}

func (w *world) faultsAreReported() {
	calm, m := w.calm(), w.any(func(m *machine) bool { return !m.entry.controlPlane })
	if m == nil || !calm {
		return
	}
	w.tell("! the listener on %s is stopped", m)
	w.strike(func(m *machine) { m.stop(component.Listener) }, m)
	w.keepUp(2, false)
	if _, raised := w.api.nodes[m.name].Alerts[state.ListenerUnreachable]; !raised {
		w.breach(ErrUpkeep, "nothing says that %s is out of reach", m)
	}
	w.file.noUpkeep = w.oneIn(2)
	w.tell("> apply, without upkeep: %v", w.file.noUpkeep)
	err := w.perform(&command{})
	w.keepUp(2, false)
	if alerts := w.api.nodes[m.name].Alerts; err != nil || len(alerts) > 0 {
		w.breach(ErrUpkeep, "the apply has ended with %v, and %s has the alerts %v", err, m, alerts)
	}
}

// yearsAfterAKill leaves an apply, an upgrade or a rotation unfinished. The hosts that were sound must not expire.
func (w *world) yearsAfterAKill() {
	c := w.newCommand()
	c.killOdds, c.abandoned, c.trouble = pick(w, 5, 20, 60), true, false
	switch {
	case w.rotates:
		c.rotate = w.someRotation()
	case w.upgrades:
		w.file.release = w.rand.IntN(len(releases))
	default:
		w.edit()
		w.edit()
	}
	w.tell("> apply %s, rotate %+v, and not again after a kill", releases[w.file.release], c.rotate)
	_ = w.perform(c) // Whatever it leaves is what the upkeep finds.
	w.noteRemovals()
	w.keepUp(1, false)
	trouble, sound := w.oneIn(2), w.all(func(m *machine) bool { return w.complaint(m) == "" && w.upkeepLacks(m) == "" })
	if trouble {
		w.fault()
	}
	undisturbed := !trouble && len(sound) == len(w.machines)
	w.passSeasons(3, trouble)
	for _, m := range sound {
		if expired := w.expired(m); undisturbed && expired != "" {
			w.breach(ErrUpkeep, "on %s %s", m, expired)
		}
	}
}

// passSeasons lets time pass, with rounds of the upkeep. Without trouble, nothing may stop serving meanwhile.
func (w *world) passSeasons(count int, trouble bool) {
	for range count {
		w.rotateKubeletCertificates()
		w.tell("! a season passes")
		w.now = w.now.Add(season)
		w.endOldConnections()
		w.settle()
		w.checkServing(licence{outage: true})
		w.keepUp(2, trouble)
	}
}

// endOldConnections leaves each process only the newest of the certificates that were renewed under it.
func (w *world) endOldConnections() {
	for _, m := range w.machines {
		for _, p := range m.processes {
			all := p.leaves
			p.leaves = nil
			for i, leaf := range all {
				if !slices.ContainsFunc(all[i+1:], func(later state.Credential) bool { return later.Path == leaf.Path }) {
					p.leaves = append(p.leaves, leaf)
				}
			}
		}
	}
}

func (w *world) expectCalm(when string) {
	for _, m := range w.machines {
		if complaint := w.complaint(m) + w.expired(m); complaint != "" {
			w.breach(ErrUpkeep, "%s, %s is so: %s", when, m, complaint)
		}
	}
}

// expired names a certificate that has run out on a machine's disk, or under its kubelet.
func (w *world) expired(m *machine) string {
	for _, path := range slices.Sorted(maps.Keys(m.disk.Credentials)) {
		if w.now.After(m.disk.Credentials[path].NotAfter) {
			return path + " has expired"
		}
	}
	if m.runs(component.Kubelet) && w.now.After(m.processes[component.Kubelet].expires) {
		return "the kubelet runs with an expired certificate"
	}
	return ""
}

// upkeepLacks says how a machine's listener and upkeep differ from the file, or "".
func (w *world) upkeepLacks(m *machine) string {
	wanted := !w.file.noUpkeep
	if m.runs(component.Listener) != wanted || m.runs(component.Upkeep) != (wanted && m.entry.controlPlane) {
		return "its listener or its upkeep is not as the file has it"
	}
	return ""
}

// keepUp has rounds of the hosts' upkeep, until one has no chore. The hosts take their turns in any order, and one that
// stands down leaves the round to the next. With trouble, hosts fail and an upkeep is killed.
func (w *world) keepUp(rounds int, trouble bool) {
	for busy := true; busy && rounds > 0; rounds-- {
		for _, i := range w.rand.Perm(len(w.machines)) {
			c := &command{trouble: trouble, abandoned: true}
			if trouble {
				c.killOdds = pick(w, 0, 0, 10)
			}
			var acted bool
			if acted, busy = w.roundOn(w.machines[i], c); acted {
				break
			}
		}
	}
}

// roundOn is one round of one host. It says whether the host may act, and whether it has found chores.
func (w *world) roundOn(self *machine, c *command) (acted, busy bool) {
	disk := self.disk
	if !self.runs(component.Upkeep) || !self.runs(component.Listener) || self.lostInventory || disk.Identity == nil || disk.Applied == nil || disk.Membership == nil {
		return false, true
	}
	c.home = &upkeep.Home{Identity: *disk.Identity, Membership: *disk.Membership}
	c.goal = plan.Goal{Cluster: c.home.Members(must(clusterfile.ParseKnown(disk.Applied.Spec))), Applied: *disk.Applied}
	c.recorded, c.foundCrowded = map[*machine]clusterfile.Node{}, w.etcd != nil && w.etcd.isCrowded()
	for _, node := range c.goal.Cluster.Nodes {
		c.recorded[w.at(node.IP())] = node
	}
	w.tell("> the upkeep on %s", self)
	c.errand = &errand{work: func(r *run) error {
		r.observe()
		survey := r.newPlanner(r.goal, catalog.ForUpkeep(r.goal.Cluster, r.home.Self(r.goal.Cluster)))
		if err := plan.Refused(survey.Next(r.state, plan.Run{}).Refusals); err != nil || !r.goal.Cluster.Upkeep.Runs() {
			return err
		}
		view := survey.NewView(r.state, plan.Run{})
		chores := catalog.Chores(view)
		if acted, busy = true, len(chores) > 0; !busy {
			return r.carryOut(catalog.ForAlerts(r.goal.Cluster, r.home.Self(r.goal.Cluster), upkeep.Find(view, nil)))
		}
		for _, chore := range chores {
			if err := r.carryOut(catalog.ForChore(r.goal.Cluster, r.home.Self(r.goal.Cluster), chore)); r.over() {
				return errKilled
			} else if errors.Is(err, plan.ErrNoProgress) && r.faults == r.firstFaults {
				r.breach(ErrConvergence, "%v", err)
			} else if err != nil {
				r.tell("  the %s of %s fails: %v", chore.Duty, chore.Node, err)
			}
		}
		return nil
	}}
	_ = w.perform(c) // A daemon has no result.
	return acted, busy || !acted
}

func (r *run) carryOut(operation planner.Operation) error {
	r.planner, r.reads, r.canaryDone = r.newPlanner(r.goal, operation), operation.Reads, false
	r.observe()
	_, err := r.finish(plan.ApproveAll())
	return err
}

// canLogIn says that a machine answers the run. The upkeep needs its listener, with a certificate that it trusts.
func (r *run) canLogIn(m *machine) bool {
	switch {
	case r.home == nil:
		return m.reachable()
	case m.name == r.home.Identity.Node:
		return m.runs(component.Listener)
	}
	trusted := has(r.home.Identity.Digests[layout.CACert], m.disk.Credentials[layout.KubeletCert].Issuer)
	admitted := has(m.disk.Keys[layout.CACert], r.home.Identity.Digests[state.ClusterCA.KeyPath()])
	return m.reachable() && m.runs(component.Listener) && trusted && admitted
}

// believed are a machine's facts, as far as the run trusts them.
func (r *run) believed(m *machine) (*state.Host, error) {
	if r.home != nil {
		return r.home.Vet(m.name, r.facts(m))
	}
	return r.facts(m), nil
}

// checkUpkeep is told of each step that the upkeep starts.
func (r *run) checkUpkeep(t *task) {
	if t.host != nil && t.host.removal == removalDone {
		r.breach(ErrUpkeep, "%v acts on a node that was removed", t.step)
	}
	for _, act := range t.step.Actions {
		switch a := act.(type) {
		case action.Issue:
			r.checkNames(t, a.Certificates)
		case action.Restart:
			if len(a.Files) > 0 || slices.ContainsFunc(a.Targets, func(target agentapi.RestartTarget) bool { return !target.AsIs }) {
				r.breach(ErrUpkeep, "%v changes a process", t.step)
			}
			r.checkNames(t, a.Certificates)
		case action.TakeSnapshot, action.Prune, action.Compact, action.Defragment, action.ClearNoSpace,
			action.ReleaseLease, action.AwaitLeader, action.Alert:
		default:
			r.breach(ErrUpkeep, "%v does %T", t.step, act)
		}
	}
}

// avertsWorse says that a step of the upkeep cannot do without an outage, and that a lasting one would follow without it.
func (r *run) avertsWorse(t *task) bool {
	if r.goal.Cluster.IsHighlyAvailable() {
		return false
	}
	if plan.Has[action.Defragment](t.step) {
		return r.foundCrowded || r.etcd.isCrowded()
	}
	return t.step.Disruption.Stops[component.APIServer] && r.now.Sub(t.host.processes[component.APIServer].began) > loopbackLifetime/2
}

func (r *run) checkNames(t *task, certs []state.Certificate) {
	for _, cert := range certs {
		if !t.host.disk.Identity.ControlPlane && cert.CommonName != pki.NodeUser(t.host.name) {
			r.breach(ErrUpkeep, "the worker %s gets a certificate for %s", t.host, cert.CommonName)
		}
	}
}

func (a *api) alert(set action.Alert) {
	if node := a.nodes[set.Node]; node != nil {
		alerts := map[state.AlertKind]state.Alert{}
		maps.Copy(alerts, node.Alerts)
		if delete(alerts, set.Kind); set.Alert != nil {
			alerts[set.Kind] = *set.Alert
		}
		node.Alerts = alerts
	}
}
