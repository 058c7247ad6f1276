package plan

import (
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
)

// hostComponents gives each host its components, as soon as what each needs is
// in order.
func hostComponents(v *view) verdict {
	// Founders start together: one that starts alone has no quorum, and its API
	// server gives up and is restarted with a growing delay.
	podsMayStart := v.bootstrapped || v.allHave(v.controlPlane, component.Kubelet)
	// The pod network can be healthy only once the API knows every node.
	networkMayStart := v.state.API.Get() != nil && v.allHave(v.reachable, component.Kubelet)

	var steps []Step
	for _, h := range v.reachable {
		for _, c := range v.changes(h) {
			switch {
			case c.inOrder():
			case v.goal.StageOnly && (!c.Staging || c.process.Running):
			case slices.ContainsFunc(c.Needs, func(need string) bool { return !v.has(h, need) }):
			case c.Runner != nil && c.Runner.Pod && !podsMayStart:
			case c.Name == component.PodNetwork && !networkMayStart:
			default:
				steps = append(steps, v.componentStep(h, c))
			}
		}
	}
	return verdict{steps: steps, hold: v.goal.StageOnly}
}

func (v *view) componentStep(h *host, c change) Step {
	signer := h.IP()
	if holder := v.keyHolder(); holder != nil && !h.isControlPlane() {
		signer = holder.IP()
	}
	_, installed := h.facts.Processes[c.Name]
	step := h.step(c.Name, c.reason(installed), c.actions(signer, v.contents)...)
	if c.Runner != nil {
		step.Until = Healthy{c.Name, c.Goal}
	}
	if c.launches() && c.process.Running {
		step.Impact = Restart
	}
	return step
}

// changes compares a reachable host with each of its components.
func (v *view) changes(h *host) []change {
	if h.changes == nil {
		for _, c := range v.components(h) {
			h.changes = append(h.changes, compare(c, h.facts))
		}
	}
	return h.changes
}

// has says that a component is in order on a host, with no step at work on it.
func (v *view) has(h *host, name string) bool {
	if h.facts == nil || v.busy[Key{h.Name, name}] {
		return false
	}
	return slices.ContainsFunc(v.changes(h), func(c change) bool { return c.Name == name && c.inOrder() })
}

func (v *view) allHave(hosts []*host, name string) bool {
	return !slices.ContainsFunc(hosts, func(h *host) bool { return !v.has(h, name) })
}

// leftovers removes the files that no component wants any more, once no process
// that was started with them is left.
func leftovers(v *view) verdict {
	var steps []Step
	for _, h := range v.reachable {
		unwanted, settled := maps.Clone(h.facts.Files), true
		for _, c := range v.changes(h) {
			settled = settled && v.has(h, c.Name)
			for _, f := range c.Files {
				delete(unwanted, f.Path)
			}
		}
		if paths := slices.Sorted(maps.Keys(unwanted)); settled && len(paths) > 0 {
			steps = append(steps, h.step("files", "remove "+baseNames(paths), RemoveFiles{paths}))
		}
	}
	return verdict{steps: steps}
}
