package reboot

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/kubeletconf"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/operations"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

const (
	// drainTimeout bounds the part of a drain that one turn makes.
	drainTimeout = 15 * time.Second
	// commandTimeout bounds a command of the operator's, and checkInterval spaces the runs of a health check.
	commandTimeout = 5 * time.Minute
	checkInterval  = 10 * time.Second
)

// notInFile is the problem of an entry whose node is still a member of the cluster.
const notInFile = "the cluster file does not list it"

// advance takes an entry that has begun one stage further.
func (t *Turn) advance(e *state.QueueEntry) {
	h := t.HostNamed(e.Node)
	if h == nil && e.UnderWay() {
		t.giveUp(e, notInFile)
	}
	if h == nil || !t.WasLookedAt(h) {
		return
	}
	if why := t.mistaken(h); why != "" && e.Stage == state.Acting {
		t.giveUp(e, why) // The remedy would otherwise be sent again, to that host.
		return
	}
	reboots := t.remedy(e).Action == operations.ActionReboot
	hasRebooted := h.Facts != nil && h.Facts.BootID != e.BootID
	wentDown := h.Facts == nil && len(t.Goal.Cluster.Reboot.Command) == 0
	if e.Stage == state.Acting && reboots && (hasRebooted || wentDown) {
		t.moveTo(e, state.Watching)
	}
	switch node := t.Node(h); {
	case e.Stage == state.Watching || e.Stage == state.GivenUp:
		t.watch(e, h)
	case h.Facts != nil && h.Facts.Restarting != nil:
		// The run that began it may have been killed before it could set it going.
		e.Problem = "a restart is at work on it"
		t.take(h.AwaitRestart(), func(*state.QueueEntry, error) {})
	case e.Stage == state.Draining && missedTheAPI(t.View):
		e.Problem = "the API cannot be read"
	case e.Stage == state.Draining && t.obstacle(e, h) != "":
		t.retreat(*e)
		t.putBack(e, t.obstacle(e, h))
	case e.Stage == state.Draining && reboots && node.Ready && !node.Vacant():
		t.drain(e, h)
	case e.Stage == state.Draining && e.Kind == state.Reboot && t.hasPending(h):
		t.applyPending(h)
	default:
		t.act(e, h)
	}
}

// retreat undoes what an entry has done to a node that has not rebooted.
func (t *Turn) retreat(e state.QueueEntry) {
	step := plan.Step{Node: e.Node, Kind: plan.Kind(e.Kind), Reason: "put it back to work", Impact: plan.None}
	failed := func(err error) { t.Failure = errors.Join(t.Failure, err) }
	h := t.HostNamed(e.Node)
	if h != nil && h.Facts != nil && h.Facts.Restarting != nil && t.Node(h).CordonedBySlipway {
		// The restart may be the one that the node was drained for.
		failed(fmt.Errorf("a restart is at work on %s, so it stays cordoned: slipway apply lifts that", e.Node))
		return
	}
	sameBoot := h != nil && h.Facts != nil && h.Facts.BootID == e.BootID
	if sameBoot && !h.Facts.Processes[component.Kubelet].Running {
		step.Host, step.Actions = h.IP(), []action.Action{action.Launch{Process: component.Kubelet}}
	}
	if api := t.Observed.API.Get(); api != nil && api.Nodes[e.Node].CordonedBySlipway || api == nil && step.Actions != nil {
		step.Actions = append(step.Actions, action.Uncordon{Node: e.Node})
	} else if api == nil && e.Stage != state.Queued {
		failed(fmt.Errorf("the API cannot be read, so %s may still be cordoned: slipway apply lifts that", e.Node))
	}
	if step.Actions != nil {
		t.Steps, t.after = append(t.Steps, step), append(t.after, failed)
	}
}

func queueStep(h *snapshot.Host, e *state.QueueEntry, reason string, actions ...action.Action) plan.Step {
	return h.Step(plan.Kind(e.Kind), reason, actions...)
}

