package plan

import (
	"cmp"
	"slices"
	"strings"
)

// breakage makes the steps of a component fail, but for a restart of its healthy process.
type breakage struct {
	component, node string
	// from and until each name a step that changes something, as NODE/COMPONENT. The fault begins once from is empty.
	from, until string
}

func (w *world) addFault(args []string) {
	if len(args) == 0 {
		w.faults = nil
		return
	}
	w.faults = append(w.faults, &breakage{args[0], flagValue(args, "--on"), flagValue(args, "--from"), flagValue(args, "--until")})
}

func (w *world) fails(step Step) bool {
	return !step.Rolls() && slices.ContainsFunc(w.faults, func(f *breakage) bool {
		return f.from == "" && slices.Contains(step.Components(), f.component) && cmp.Or(f.node, step.Node) == step.Node
	})
}

// followFaults begins and ends the faults that wait for a step. One that begins on a host leaves the process unhealthy.
func (w *world) followFaults(step Step) {
	is := func(name string) bool {
		node, component, _ := strings.Cut(name, "/")
		return step.changes() && node == step.Node && slices.Contains(step.Components(), component)
	}
	w.faults = slices.DeleteFunc(w.faults, func(f *breakage) bool { return is(f.until) })
	for _, f := range w.faults {
		if is(f.from) {
			f.from = ""
			w.do("unhealthy " + f.component + " " + f.node)
		}
	}
}
