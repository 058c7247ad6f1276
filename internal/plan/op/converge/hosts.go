package converge

import (
	"path"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// HostComponents gives each host its components, as soon as what each needs is
// up to date. All that must restart on a host does so in one restart.
func HostComponents(v *desired.View) plan.Verdict {
	// The pod network can have all its routes only once the API knows every node.
	late := len(lists.Without(v.Managed, func(h *snapshot.Host) bool { return registers(v, h) }))
	var steps []plan.Step
	for _, h := range v.Managed {
		if h.Facts.Restarting != nil {
			continue
		}
		for _, c := range v.Changes(h) {
			switch {
			case c.UpToDate() || !v.InScope(c) || v.MustRestart(h, c):
			case v.Busy[plan.Key{Node: h.Name, Component: c.Name}]:
			case slices.ContainsFunc(c.Needs, func(need string) bool { return !v.CanLeanOn(h, need) }):
			case !v.MayRun(h, c) || (c.Pull != nil || c.IsOwnPod()) && v.RuntimeChanges(h):
			case c.Name == component.APIServer && !h.Serves(component.Etcd) && v.MustRestart(h, v.ChangeOf(h, component.Etcd)):
				// It could not become ready, and would keep its etcd's repair waiting.
			case c.Name == component.APIServer && awaitsFirstServer(v, h):
			case c.Name == component.PodNetwork && late > 0:
				if c.Launches() && registers(v, h) && late <= maxStragglers {
					step := v.ComponentStep(h, c)
					step.Until = action.Healthy{Process: c.Name, Goal: state.Goal{Fingerprint: c.Goal.Fingerprint}}
					steps = append(steps, step)
				}
			case component.IsOwn(c.Name) && v.Unwanted(h) != nil:
				// One that has left the file may hold the port that this one needs.
			case v.AwaitsAPI(h, c):
			case followsKubernetes(c) && !h.Installed(c.Name) && v.OpensAfterUploads():
				// Its version would depend on which host's upload ends first, and no plan could say whether it must restart.
			case c.Name == component.OwnFiles && h.Serves(component.Kubelet) && slices.ContainsFunc(c.StaleFiles, h.HasFile):
				step := h.Rolled(v.ComponentStep(h, c))
				if slices.ContainsFunc(v.Changes(h), func(c *desired.Change) bool { return c.Runner != nil && !c.Healthy() }) {
					step.Disruption.Class = plan.ClassRepair // the files that it has may be the cause
				}
				steps = append(steps, step)
			default:
				steps = append(steps, v.ComponentStep(h, c))
			}
		}
		if set := v.RestartSet(h); len(set) > 0 {
			steps = append(steps, v.RestartStep(h, set))
		}
	}
	return plan.Offer(steps...)
}

// followsKubernetes says that a component's version is that of Kubernetes.
func followsKubernetes(c *desired.Change) bool {
	return c.Name == component.Kubelet || slices.Contains(snapshot.APIPods, c.Name)
}

// awaitsFirstServer says that a new cluster's API server is to start after another's. Those that start together all
// race to make the same default objects.
func awaitsFirstServer(v *desired.View, h *snapshot.Host) bool {
	if v.Bootstrapped || h.Installed(component.APIServer) {
		return false
	}
	members := v.InitialMemberHosts()
	isUp := func(member *snapshot.Host) bool { return member.Serves(component.APIServer) }
	return len(members) > 0 && members[0] != h && !slices.ContainsFunc(members, isUp)
}

// maxStragglers is how many hosts may have yet to register when the pod networks of the others start. While more are to
// come, each host would report a different list of nodes.
const maxStragglers = 8

// registers says that the API has a host's Node, or is about to.
func registers(v *desired.View, h *snapshot.Host) bool {
	if v.Observed.API.Get() == nil || !h.Serves(component.Kubelet) {
		return false
	}
	kubelet := v.ChangeOf(h, component.Kubelet)
	return !v.LacksNode(h) || !kubelet.Expired && (!kubelet.Launches() || v.AwaitsStage(h, kubelet))
}

// RetireProcesses stops the processes that have left the file, host by host. One that is broken need not wait its turn.
func RetireProcesses(v *desired.View) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.Managed {
		names := v.Unwanted(h)
		if names == nil || h.Facts.Restarting != nil {
			continue
		}
		step := h.Rolled(h.Step(plan.KindComponents, "stop and remove"))
		step.Names = names
		for _, name := range names {
			step.Actions, step.Disruption.Stops[name] = append(step.Actions, action.Retire{Process: name}), true
		}
		if !slices.ContainsFunc(names, h.Serves) {
			step.Disruption.Class = plan.ClassRepair
		}
		steps = append(steps, step)
	}
	return plan.Offer(steps...)
}

