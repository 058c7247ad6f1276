package catalog_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// turnLength is how much time passes with each turn of a story.
const turnLength = 20 * time.Second

// queue carries out the commands of stories about the queue and slipway serve.
func (w *world) queue(verb string, args []string) []string {
	options := optionsOf(args)
	queue := reboot.NewWorker(w.goal(), plan.Policy{Allow: options.Allow}, "")
	nodes := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "--") })
	switch verb {
	case "reboot", "repair": // [HOST]... [--selector=S] [--if-required] [--allow-outage]
		wish := reboot.Wish{Nodes: nodes, Selector: options.Selector, IfRequired: slices.Contains(args, "--if-required")}
		wish.Entry = state.QueueEntry{Kind: state.QueueKind(verb), Round: w.round + "+", Who: "someone", AllowOutage: options.Allow.Outage}
		turn, d := queue.Enqueue(w.observe(), &wish, w.inquire)
		if len(d.Refusals) > 0 {
			return showEnd(d, "")
		}
		w.summarise(w.planner(nil), d)
		w.store(turn)
		w.round = wish.Entry.Round
		return append(showSteps("", d.Steps), showEnd(d, "queued")...)
	case "pause": // [WHO]: without a name it resumes
		w.store(queue.Pause(w.observe(), strings.Join(args, "")))
	case "cancel": // [HOST]...
		turn := must(queue.Cancel(w.observe(), nodes, "someone"))
		lines := w.play(turn, "", nil)
		if turn.Failure != nil {
			lines = append(lines, "error: "+turn.Failure.Error())
		}
		return lines
	case "not-ready": // HOST...: from now on
		for _, name := range args {
			w.editNode(name, func(n *state.Node) { n.Ready, n.Since, n.Problem = false, w.host(name).Now, "no heartbeat" })
		}
	case "ready": // HOST
		w.editNode(args[0], func(n *state.Node) { n.Ready = true })
	case "serve": // [--allow-outage]
		planner := planner.New(w.recordedGoal(), catalog.ForServe(options.Allow))
		rounds, end := w.run(planner, func(plan.Step) bool { return true })
		for _, note := range w.unattendedQueue(args).UnattendedNotes(w.observe()) {
			rounds = append(rounds, "note: "+note.Message)
		}
		return append(rounds, end...)
	case "halt":
		for _, step := range w.planner(args).Halt(w.observe(), plan.Stop{Halted: "it failed"}) {
			w.perform(step)
		}
	case "turns": // AT-MOST [--serve] [--fail=HOST:ACTION] [--held=HOST,...] [--lose=HOST] [--kill-at=ACTION]
		return w.turns(must(strconv.Atoi(args[0])), args)
	}
	return nil
}

// recordedGoal is that of slipway serve.
func (w *world) recordedGoal() plan.Goal {
	goal := w.goal()
	goal.Catalog = nil
	if applied, _ := w.state.Records("prod"); applied != nil {
		goal.Applied = *applied
	}
	return goal
}

func (w *world) unattendedQueue(flags []string) *reboot.Worker {
	return reboot.NewUnattendedWorker(w.recordedGoal(), optionsOf(flags).Allow)
}

func (w *world) editNode(name string, edit func(*state.Node)) {
	node := w.state.API.Get().Nodes[name]
	edit(&node)
	w.state.API.Get().Nodes[name] = node
}

func (w *world) store(turn *reboot.Turn) {
	for _, addr := range turn.Keepers {
		if queue := turn.Next; turn.Changed && !w.down[addr] {
			queue.Entries = slices.Clone(queue.Entries)
			w.state.Hosts[addr].Get().Queue = &queue
		}
	}
}

// turns lets each host that was told to reboot be away for one turn.
func (w *world) turns(most int, flags []string) (lines []string) {
	unattended := slices.Contains(flags, "--serve")
	for n := 1; n <= most; n++ {
		queue, observed := reboot.NewWorker(w.goal(), plan.Policy{Allow: optionsOf(flags).Allow}, w.round), w.observe()
		if unattended {
			queue = w.unattendedQueue(flags)
		}
		for addr := range observed.Hosts {
			if !slices.Contains(queue.QueueHosts(w.observe()), addr) {
				delete(observed.Hosts, addr)
			}
		}
		back := w.booting
		w.booting = nil
		turn := queue.Turn(observed)
		lines = append(lines, w.play(turn, fmt.Sprintf("%2d. ", n), flags)...)
		for _, name := range back {
			w.down[w.address(name)], w.host(name).BootID = false, w.host(name).BootID+"+"
			w.editNode(name, func(n *state.Node) { n.BootID, n.Ready = w.host(name).BootID, true })
		}
		for _, name := range w.listed {
			w.host(name).Now = w.host(name).Now.Add(turnLength)
		}
		if ended, err := turn.Outcome(w.round); err != nil {
			return append(lines, "error: "+err.Error())
		} else if ended && !unattended {
			return append(lines, "done")
		}
	}
	for _, e := range w.observe().Queue("prod").Entries {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("left: %s %s %s %s", e.Node, e.Kind, e.Stage, e.Problem)))
	}
	return lines
}

func (w *world) play(turn *reboot.Turn, prefix string, flags []string) []string {
	if len(turn.Refusals) > 0 {
		return []string{prefix + "no majority"}
	}
	w.store(turn)
	lines, results := showSteps(prefix, turn.Steps), map[int]error{}
	for i, step := range turn.Steps {
		if results[i] = nil; step.Kind == plan.KindEarlierRestart {
			w.perform(step)
		}
		for _, act := range step.Actions {
			kind := reflect.TypeOf(act).Name()
			evict, evicts := act.(action.Evict)
			held := evicts && slices.Contains(strings.Split(flagValue(flags, "--held"), ","), step.Node)
			if flagValue(flags, "--kill-at") == kind {
				w.killed = true
				return append(lines, "killed before "+kind)
			} else if flagValue(flags, "--fail") == step.Node+":"+kind || held && evict.Last {
				results[i] = errors.New(kind + " failed")
				w.perform(plan.Step{Host: step.Host, Actions: step.Undo})
				break
			}
			switch kind {
			case "Uncordon", "HandOver":
				w.perform(plan.Step{Actions: []action.Action{act}})
			case "Evict":
				w.editNode(step.Node, func(n *state.Node) { n.Drained, n.CordonedBySlipway = !held, true })
			case "Reboot":
				if w.down[step.Host] = true; flagValue(flags, "--lose") != step.Node {
					w.booting = append(w.booting, step.Node)
				}
			}
		}
	}
	turn.Conclude(results)
	w.store(turn)
	return lines
}
