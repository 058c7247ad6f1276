package plan

import (
	"net/netip"
	"path"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

// hostComponents gives each host its components, as soon as what each needs is
// in order. All that must restart on a host does so in one swap.
func hostComponents(v *view) verdict {
	// The pod network can have all its routes only once the API knows every node.
	late := len(slices.DeleteFunc(slices.Clone(v.managed), v.registers))
	var steps []Step
	for _, h := range v.managed {
		if h.facts.Swapping != nil {
			continue
		}
		for _, c := range v.changes(h) {
			switch {
			case c.inOrder() || !v.inScope(c) || v.mustRestart(h, c):
			case slices.ContainsFunc(c.Needs, func(need string) bool { return !v.canLeanOn(h, need) }):
			case !v.mayRun(h, c) || (c.pull != nil || c.isOwnPod()) && v.runtimeChanges(h):
			case c.Name == component.APIServer && !h.serves(component.Etcd) && v.mustRestart(h, v.change(h, component.Etcd)):
				// It could not become ready, and would keep its etcd's repair waiting.
			case c.Name == component.PodNetwork && late > 0:
				if c.launches() && v.registers(h) && late <= maxStragglers {
					step := v.componentStep(h, c)
					step.Until = Healthy{c.Name, state.Goal{Fingerprint: c.Goal.Fingerprint}}
					steps = append(steps, step)
				}
			case component.IsOwn(c.Name) && v.unwanted(h) != nil:
				// One that has left the file may hold the port that this one needs.
			case c.Name == component.VirtualIP && !v.mayBid(h):
			case c.Name == component.OwnFiles && h.serves(component.Kubelet) && slices.ContainsFunc(c.files, h.hasFile):
				step := h.rolled(v.componentStep(h, c))
				if slices.ContainsFunc(v.changes(h), func(c *change) bool { return c.Runner != nil && !c.sound() }) {
					step.Disruption.class = mend // the files that it has may be the cause
				}
				steps = append(steps, step)
			default:
				steps = append(steps, v.componentStep(h, c))
			}
		}
		if set := v.swapSet(h); len(set) > 0 {
			steps = append(steps, v.swapStep(h, set))
		}
	}
	return verdict{steps: steps}
}

// maxStragglers is how many hosts the others' pod networks start without. While more are
// to come, each host would report another list of nodes.
const maxStragglers = 8

// registers says that the API has a host's Node, or is about to.
func (v *view) registers(h *host) bool {
	if v.state.API.Get() == nil || !h.serves(component.Kubelet) {
		return false
	}
	_, registered := v.state.API.Get().Nodes[h.Name]
	kubelet := v.change(h, component.Kubelet)
	return registered || !kubelet.expired && (!kubelet.launches() || v.deferred(h, kubelet))
}

func (h *host) hasFile(f component.File) bool {
	_, has := h.facts.Files[f.Path]
	return has
}

// rolled has a step wait its turn at the gate, like a restart on its host.
func (h *host) rolled(step Step) Step {
	step.Impact, step.Disruption = Restart, Disruption{class: rollWorker, stops: map[string]bool{}}
	if h.facts.Identity != nil && h.facts.Identity.ControlPlane {
		step.Disruption.class = rollControlPlane
	}
	return step
}

// runtimeChanges says that containerd is about to restart, perhaps with the registry that an image is in.
func (v *view) runtimeChanges(h *host) bool {
	c := v.change(h, component.Containerd)
	return c.launches() && v.inScope(c) && !v.deferred(h, c)
}

// mayBid says that a host's API server has the virtual address in its certificate, and can take its lease.
func (v *view) mayBid(h *host) bool {
	return v.has(h, component.APIServer) && v.state.API.Get() != nil && !v.outOfSpace() && v.state.API.Get().Objects[component.VirtualIPAccess] != nil
}

// mayRun says that a component, if it is a static pod, can be seen and started.
func (v *view) mayRun(h *host, c *change) bool {
	if c.ofControlPlane() {
		return v.mayRunPods(h)
	}
	return c.Runner == nil || !c.Runner.Pod || h.serves(component.Containerd)
}

// inScope says whether this run cares about a component.
func (v *view) inScope(c *change) bool {
	return v.scope.HasAllComponents() || v.scope.Components(c.Component, c.process.Running, c.launches())
}

// canLeanOn says that others can count on a component: it is in order, or
// healthy as it is until its turn to restart comes.
func (v *view) canLeanOn(h *host, name string) bool {
	switch c := v.change(h, name); {
	case v.has(h, name):
		return true
	case c.Runner == nil:
		leftToPerson := v.policy.Unattended && (len(c.uploads) > 0 || v.withheld() != "")
		return v.scope.SkipsEdits || leftToPerson
	default:
		return c.process.Healthy && !v.busy[Key{h.Name, name}] && (c.launches() || !v.inScope(c))
	}
}

// mayRunPods keeps etcd from starting as anything but the member that it is, and
// a pod that only cannot be seen from being replaced as if it were down.
func (v *view) mayRunPods(h *host) bool {
	if !h.serves(component.Containerd) {
		return false
	}
	if v.bootstrapped {
		return h.facts.EtcdData && (v.isVoter(h) || v.state.Etcd.Get() == nil)
	}
	// Founders start together: one that starts alone has no quorum, and its API
	// server gives up and is restarted with a growing delay.
	founders := v.founderHosts()
	return slices.Contains(founders, h) && !slices.ContainsFunc(founders, func(f *host) bool { return f.facts == nil || !v.canLeanOn(f, component.Kubelet) })
}

// signer is the host itself if it has the CA keys.
func (v *Snapshot) signer(h *host) netip.Addr {
	if holder := v.keyHolder(); holder != nil && !h.facts.HoldsKeys() {
		return holder.IP()
	}
	return h.IP()
}

// componentStep installs, starts or awaits a component, and stops nothing.
func (v *view) componentStep(h *host, c *change) Step {
	_, installed := h.facts.Processes[c.Name]
	step := h.stepOn(c.Name, c.reason(installed), c.actions(v.signer(h), v.contents)...)
	if c.Runner != nil {
		step.Until, step.Installs = Healthy{c.Name, c.Goal}, !installed
	}
	if c.Name == component.Containerd || c.Name == component.Kubelet {
		step.Revives = v.dormantPods(h)
	}
	return step
}

// dormantPods have a manifest, and are not seen to run. They start with the files
// that they have, so a change to those will cost a restart.
func (v *view) dormantPods(h *host) []Healthy {
	var pods []Healthy
	for _, name := range allPods {
		// A host on its way out has no such components, and counts for the quorum all the same.
		c := v.change(h, name)
		if _, has := h.facts.Files[layout.Manifest(name)]; has && !h.facts.Processes[name].Running && h.facts.EtcdData && (c != noChange || v.isVoter(h)) {
			pods = append(pods, Healthy{name, c.Goal})
		}
	}
	return pods
}

// change returns noChange for a component that the host should not have.
func (v *view) change(h *host, name string) *change {
	for _, c := range v.changes(h) {
		if c.Name == name {
			return c
		}
	}
	return noChange
}

// has says that a component is in order on a host, with no step at work on it.
func (v *view) has(h *host, name string) bool {
	if h.facts == nil || h.facts.Swapping != nil {
		return false
	}
	c := v.change(h, name)
	return c.Name == name && c.inOrder() && !v.busy[Key{h.Name, name}] && !v.disrupted[h.IP()]
}

func (v *view) allHave(hosts []*host, name string) bool {
	return !slices.ContainsFunc(hosts, func(h *host) bool { return !v.has(h, name) })
}

// unsettled says that something on a host is still to be done.
func (v *view) unsettled(h *host) bool {
	return h.retiring() || slices.ContainsFunc(v.changes(h), func(c *change) bool { return !v.has(h, c.Name) }) || v.unwanted(h) != nil
}

// unwanted lists the processes that have left the file. Those of the control plane go with their etcd member.
func (v *view) unwanted(h *host) []string {
	var names []string
	for name := range h.facts.Processes {
		optional := name == component.VirtualIP || name == component.PodNetwork || component.IsOwn(name)
		if optional && v.scope.HasAllComponents() && v.change(h, name) == noChange {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// retirements stops them, host by host. One that is broken need not wait its turn.
func retirements(v *view) verdict {
	var steps []Step
	for _, h := range v.managed {
		names := v.unwanted(h)
		if names == nil || h.facts.Swapping != nil {
			continue
		}
		step := h.rolled(h.step(KindComponents, "stop and remove"))
		step.Names = names
		for _, name := range names {
			step.Actions, step.Disruption.stops[name] = append(step.Actions, Retire{name}), true
		}
		if !slices.ContainsFunc(names, h.serves) {
			step.Disruption.class = mend
		}
		steps = append(steps, step)
	}
	return verdict{steps: steps}
}

// leftovers removes the files that no component wants any more, once no process
// that was started with them is left.
func leftovers(v *view) verdict {
	var steps []Step
	for _, h := range v.managed {
		if v.unsettled(h) {
			continue
		}
		var paths []string
		for path := range h.facts.Files {
			if _, wanted := v.renderingOf(h).files[path]; !wanted {
				paths = append(paths, path)
			}
		}
		// These stay until the host is cleaned: the link to a former member's data, and plugins that another pod network may use.
		paths = slices.DeleteFunc(paths, func(name string) bool {
			return name == layout.EtcdData || path.Dir(name) == layout.CNIBin && slices.Contains(release.CNIPlugins(), path.Base(name))
		})
		if slices.Sort(paths); len(paths) > 0 {
			steps = append(steps, h.step(KindFiles, "remove "+baseNames(paths), RemoveFiles{paths}))
		}
	}
	return verdict{steps: steps}
}
