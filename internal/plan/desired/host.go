package desired

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/plan/versions"
)

// ChangeOf returns NoChange for a component that the host should not have.
func (v *View) ChangeOf(h *snapshot.Host, name string) *Change {
	for _, c := range v.Changes(h) {
		if c.Name == name {
			return c
		}
	}
	return NoChange
}

// Has says that a component is up to date on a host, with no step at work on it.
func (v *View) Has(h *snapshot.Host, name string) bool {
	if h.Facts == nil || h.Facts.Restarting != nil {
		return false
	}
	c := v.ChangeOf(h, name)
	return c.Name == name && c.UpToDate() && !v.Busy[plan.Key{Node: h.Name, Component: name}] && !v.Disrupted[h.IP()]
}

// Unsettled says that something on a host is still to be done.
func (v *View) Unsettled(h *snapshot.Host) bool {
	return h.Retiring() || slices.ContainsFunc(v.Changes(h), func(c *Change) bool { return !v.Has(h, c.Name) }) || v.Unwanted(h) != nil
}

// Unwanted lists the processes that have left the file. Those of the control plane go with their etcd member.
func (v *View) Unwanted(h *snapshot.Host) []string {
	var names []string
	for name := range h.Facts.Processes {
		if component.DefinitionOf(name).Optional && v.Scope.HasAllComponents() && v.ChangeOf(h, name) == NoChange {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// InScope says whether this run cares about a component.
func (v *View) InScope(c *Change) bool {
	return v.Scope.HasAllComponents() || v.Scope.Components(c.Component, c.Process.Running, c.Launches())
}

// CanLeanOn says that others can count on a component: it is up to date, or
// healthy as it is until its turn to restart comes.
func (v *View) CanLeanOn(h *snapshot.Host, name string) bool {
	switch c := v.ChangeOf(h, name); {
	case v.Has(h, name):
		return true
	case c.Runner == nil:
		leftToPerson := v.Policy.Unattended && (len(c.Uploads) > 0 && !v.Policy.Uploads || v.Withheld() != "")
		return v.Scope.SkipsEdits || leftToPerson
	default:
		return c.Process.Healthy && !v.Busy[plan.Key{Node: h.Name, Component: name}] && (c.Launches() || !v.InScope(c))
	}
}

// MayRun says that a component, if it is a static pod, can be seen and started.
func (v *View) MayRun(h *snapshot.Host, c *Change) bool {
	if c.OfControlPlane() {
		return v.mayRunPods(h)
	}
	return c.Runner == nil || !c.Runner.Pod || h.Serves(component.Containerd)
}

// mayRunPods says that the control plane's pods may start on a host. etcd must not start as anything but the member that
// it is. And while the runtime is down a pod cannot be observed, and must not be replaced as if it were down too.
func (v *View) mayRunPods(h *snapshot.Host) bool {
	if !h.Serves(component.Containerd) {
		return false
	}
	if v.Bootstrapped {
		return h.Facts.EtcdData && (v.IsVoter(h) || v.Observed.Etcd.Get() == nil)
	}
	// Initial members start together: one that starts alone has no quorum, and its API
	// server gives up and is restarted with a growing delay.
	initialMembers := v.InitialMemberHosts()
	hasKubelet := func(member *snapshot.Host) bool { return member.Facts != nil && v.CanLeanOn(member, component.Kubelet) }
	return slices.Contains(initialMembers, h) && lists.All(initialMembers, hasKubelet)
}

// AwaitsAPI says that a component's process writes to its own host's API server, and cannot do that yet.
func (v *View) AwaitsAPI(h *snapshot.Host, c *Change) bool {
	needed := component.DefinitionOf(c.Name).NeedsObject
	if needed == nil {
		return false
	}
	object, _ := LiveObject(v.Observed, *needed)
	return object == nil || v.OutOfSpace() || !v.Has(h, component.APIServer)
}

// RuntimeChanges says that containerd is about to restart, perhaps with the registry that an image is in.
func (v *View) RuntimeChanges(h *snapshot.Host) bool {
	c := v.ChangeOf(h, component.Containerd)
	return c.Launches() && v.InScope(c) && !v.AwaitsStage(h, c)
}

// AwaitsStage says that a healthy process restarts only when an upgrade step comes to it. New
// settings then meet the binary that they were written for, in one restart.
func (v *View) AwaitsStage(h *snapshot.Host, c *Change) bool {
	if !c.Healthy() || v.Scope.SkipsEdits {
		return false
	}
	if c.Name == component.Kubelet && v.Nodeless[h.IP()] && v.LacksNode(h) {
		return false // it registers only when it starts
	}
	inheritsKubelet := func(h *snapshot.Host) bool { return h.Facts.Processes[component.Kubelet].Inherited }
	if c.Process.Inherited && c.Runner.Pod && slices.ContainsFunc(v.Managed, inheritsKubelet) {
		return true // Slipway's API server verifies each kubelet's certificate
	}
	if v.Paused {
		return v.Stalled() || component.DefinitionOf(c.Name).OwnImage(h.Components) != "" // the file's image has the new version
	}
	if v.Due != nil {
		return c.Name != component.Kubelet || !v.MustCatchUp(h)
	}
	return v.awaitsTurn(h, c.Name)
}

// ComponentStep installs, starts or awaits a component, and stops nothing.
func (v *View) ComponentStep(h *snapshot.Host, c *Change) plan.Step {
	installed := h.Installed(c.Name)
	step := h.StepOn(c.Name, c.reason(installed), c.Actions(v.Signer(h), v.Contents)...)
	if c.Runner != nil {
		step.Until, step.Installs = action.Healthy{Process: c.Name, Goal: c.Goal}, !installed
	}
	if component.DefinitionOf(c.Name).RunsPods {
		step.Revives = v.dormantPods(h)
	}
	return step
}

// dormantPods have a manifest, and are not seen to run. They start with the files
// that they have, so a change to those will cost a restart.
func (v *View) dormantPods(h *snapshot.Host) []action.Healthy {
	var pods []action.Healthy
	for _, name := range snapshot.AllPods {
		// A host on its way out has no such components, and counts for the quorum all the same.
		c := v.ChangeOf(h, name)
		_, hasManifest := h.Facts.Files[layout.Manifest(name)]
		belongsHere := c != NoChange || v.IsVoter(h)
		if hasManifest && !h.Facts.Processes[name].Running && h.Facts.EtcdData && belongsHere {
			pods = append(pods, action.Healthy{Process: name, Goal: c.Goal})
		}
	}
	return pods
}

// Withheld says why nobody but a person may roll the applied spec out, or "".
func (v *View) Withheld() string {
	hasMoved := func(m state.Member) bool {
		h := v.HostOf(m)
		return h != nil && h.IP() != m.Address
	}
	switch {
	case v.Applied.Halted != "":
		return "the last rollout was halted"
	case v.Applied.Partial:
		return "the cluster file was applied only in part"
	case v.Applied.Revision != release.Revision:
		return "the cluster file was applied by Slipway " + v.Applied.Slipway
	case v.HasOtherSecrets():
		return "the secrets here are not those that were applied"
	case v.Identity.Rotation != nil:
		return "a rotation is not finished"
	case versions.AimOf(v.Upgrade).Kubernetes != v.Applied.Kubernetes || !v.AtRest():
		return "a change of versions is not finished"
	case slices.ContainsFunc(v.Voters(), hasMoved):
		return "the move of an etcd member to another address is not finished"
	}
	return ""
}

// HasOtherSecrets says that this workstation's secrets are not those that were applied.
func (v *View) HasOtherSecrets() bool { return v.secretsDigest() != v.Applied.Secrets }
