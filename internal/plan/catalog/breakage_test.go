package catalog_test

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// breakage makes steps fail. It names a component, whose healthy process still restarts, or else
// join, drain, or connection for a restart that cuts its host off.
type breakage struct {
	component, node string
	// from and until each name a step that changes something, as NODE/COMPONENT. The fault begins once from is empty.
	from, until string
}

// addFault takes add-on:NAME for the component of an add-on.
func (w *world) addFault(args []string) {
	if len(args) == 0 {
		w.faults = nil
		return
	}
	spaced := strings.NewReplacer(":", " ").Replace
	w.faults = append(w.faults, &breakage{spaced(args[0]), flagValue(args, "--on"), flagValue(args, "--from"), spaced(flagValue(args, "--until"))})
}

// fails says whether a step fails, and in which action. That is nil for a step that fails in its wait.
func (w *world) fails(step plan.Step) (in action.Action, fails bool) {
	has := func(name string) bool {
		return slices.ContainsFunc(w.faults, func(f *breakage) bool {
			return f.from == "" && f.component == name && cmp.Or(f.node, step.Node) == step.Node
		})
	}
	for _, act := range step.Actions {
		switch act.(type) {
		case action.Promote:
			fails = has("join")
		case action.DrainNode:
			fails = has("drain")
		case action.ApplyAddon:
			if fails = has(step.Component()); fails {
				w.recordAddon(step.Names[0])
			}
		case action.Restart:
			if fails = has("connection"); fails {
				w.perform(step)
				w.do("dead " + step.Node)
			}
		case action.AwaitLeader:
			if fails = has("leadership"); fails {
				w.perform(step)
				w.do("new-leader")
			}
		}
		if fails {
			return act, true
		}
	}
	return nil, !step.Rolls() && slices.ContainsFunc(step.Components(), has)
}

// recordAddon leaves a new add-on as a failed install does: on record, and without its objects.
func (w *world) recordAddon(name string) {
	if w.state.Addons[name].New {
		object := state.AddonObject{ObjectRef: state.ObjectRef{Kind: "Service", Name: name}}
		w.state.Addons[name] = state.Addon{Changes: []state.ObjectChange{{AddonObject: object, After: "size: 1\n"}}}
	}
}

// followFaults begins and ends the faults that wait for a step. One that begins on a host leaves the process unhealthy.
func (w *world) followFaults(step plan.Step) {
	is := func(name string) bool {
		node, component, _ := strings.Cut(name, "/")
		return (step.Changes() || step.OnAddon()) && node == step.Node && slices.Contains(step.Components(), component)
	}
	w.faults = slices.DeleteFunc(w.faults, func(f *breakage) bool { return is(f.until) })
	for _, f := range w.faults {
		if is(f.from) {
			f.from = ""
			w.do("unhealthy " + f.component + " " + f.node)
		}
	}
}

// listAddons gives the file add-ons. Each is NAME if it is up to date, or else NAME=new, NAME=KIND for a
// change to an object of that kind, NAME=-KIND for its deletion, NAME=image for a Deployment that gets another
// image, NAME=newJob for a new one with a Job, NAME=chart for an upgrade that shows no change, or NAME=unready.
// A suffix such as <a,b says that it has failed in an earlier run, and that a and b were edited since.
func (w *world) listAddons(args []string) {
	w.addons, w.state.Addons = []action.Addon{}, map[string]state.Addon{}
	for _, arg := range args {
		arg, editedSince, hasFailed := strings.Cut(arg, "<")
		name, edit, _ := strings.Cut(arg, "=")
		edit, deletes := strings.CutPrefix(edit, "-")
		object := state.AddonObject{ObjectRef: state.ObjectRef{Kind: edit, Name: name}}
		change := state.ObjectChange{AddonObject: object, Before: "size: 1\nimage: app:1\n", After: "size: 2\nimage: app:1\n"}
		switch edit {
		case "":
			w.state.Addons[name] = state.Addon{}
		case "new", "newJob":
			w.state.Addons[name] = state.Addon{New: true}
		case "chart":
			w.state.Addons[name] = state.Addon{Task: "upgrade"}
		case "unready":
			w.state.Addons[name] = state.Addon{Lacks: "its pod is pending"}
		case "image":
			change.Kind, change.After = "Deployment", "size: 1\nimage: app:2\n"
			fallthrough
		default:
			w.state.Addons[name] = state.Addon{Changes: []state.ObjectChange{change}}
		}
		if deletes {
			w.state.Addons[name] = state.Addon{Prunes: []state.AddonObject{object}}
		}
		if found := w.state.Addons[name]; hasFailed {
			found.EditedSinceFailure = strings.Split(editedSince, ",")
			w.state.Addons[name] = found
		}
		w.addons = append(w.addons, action.Addon{Name: name, Admits: object.Admits(), HasJobs: strings.HasSuffix(edit, "Job")})
	}
}
