package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

const (
	drainSpell = 15 * time.Second
	// commandTimeout bounds a command of the operator's, and checkInterval spaces the runs of a health check.
	commandTimeout = 5 * time.Minute
	checkInterval  = 10 * time.Second
)

// repairStep is what is done to an entry's node now.
func (v *Snapshot) repairStep(e *state.QueueEntry) spec.RepairStep { return StepOf(v.goal.Cluster, *e) }

// StepOf returns the file's step that an entry of the queue is at.
func StepOf(c *spec.Cluster, e state.QueueEntry) spec.RepairStep {
	if e.Kind == state.Reboot {
		return c.Reboot.Step()
	}
	steps := c.RepairSteps()
	return steps[min(e.Step, len(steps)-1)]
}

// advance takes an entry that has begun one stage further.
func (t *Turn) advance(e *state.QueueEntry) {
	h := t.hostOf(state.Member{Name: e.Node})
	if h == nil || !t.wasLookedAt(h) {
		return
	}
	reboots := t.repairStep(e).Action == spec.ActionReboot
	if e.Stage == state.Acting && reboots && (h.facts != nil && h.facts.BootID != e.BootID || h.facts == nil && len(t.goal.Cluster.Reboot.Command) == 0) {
		t.moveTo(e, state.Watching)
	}
	switch node := t.node(h); {
	case e.Stage == state.Watching || e.Stage == state.GivenUp:
		t.watch(e, h)
	case h.facts != nil && h.facts.Swapping != nil:
		e.Problem = "a restart is at work on it"
	case e.Stage == state.Draining && missedTheAPI(t.View):
		e.Problem = "the API cannot be read"
	case e.Stage == state.Draining && t.obstacle(e, h) != "":
		t.retreat(*e)
		t.putBack(e, t.obstacle(e, h))
	case e.Stage == state.Draining && reboots && node.Ready && !node.Drained:
		t.drain(e, h)
	case e.Stage == state.Draining && e.Kind == state.Reboot && t.hasPending(h):
		t.applyPending(h)
	default:
		t.act(e, h)
	}
}

// retreat undoes what an entry has done to a node that has not rebooted.
func (t *Turn) retreat(e state.QueueEntry) {
	step := Step{Node: e.Node, Kind: Kind(e.Kind), Reason: "put it back to work", Impact: None}
	if h := t.hostOf(state.Member{Name: e.Node}); h != nil && h.facts != nil && h.facts.BootID == e.BootID && !h.facts.Processes[component.Kubelet].Running {
		step.Host, step.Actions = h.IP(), []Action{Launch{component.Kubelet}}
	}
	if api := t.Observed.API.Get(); api != nil && api.Nodes[e.Node].CordonedBySlipway || api == nil && step.Actions != nil {
		step.Actions = append(step.Actions, Uncordon{e.Node})
	} else if api == nil && e.Stage != state.Queued {
		t.Failure = fmt.Errorf("the API cannot be read, so %s may still be cordoned: slipway apply lifts that", e.Node)
	}
	if step.Actions != nil {
		t.Steps, t.after = append(t.Steps, step), append(t.after, func(err error) { t.Failure = errors.Join(t.Failure, err) })
	}
}

func queueStep(h *Host, e *state.QueueEntry, reason string, actions ...Action) Step {
	return h.step(Kind(e.Kind), reason, actions...)
}

func (t *Turn) drain(e *state.QueueEntry, h *Host) {
	left, protect := e.Since.Add(t.goal.Cluster.Rollout.Drain()).Sub(t.Now), t.goal.Cluster.Reboot.ProtectJobs
	last, prunes := left <= drainSpell, e.Prunes
	if t.policy.Unattended {
		prunes = nil
	}
	evict := Evict{Node: h.Name, ProtectJobs: protect, Prunes: prunes, Spell: drainSpell, Last: last}
	step := queueStep(h, e, "drain"+pruneClause(prunes), evict)
	if !t.node(h).CordonedBySlipway {
		step.Actions = slices.Insert(step.Actions, 0, Action(CheckPods{h.Name, protect, prunes}))
	}
	step.Impact, step.Undo = Drain, []Action{Uncordon{h.Name}}
	t.take(step, func(e *state.QueueEntry, err error) {
		if err == nil {
			return
		}
		t.putBack(e, err.Error())
		if last {
			e.DrainTimedOut, e.NotBefore = t.Now, t.Now.Add(longestRest)
		}
	})
}