func (t *Turn) drain(e *state.QueueEntry, h *snapshot.Host) {
	left, protect := e.Since.Add(t.Goal.Cluster.Rollout.Drain()).Sub(t.Now), t.Goal.Cluster.Reboot.ProtectJobs
	last, prunes := left <= drainTimeout, e.Prunes
	if t.Policy.Unattended {
		prunes = nil
	}
	evict := action.Evict{Node: h.Name, ProtectJobs: protect, Prunes: prunes, Timeout: drainTimeout, Last: last}
	step := queueStep(h, e, "drain"+plan.PruneClause(prunes), evict)
	if !t.Node(h).CordonedBySlipway {
		step.Actions = slices.Insert(step.Actions, 0, action.Action(action.CheckPods{Node: h.Name, ProtectJobs: protect, Prunes: prunes}))
	}
	step.Impact, step.Undo = plan.Drain, []action.Action{action.Uncordon{Node: h.Name}}
	t.take(step, func(e *state.QueueEntry, err error) {
		if err == nil {
			return
		}
		t.putBack(e, err.Error())
		if last {
			e.DrainTimedOut, e.NotBefore = t.Now, t.Now.Add(longestBackOff)
		}
	})
}

// hasPending says that the kubelet of a drained node has settings to take, from a file that was applied whole.
func (t *Turn) hasPending(h *snapshot.Host) bool {
	if h.Facts == nil || !t.Node(h).Drained || t.Applied.Digest != t.Goal.Applied.Digest || t.Withheld() != "" {
		return false
	}
	c := t.ChangeOf(h, component.Kubelet)
	return c.Healthy() && c.Launches() && !c.ChangesMinor() && kubeletconf.NeedsDrain(c.Process.Pinned, c.Runner.Pinned)
}

func (t *Turn) applyPending(h *snapshot.Host) {
	step := t.RestartStep(h, []*desired.Change{t.ChangeOf(h, component.Kubelet)})
	step.Actions = slices.DeleteFunc(step.Actions, func(a action.Action) bool { _, lifts := a.(action.Uncordon); return lifts })
	t.take(step, func(e *state.QueueEntry, err error) {
		if err != nil {
			t.giveUp(e, err.Error())
		}
	})
}