// RemoveLeftovers removes the files that no component wants any more, once no process
// that was started with them is left.
func RemoveLeftovers(v *desired.View) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.Managed {
		if v.Unsettled(h) {
			continue
		}
		var paths []string
		for path := range h.Facts.Files {
			if _, wanted := v.RenderingOf(h).Files[path]; !wanted {
				paths = append(paths, path)
			}
		}
		// These stay until the host is cleaned: the link to a former member's data, and plugins that another pod network may use.
		paths = slices.DeleteFunc(paths, func(name string) bool {
			return name == layout.EtcdData || path.Dir(name) == layout.CNIBin && slices.Contains(release.CNIPlugins(), path.Base(name))
		})
		if slices.Sort(paths); len(paths) > 0 {
			steps = append(steps, h.Step(plan.KindFiles, "remove "+plan.BaseNames(paths), action.RemoveFiles{Paths: paths}))
		}
	}
	return plan.Offer(steps...)
}

// MarkSecrets tells a host of the files that have become secrets without changing, so that no later diff shows them. A
// diff hides those that not everyone may read in any case.
func MarkSecrets(v *desired.View) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.Managed {
		var unmarked []action.FileRef
		for _, c := range v.Changes(h) {
			for _, f := range c.Files {
				if !f.Secret || slices.Contains(h.Facts.OpenSecrets, f.Path) {
					continue
				}
				if want := c.Described[f.Path]; want.Open() && want == h.Facts.Files[f.Path] {
					v.Contents[want.Digest] = f.Content
					unmarked = lists.AppendNew(unmarked, action.FileRef{Path: f.Path, File: want, Secret: true})
				}
			}
		}
		if len(unmarked) > 0 && !v.Unsettled(h) {
			names := plan.BaseNames(lists.Map(unmarked, func(f action.FileRef) string { return f.Path }))
			steps = append(steps, h.Step(plan.KindFiles, "mark "+names+" as secret", action.PutFiles{Files: unmarked}))
		}
	}
	return plan.Offer(steps...)
}

// AwaitEarlierRestarts waits out the restarts that an interrupted run left on hosts.
// They go on by themselves, and nothing is decided until they have ended.
func AwaitEarlierRestarts(v *desired.View) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.Reachable {
		if h.Facts.Restarting != nil && !v.Disrupted[h.IP()] && v.Holds(h) {
			steps = append(steps, h.AwaitRestart())
		}
	}
	return plan.OfferFirst(steps...)
}

// RegisterLostNodes has a kubelet restarted whose Node was deleted under it, since it registers only when it
// starts. That is judged at first sight: later, a kubelet may merely be about to register.
func RegisterLostNodes(v *desired.View) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.Managed {
		touched := func(s plan.Step) bool { return s.Host == h.IP() && slices.Contains(s.Components(), component.Kubelet) }
		if v.Nodeless[h.IP()] && v.LacksNode(h) && v.Has(h, component.Kubelet) && !slices.ContainsFunc(v.Run.Done, touched) {
			request := action.RequestRestart{Process: component.Kubelet, Request: state.Request{ID: "register", Open: true}}
			steps = append(steps, h.Step(plan.KindRequest, "it has no Node: record the request to restart kubelet", request))
		}
	}
	return plan.OfferFirst(steps...)
}