// hasPending says that the kubelet of a drained node has settings to take, from a file that was applied whole.
func (t *Turn) hasPending(h *Host) bool {
	if h.facts == nil || !t.node(h).Drained || t.applied.Digest != t.goal.Applied.Digest || t.withheld() != "" {
		return false
	}
	c := t.changeOf(h, component.Kubelet)
	return c.healthy() && c.launches() && !c.changesMinor() && component.NeedsDrain(c.process.Pinned, c.Runner.Pinned)
}

func (t *Turn) applyPending(h *Host) {
	step := t.swapStep(h, []*Change{t.changeOf(h, component.Kubelet)})
	step.Actions = slices.DeleteFunc(step.Actions, func(a Action) bool { _, lifts := a.(Uncordon); return lifts })
	t.take(step, func(e *state.QueueEntry, err error) {
		if err != nil {
			t.giveUp(e, err.Error())
		}
	})
}

// act sends the remedy. That may be done twice, if a run was killed before it could record the first time.
func (t *Turn) act(e *state.QueueEntry, h *Host) {
	remedy, command := t.repairStep(e), t.goal.Cluster.Reboot.Command
	impact, refusal := t.judgeRemedy(e, h)
	if refusal != nil {
		if e.Problem = state.Clip(refusal.Reason); t.Now.Sub(e.Since) > commandTimeout { // by then it has gone down, if it was told to
			t.retreat(*e)
			t.putBack(e, refusal.Reason)
		}
		return
	}
	step := queueStep(h, e, remedy.Name)
	switch {
	case remedy.Action == "":
		step.Actions = []Action{RunCommand{remedy.Command, *h.Node, commandTimeout}}
	case h.facts == nil && (remedy.Action == spec.ActionRestartKubelet || len(command) == 0):
		t.escalate(e, "it cannot be reached: "+h.cause.Error())
		return
	case remedy.Action == spec.ActionRestartKubelet:
		step.Actions = []Action{Launch{component.Kubelet}}
	default:
		if e.Stage != state.Acting {
			if e.BootID = t.node(h).BootID; h.facts != nil {
				e.BootID, e.Reached = h.facts.BootID, h.facts.DataPath.Working()
			}
		}
		if step.Actions = t.goDown(h); step.Actions != nil {
			step.Undo = []Action{Launch{component.Kubelet}}
		}
		if len(command) > 0 {
			step.Actions = append(step.Actions, RunCommand{command, *h.Node, commandTimeout})
		} else {
			step.Actions = append(step.Actions, Reboot{e.BootID})
		}
	}
	if step.Impact = impact; e.Stage != state.Acting {
		t.moveTo(e, state.Acting)
	}
	t.take(step, func(e *state.QueueEntry, err error) {
		if err != nil {
			t.escalate(e, err.Error())
		} else {
			t.moveTo(e, state.Watching)
		}
	})
}

// goDown passes on what a control-plane host leads and serves.
func (t *Turn) goDown(h *Host) []Action {
	if !h.serves(component.Etcd) && !h.serves(component.APIServer) {
		return nil
	}
	var actions []Action
	if h.serves(component.Etcd) {
		actions = t.handOver(h)
	}
	actions = append(actions, Quiesce{allPods})
	rest := t.servingWithout(h)
	for _, name := range []string{component.ControllerManager, component.Scheduler} {
		if holder := t.leaseHeld(h, name); holder != "" && rest.servers > 0 && rest.members >= t.Majority && !t.outOfSpace() {
			actions = append(actions, ReleaseLease{name, holder})
		}
	}
	return actions
}

