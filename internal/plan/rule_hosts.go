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
func hostComponents(v *View) Verdict {
	// The pod network can have all its routes only once the API knows every node.
	late := len(slices.DeleteFunc(slices.Clone(v.managed), func(h *Host) bool { return registers(v, h) }))
	var steps []Step
	for _, h := range v.managed {
		if h.facts.Swapping != nil {
			continue
		}
		for _, c := range v.changes(h) {
			switch {
			case c.upToDate() || !v.inScope(c) || v.mustRestart(h, c):
			case slices.ContainsFunc(c.Needs, func(need string) bool { return !v.canLeanOn(h, need) }):
			case !v.mayRun(h, c) || (c.pull != nil || c.isOwnPod()) && v.runtimeChanges(h):
			case c.Name == component.APIServer && !h.serves(component.Etcd) && v.mustRestart(h, v.changeOf(h, component.Etcd)):
				// It could not become ready, and would keep its etcd's repair waiting.
			case c.Name == component.PodNetwork && late > 0:
				if c.launches() && registers(v, h) && late <= maxStragglers {
					step := v.componentStep(h, c)
					step.Until = Healthy{c.Name, state.Goal{Fingerprint: c.Goal.Fingerprint}}
					steps = append(steps, step)
				}
			case component.IsOwn(c.Name) && v.unwanted(h) != nil:
				// One that has left the file may hold the port that this one needs.
			case c.Name == component.VirtualIP && !v.mayBid(h):
			case c.Name == component.OwnFiles && h.serves(component.Kubelet) && slices.ContainsFunc(c.staleFiles, h.hasFile):
				step := h.rolled(v.componentStep(h, c))
				if slices.ContainsFunc(v.changes(h), func(c *Change) bool { return c.Runner != nil && !c.healthy() }) {
					step.Disruption.class = ClassRepair // the files that it has may be the cause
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
	return Verdict{steps: steps}
}

// maxStragglers is how many hosts the others' pod networks start without. While more are
// to come, each host would report another list of nodes.
const maxStragglers = 8

// registers says that the API has a host's Node, or is about to.
func registers(v *View, h *Host) bool {
	if v.Observed.API.Get() == nil || !h.serves(component.Kubelet) {
		return false
	}
	_, registered := v.Observed.API.Get().Nodes[h.Name]
	kubelet := v.changeOf(h, component.Kubelet)
	return registered || !kubelet.expired && (!kubelet.launches() || v.awaitsStage(h, kubelet))
}

func (h *Host) hasFile(f component.File) bool {
	_, has := h.facts.Files[f.Path]
	return has
}

// rolled has a step wait its turn at the gate, like a restart on its host.
func (h *Host) rolled(step Step) Step {
	step.Impact, step.Disruption = Restart, Disruption{class: ClassWorker, stops: map[string]bool{}}
	if h.facts.Identity != nil && h.facts.Identity.ControlPlane {
		step.Disruption.class = ClassControlPlane
	}
	return step
}

// runtimeChanges says that containerd is about to restart, perhaps with the registry that an image is in.
func (v *View) runtimeChanges(h *Host) bool {
	c := v.changeOf(h, component.Containerd)
	return c.launches() && v.inScope(c) && !v.awaitsStage(h, c)
}

// mayBid says that a host's API server has the virtual address in its certificate, and can take its lease.
func (v *View) mayBid(h *Host) bool {
	return v.has(h, component.APIServer) && v.Observed.API.Get() != nil && !v.outOfSpace() && v.Observed.API.Get().Objects[component.VirtualIPAccess] != nil
}

// mayRun says that a component, if it is a static pod, can be seen and started.
func (v *View) mayRun(h *Host, c *Change) bool {
	if c.ofControlPlane() {
		return v.mayRunPods(h)
	}
	return c.Runner == nil || !c.Runner.Pod || h.serves(component.Containerd)
}

// inScope says whether this run cares about a component.
func (v *View) inScope(c *Change) bool {
	return v.scope.HasAllComponents() || v.scope.Components(c.Component, c.process.Running, c.launches())
}

// canLeanOn says that others can count on a component: it is in order, or
// healthy as it is until its turn to restart comes.
func (v *View) canLeanOn(h *Host, name string) bool {
	switch c := v.changeOf(h, name); {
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
func (v *View) mayRunPods(h *Host) bool {
	if !h.serves(component.Containerd) {
		return false
	}
	if v.bootstrapped {
		return h.facts.EtcdData && (v.isVoter(h) || v.Observed.Etcd.Get() == nil)
	}
	// Founders start together: one that starts alone has no quorum, and its API
	// server gives up and is restarted with a growing delay.
	founders := v.founderHosts()
	return slices.Contains(founders, h) && !slices.ContainsFunc(founders, func(f *Host) bool { return f.facts == nil || !v.canLeanOn(f, component.Kubelet) })
}

// signer is the host itself if it has the CA keys.
func (v *Snapshot) signer(h *Host) netip.Addr {
	if holder := v.keyHolder(); holder != nil && !h.facts.HoldsKeys() {
		return holder.IP()
	}
	return h.IP()
}

// componentStep installs, starts or awaits a component, and stops nothing.
func (v *View) componentStep(h *Host, c *Change) Step {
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
func (v *View) dormantPods(h *Host) []Healthy {
	var pods []Healthy
	for _, name := range allPods {
		// A host on its way out has no such components, and counts for the quorum all the same.
		c := v.changeOf(h, name)
		if _, has := h.facts.Files[layout.Manifest(name)]; has && !h.facts.Processes[name].Running && h.facts.EtcdData && (c != noChange || v.isVoter(h)) {
			pods = append(pods, Healthy{name, c.Goal})
		}
	}
	return pods
}

// changeOf returns noChange for a component that the host should not have.
func (v *View) changeOf(h *Host, name string) *Change {
	for _, c := range v.changes(h) {
		if c.Name == name {
			return c
		}
	}
	return noChange
}

// has says that a component is in order on a host, with no step at work on it.
func (v *View) has(h *Host, name string) bool {
	if h.facts == nil || h.facts.Swapping != nil {
		return false
	}
	c := v.changeOf(h, name)
	return c.Name == name && c.upToDate() && !v.busy[Key{h.Name, name}] && !v.disrupted[h.IP()]
}

func (v *View) allHave(hosts []*Host, name string) bool {
	return !slices.ContainsFunc(hosts, func(h *Host) bool { return !v.has(h, name) })
}

// unsettled says that something on a host is still to be done.
func (v *View) unsettled(h *Host) bool {
	return h.retiring() || slices.ContainsFunc(v.changes(h), func(c *Change) bool { return !v.has(h, c.Name) }) || v.unwanted(h) != nil
}

// unwanted lists the processes that have left the file. Those of the control plane go with their etcd member.
func (v *View) unwanted(h *Host) []string {
	var names []string
	for name := range h.facts.Processes {
		optional := name == component.VirtualIP || name == component.PodNetwork || component.IsOwn(name)
		if optional && v.scope.HasAllComponents() && v.changeOf(h, name) == noChange {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// retireProcesses stops them, host by host. One that is broken need not wait its turn.
func retireProcesses(v *View) Verdict {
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
			step.Disruption.class = ClassRepair
		}
		steps = append(steps, step)
	}
	return Verdict{steps: steps}
}

// removeLeftovers removes the files that no component wants any more, once no process
// that was started with them is left.
func removeLeftovers(v *View) Verdict {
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
	return Verdict{steps: steps}
}
