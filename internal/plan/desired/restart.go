package desired

import (
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/kubeletconf"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// An API server that is unready beside a healthy etcd gets startAllowance from
// its start, and at least shortPatience from now, before it is restarted.
const (
	startAllowance = 90 * time.Second
	shortPatience  = 15 * time.Second
)

// stuck says that an API server runs beside a healthy etcd, and does not become ready.
func (v *View) stuck(h *snapshot.Host, c *Change) bool {
	hadItsTime := v.Bootstrapped || c.Process.Age > startAllowance
	return c.Name == component.APIServer && hadItsTime && c.Process.Running && !c.Process.Healthy && h.Serves(component.Etcd)
}

// awaitsItsEtcd says that an API server may be unready only for want of its etcd. Until that shows, a restart would count
// as a repair, and have no way back.
func (v *View) awaitsItsEtcd(h *snapshot.Host, c *Change) bool {
	return c.Name == component.APIServer && c.Process.Running && !c.Process.Healthy && !h.Serves(component.Etcd) && !c.Expired
}

// MustRestart says that a running process has to be stopped and started.
func (v *View) MustRestart(h *snapshot.Host, c *Change) bool {
	return c.Process.Running && c.Launches() || v.stuck(h, c)
}

// RestartSet lists what can and must restart on a host now, in the order of starting.
func (v *View) RestartSet(h *snapshot.Host) []*Change {
	if h.Facts.Restarting != nil || !slices.ContainsFunc(v.Changes(h), func(c *Change) bool { return v.MustRestart(h, c) }) {
		return nil
	}
	var set []*Change
	in := func(name string) bool { return includes(set, name) }
	// A kubelet of a new minor takes the static pods for other ones, and would
	// replace them all at once. They are stopped in order instead.
	kubelet := v.ChangeOf(h, component.Kubelet)
	podsFollow := kubelet.ChangesMinor() && v.InScope(kubelet) && !v.AwaitsStage(h, kubelet)
	for _, c := range v.Changes(h) {
		switch pod := c.Runner != nil && c.Runner.Pod; {
		case podsFollow && pod && c.Process.Healthy && slices.ContainsFunc(set, (*Change).ChangesMinor):
			set = append(set, c)
		case !v.InScope(c) || v.AwaitsStage(h, c) || v.repairFailed(c) || v.withholds(h, c):
		case !v.MayRun(h, c) || c.Pull != nil && v.RuntimeChanges(h):
		case v.AwaitsAPI(h, c) && !in(component.APIServer):
		case v.awaitsItsEtcd(h, c) && !in(component.Etcd):
		case v.reachesOlderServers(h, c, set):
		case slices.ContainsFunc(c.Needs, func(need string) bool { return !v.CanLeanOn(h, need) }):
		case v.MustRestart(h, c) && !v.Busy[plan.Key{Node: h.Name, Component: c.Name}]:
			set = append(set, c)
		}
	}
	// A repair has no way back and does not wait its turn, so it takes nothing
	// healthy along.
	if !lists.All(set, (*Change).Healthy) {
		set = slices.DeleteFunc(set, (*Change).Healthy)
	}
	// The API server goes with its etcd, so that it hands its clients over
	// instead of failing their requests.
	if api := v.ChangeOf(h, component.APIServer); in(component.Etcd) && !in(component.APIServer) && api.Process.Healthy {
		if api.Launches() {
			api = api.AsItIs() // its own changes are outside this run
		}
		set = slices.Insert(set, slices.IndexFunc(set, func(c *Change) bool { return c.Name == component.Etcd })+1, api)
	}
	return set
}

// goesAlong says that a process is in a set only for the sake of another: an API server for its etcd, or a balancer
// for a kubelet that goes ahead.
func (v *View) goesAlong(h *snapshot.Host, c *Change, set []*Change) bool {
	switch c.Name {
	case component.APIServer:
		return len(c.Causes) == 0 && includes(set, component.Etcd)
	case component.Balancer:
		return v.goesAhead(h) && includes(set, component.Kubelet)
	}
	return false
}

func includes(set []*Change, name string) bool {
	return slices.ContainsFunc(set, func(c *Change) bool { return c.Name == name })
}

// RestartStep restarts a host's processes in one transaction, after any drain or handover that they need.
func (v *View) RestartStep(h *snapshot.Host, set []*Change) plan.Step {
	restart := action.Restart{Signer: v.Signer(h), Lifetime: v.Goal.Cluster.PKI.Leaf(), Revert: true}
	step := h.Rolled(h.Step(plan.KindComponents, ""))
	step.Disruption.Renews = lists.All(set, (*Change).onlyRenews)
	var parts, causes []string
	var pulls, drain, before, after []action.Action
	for _, c := range set {
		parts, causes = append(parts, c.Name), append(causes, c.Causes.texts()...)
		step.Disruption.Stops[c.Name] = true
		if v.goesAlong(h, c, set) {
			step.Companions = append(step.Companions, c.Name)
		}
		addTarget(&restart, c, v.Contents)
		pulls = append(pulls, c.Pull...)
		if !c.Healthy() {
			// Nothing good to go back to, and no reason to wait in line.
			restart.Revert, step.Disruption.Class = false, plan.ClassRepair
		}
		if c.Name == component.Kubelet && v.Node(h).Ready {
			restart.Targets[len(restart.Targets)-1].Node = h.Name
		}
		if c.Name == component.Etcd && c.ChangesMinor() {
			before = append(before, v.etcdMinorStep(h, c, &restart)...)
		}
		if c.Name == component.Kubelet && c.Runner != nil && (c.ChangesMinor() || kubeletconf.NeedsDrain(c.Process.Pinned, c.Runner.Pinned)) {
			restart.Clear = kubeletconf.ManagerState()
			// The kubelet may recreate the static pods, to move them between cgroups.
			step.Disruption.Stops[component.Etcd], step.Disruption.Stops[component.APIServer] = true, true
			if upgrade := v.ProxyUpgradeOn(h); upgrade != nil && c.ChangesMinor() && c.Healthy() {
				after, causes = append(after, *upgrade), append(causes, v.proxyCause())
				restart.Targets[len(restart.Targets)-1].ProxyFollows = true
			}
			step.Undo, after = append(step.Undo, action.Uncordon{Node: h.Name}), append(after, action.Uncordon{Node: h.Name})
			if !v.Node(h).Drained {
				evictions := v.DrainNode(h)
				evictions.HostStaysUp = true
				drain = []action.Action{evictions}
			}
		}
		if holder := v.LeaseHeld(h, c.Name); holder != "" && !v.OutOfSpace() {
			after = append(after, action.ReleaseLease{Lease: c.Name, Holder: holder})
			// A standby is healthy whatever its settings: controllers start only in the leader.
			if c.Name == component.ControllerManager && h.CustomisesControllers() {
				after = append(after, action.AwaitLeader{Lease: c.Name})
			}
		}
	}
	if drain != nil && v.IsVoter(h) {
		// A drain can take minutes, so the gate judges the restart anew after it.
		step.Names, step.Reason = []string{component.Kubelet}, "drain"+plan.PruneClause(v.Prunes[h.Name])
		step.Impact, step.Actions = plan.Drain, drain
		return step
	}
	if slices.Contains(parts, component.Etcd) && v.replacesExpired() {
		step.Disruption.Class = plan.ClassObsolete
	} else if slices.Contains(parts, component.Etcd) && h.Serves(component.Etcd) {
		before = append(before, v.HandOver(h)...)
		if m := v.Observed.Etcd.Get().Find(h.Member()); m != nil && m.Address != h.IP() && len(v.Voters()) > 1 {
			// Its peers must look for it at the new address. There is a way back only
			// while the host still has the old one.
			before = append(before, action.MoveMember{Member: h.Member()})
			restart.Revert = restart.Revert && slices.Contains(h.Facts.System.Addresses, m.Address)
			if restart.Revert {
				step.Undo = append(step.Undo, action.MoveMember{Member: m.Member})
			}
		}
	}
	step.Causes = lists.Distinct(causes)
	step.Names, step.Reason = parts, "restart: "+strings.Join(step.Causes, ", ")
	if len(causes) == 0 {
		step.Reason = "restart if it stays unready beside a healthy etcd"
		restart.Patience = max(shortPatience, startAllowance-set[0].Process.Age)
	}
	if drain != nil {
		step.Impact, step.Reason = plan.Drain, "drain, and "+step.Reason+plan.PruneClause(v.Prunes[h.Name])
	}
	step.Actions = slices.Concat(pulls, drain, before, []action.Action{restart}, after)
	return step
}

// etcdMinorStep adds what etcd's move to a new minor needs to the restart's last
// target, and returns the actions to come first.
func (v *View) etcdMinorStep(h *snapshot.Host, c *Change, restart *action.Restart) []action.Action {
	minor := release.MinorOf(c.Process.Artifact.Version)
	keepsOldMinor := func(m state.Member) bool {
		other := v.HostOf(m)
		return other != nil && other != h && other.Facts != nil && release.MinorOf(other.Facts.Processes[c.Name].Artifact.Version) == minor
	}
	// Once the last member has moved, etcd raises the cluster's version and shuts the old minor out. That one cannot be reverted.
	if !slices.ContainsFunc(v.Voters(), keepsOldMinor) {
		target := &restart.Targets[len(restart.Targets)-1]
		for _, f := range c.StaleFiles {
			target.Stays = append(target.Stays, f.Path)
		}
	}
	const firstWithStorageVersion = 6
	if minor >= firstWithStorageVersion && c.Process.Healthy {
		return []action.Action{action.AwaitStorage{Minor: minor}}
	}
	return nil
}

func addTarget(restart *action.Restart, c *Change, contents map[string][]byte) {
	target := agentapi.RestartTarget{Goal: c.Goal}
	if target.Runner.Name = c.Name; c.Runner != nil {
		target.Runner = *c.Runner
	} else {
		target.AsIs = true
	}
	restart.Targets = append(restart.Targets, target)
	restart.Dirs = append(restart.Dirs, c.missingDirs...)
	restart.Labels = append(restart.Labels, c.Labels...)
	restart.Certificates = append(restart.Certificates, c.staleCerts...)
	for _, ref := range c.refs(contents) {
		if !slices.Contains(restart.Files, ref) { // components can share a file
			restart.Files = append(restart.Files, ref)
		}
	}
}

// DrainNode may destroy only those pods without a controller that the plan has named.
func (v *View) DrainNode(h *snapshot.Host) action.DrainNode {
	return action.DrainNode{Node: h.Name, Timeout: v.Goal.Cluster.Rollout.Drain(), Prunes: v.Prunes[h.Name]}
}

// replacesExpired says that etcd's members cannot talk to each other again until most of
// them have been restarted, whatever their old connections make them seem to do now.
func (v *View) replacesExpired() bool {
	r := v.Identity.Rotation
	return r != nil && r.Stage == state.ReplaceStage && slices.Contains(r.CAs, state.EtcdCA)
}

// repairFailed says that a process is left as it is for now, so that the healthy ones beside it can get their edits.
func (v *View) repairFailed(c *Change) bool {
	repairsIt := func(s plan.Step) bool { return s.Repairs() && slices.Contains(s.Components(), c.Name) }
	return !c.Healthy() && slices.ContainsFunc(v.Run.Failed, repairsIt)
}