// escalate goes on to a repair's next step, if there is one.
func (t *Turn) escalate(e *state.QueueEntry, why string) {
	if e.Kind == state.Reboot || e.Step+1 >= len(t.goal.Cluster.RepairSteps()) {
		t.giveUp(e, why)
		return
	}
	why = t.repairStep(e).Name + " has not helped: " + why
	t.moveTo(e, state.Draining)
	e.Step, e.BootID, e.Problem = e.Step+1, "", state.Clip(why)
}

// watch ends an entry whose node is healthy, also one that was given up.
func (t *Turn) watch(e *state.QueueEntry, h *Host) {
	remedy := t.repairStep(e)
	unwell := func(e *state.QueueEntry, why string) {
		switch {
		case e.Stage == state.GivenUp:
		case t.Now.Sub(e.Since) < remedy.Watch.Duration:
			e.Problem = state.Clip(why)
		default:
			t.escalate(e, fmt.Sprintf("not healthy after %s: %s", remedy.Watch.Duration, why))
		}
	}
	unmoved := h.facts != nil && (h.facts.BootID == e.BootID || e.Kind == state.Reboot && e.BootID == "")
	if unmoved && (e.Stage == state.Watching || e.Kind == state.Reboot) {
		watched := e.Stage == state.Watching
		if unwell(e, "it has not rebooted"); watched && e.Stage != state.Watching && t.votes(h) {
			t.take(queueStep(h, e, "start the kubelet again", Launch{component.Kubelet}), func(*state.QueueEntry, error) {})
		}
		return
	}
	if why := cmp.Or(unhealthyBecause(t.View, h), dataPathOf(t.View, h).Regression(e.Reached)); why != "" {
		unwell(e, why)
		return
	}
	if t.Now.Before(e.NotBefore) {
		return
	}
	step := queueStep(h, e, "healthy: uncordon", Uncordon{h.Name})
	if remedy.HealthCheck != nil {
		step = queueStep(h, e, "run the health check, and uncordon", RunCommand{remedy.HealthCheck, *h.Node, commandTimeout}, Uncordon{h.Name})
	}
	t.take(step, func(e *state.QueueEntry, err error) {
		if err != nil {
			if e.NotBefore = t.Now.Add(checkInterval); e.Stage == state.GivenUp {
				e.NotBefore = t.Now.Add(longestRest)
			}
			unwell(e, err.Error())
			return
		}
		t.Next.Proven = t.Next.Proven || e.Kind == state.Reboot && !t.votes(h)
		t.moveTo(e, state.Queued)
		t.record(*e, "")
		t.drop(e.Node)
	})
}

// unhealthyBecause says what is wrong with a node, or "".
func unhealthyBecause(v *View, h *Host) string {
	if h.facts == nil {
		return "it cannot be reached: " + h.cause.Error()
	} else if !v.isCurrent(h) {
		return "its host is not set up: slipway apply does that"
	}
	for _, name := range slices.Sorted(maps.Keys(h.facts.Processes)) {
		if p := h.facts.Processes[name]; !p.Healthy {
			return name + ": " + cmp.Or(p.Problem, "not running")
		}
	}
	api := v.Observed.API.Get()
	if api == nil {
		return "the API cannot be read: " + v.Observed.API.Cause().Error()
	}
	if missing, _ := (Ready{Nodes: []string{h.Name}, Bare: v.goal.Cluster.Network.CNI == spec.None && !slices.ContainsFunc(v.hosts, func(h *Host) bool { return v.node(h).Ready })}).Lacks(api); missing != "" {
		return missing
	}
	if v.node(h).BootID != h.facts.BootID {
		return "its Node has yet to report the new boot"
	}
	for _, pod := range api.Pods {
		if pod.Node == h.Name && pod.App == component.KubeProxy && !pod.Ready {
			return "pod " + pod.Name + ": " + pod.Problem
		}
	}
	return ""
}