// act sends the remedy. That may be done twice, if a run was killed before it could record the first time.
func (t *Turn) act(e *state.QueueEntry, h *snapshot.Host) {
	remedy, command := t.remedy(e), t.Goal.Cluster.Reboot.Command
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
		step.Actions = []action.Action{action.RunCommand{Command: remedy.Command, Node: *h.Node, Timeout: commandTimeout}}
	case h.Facts == nil && (remedy.Action == operations.ActionRestartKubelet || len(command) == 0):
		t.escalate(e, "it cannot be reached: "+h.Cause.Error())
		return
	case remedy.Action == operations.ActionRestartKubelet:
		step.Actions = []action.Action{action.Launch{Process: component.Kubelet}}
	default:
		if e.Stage != state.Acting {
			if e.BootID = t.Node(h).BootID; h.Facts != nil {
				e.BootID, e.Reached = h.Facts.BootID, h.Facts.DataPath.Working()
			}
		}
		if step.Actions = t.goDown(h); step.Actions != nil {
			step.Undo = []action.Action{action.Launch{Process: component.Kubelet}}
		}
		if len(command) > 0 {
			step.Actions = append(step.Actions, action.RunCommand{Command: command, Node: *h.Node, Timeout: commandTimeout})
		} else {
			step.Actions = append(step.Actions, action.Reboot{BootID: e.BootID})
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

// goDown returns the actions by which a control-plane host hands over what it leads, and stops what it serves.
func (t *Turn) goDown(h *snapshot.Host) []action.Action {
	if !h.Serves(component.Etcd) && !h.Serves(component.APIServer) {
		return nil
	}
	var actions []action.Action
	if h.Serves(component.Etcd) {
		actions = t.HandOver(h)
	}
	actions = append(actions, action.Quiesce{Pods: snapshot.AllPods})
	if rest := t.ServingWithout(h); rest.Servers > 0 && rest.Members >= t.Majority && !t.OutOfSpace() {
		actions = append(actions, t.ReleaseLeases(h)...)
	}
	return actions
}

// escalate goes on to a repair's next step, if there is one.
func (t *Turn) escalate(e *state.QueueEntry, why string) {
	if e.Kind == state.Reboot || e.Step+1 >= len(t.Goal.Cluster.RepairSteps()) {
		t.giveUp(e, why)
		return
	}
	why = t.remedy(e).Name + " has not helped: " + why
	t.moveTo(e, state.Draining)
	e.Step, e.BootID, e.Problem = e.Step+1, "", state.Clip(why)
}

// watch ends an entry whose node is healthy, also one that was given up.
func (t *Turn) watch(e *state.QueueEntry, h *snapshot.Host) {
	remedy := t.remedy(e)
	notHealthy := func(e *state.QueueEntry, why string) {
		switch {
		case e.Stage == state.GivenUp:
		case t.Now.Sub(e.Since) < remedy.Watch.Duration:
			e.Problem = state.Clip(why)
		default:
			t.escalate(e, fmt.Sprintf("not healthy after %s: %s", remedy.Watch.Duration, why))
		}
	}
	notRebooted := h.Facts != nil && (h.Facts.BootID == e.BootID || e.Kind == state.Reboot && e.BootID == "")
	if notRebooted && (e.Stage == state.Watching || e.Kind == state.Reboot) {
		watched := e.Stage == state.Watching
		if notHealthy(e, "it has not rebooted"); watched && e.Stage != state.Watching && t.votes(h) {
			t.take(queueStep(h, e, "start the kubelet again", action.Launch{Process: component.Kubelet}), func(*state.QueueEntry, error) {})
		}
		return
	}
	if why := cmp.Or(unhealthyBecause(t.View, h), check.DataPathOf(t.View, h).Regression(e.Reached)); why != "" {
		notHealthy(e, why)
		return
	}
	if t.Now.Before(e.NotBefore) {
		return
	}
	step := queueStep(h, e, "healthy: uncordon", action.Uncordon{Node: h.Name})
	if remedy.HealthCheck != nil {
		healthCheck := action.RunCommand{Command: remedy.HealthCheck, Node: *h.Node, Timeout: commandTimeout}
		step = queueStep(h, e, "run the health check, and uncordon", healthCheck, action.Uncordon{Node: h.Name})
	}
	t.take(step, func(e *state.QueueEntry, err error) {
		if err != nil {
			if e.NotBefore = t.Now.Add(checkInterval); e.Stage == state.GivenUp {
				e.NotBefore = t.Now.Add(longestBackOff)
			}
			notHealthy(e, err.Error())
			return
		}
		t.Next.Proven = t.Next.Proven || e.Kind == state.Reboot && !t.votes(h)
		t.moveTo(e, state.Queued)
		t.record(*e, "")
		t.drop(e.Node)
	})
}

// unhealthyBecause says what is wrong with a node, or "".
func unhealthyBecause(v *desired.View, h *snapshot.Host) string {
	if h.Facts == nil {
		return "it cannot be reached: " + h.Cause.Error()
	} else if !v.IsCurrent(h) {
		return "its host is not set up: slipway apply does that"
	}
	for _, name := range slices.Sorted(maps.Keys(h.Facts.Processes)) {
		if p := h.Facts.Processes[name]; !p.Healthy {
			return name + ": " + cmp.Or(p.Problem, "not running")
		}
	}
	api := v.Observed.API.Get()
	if api == nil {
		return "the API cannot be read: " + v.Observed.API.Cause().Error()
	}
	anyReady := slices.ContainsFunc(v.Hosts, func(h *snapshot.Host) bool { return v.Node(h).Ready })
	ready := action.Ready{Nodes: []string{h.Name}, Bare: v.Goal.Cluster.Network.CNI == networking.None && !anyReady}
	if missing, _ := ready.Lacks(api); missing != "" {
		return missing
	}
	if v.Node(h).BootID != h.Facts.BootID {
		return "its Node has yet to report the new boot"
	}
	for _, pod := range api.Pods {
		if pod.Node == h.Name && pod.App == component.KubeProxy && !pod.Ready {
			return "pod " + pod.Name + ": " + pod.Problem
		}
	}
	return ""
}
