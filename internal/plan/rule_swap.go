package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// unfinishedSwaps waits out the swaps that an interrupted run left on hosts.
// They go on by themselves, and nothing is decided until they have ended.
func unfinishedSwaps(v *View) Verdict {
	var steps []Step
	for _, h := range v.reachable {
		if h.facts.Swapping != nil && !v.disrupted[h.IP()] && v.holds(h) {
			steps = append(steps, h.awaitSwap())
		}
	}
	return Verdict{steps: steps, hold: len(steps) > 0}
}

func (h *Host) awaitSwap() Step {
	step := h.step(KindEarlierRestart, "wait for an earlier run's restart of "+strings.Join(h.facts.Swapping, ", "))
	step.Until = Settled{}
	return step
}

// An API server that is unready beside a healthy etcd gets startAllowance from
// its start, and at least shortPatience from now, before it is restarted.
const (
	startAllowance = 90 * time.Second
	shortPatience  = 15 * time.Second
)

func (v *View) stuck(h *Host, c *Change) bool {
	return c.Name == component.APIServer && (v.bootstrapped || c.process.Age > startAllowance) && c.process.Running && !c.process.Healthy && h.serves(component.Etcd)
}

func (v *View) mustRestart(h *Host, c *Change) bool {
	return c.process.Running && c.launches() || v.stuck(h, c)
}

// swapSet lists what can and must restart on a host now, in the order of starting.
func (v *View) swapSet(h *Host) []*Change {
	if h.facts.Swapping != nil || !slices.ContainsFunc(v.changes(h), func(c *Change) bool { return v.mustRestart(h, c) }) {
		return nil
	}
	var set []*Change
	// A kubelet of a new minor takes the static pods for other ones, and would
	// replace them all at once. They are stopped in order instead.
	kubelet := v.changeOf(h, component.Kubelet)
	podsFollow := kubelet.changesMinor() && v.inScope(kubelet) && !v.awaitsStage(h, kubelet)
	for _, c := range v.changes(h) {
		switch pod := c.Runner != nil && c.Runner.Pod; {
		case podsFollow && pod && c.process.Healthy && slices.ContainsFunc(set, (*Change).changesMinor):
			set = append(set, c)
		case !v.inScope(c) || v.awaitsStage(h, c) || v.repairFailed(c) || v.withholds(h, c):
		case !v.mayRun(h, c) || c.pull != nil && v.runtimeChanges(h):
		case c.Name == component.VirtualIP && !v.mayBid(h) && !slices.ContainsFunc(set, func(c *Change) bool { return c.Name == component.APIServer }):
		case slices.ContainsFunc(c.Needs, func(need string) bool { return !v.canLeanOn(h, need) }):
		case v.mustRestart(h, c) && !v.busy[Key{h.Name, c.Name}]:
			set = append(set, c)
		}
	}
	// A repair has no way back and does not wait its turn, so it takes nothing
	// healthy along.
	if slices.ContainsFunc(set, func(c *Change) bool { return !c.healthy() }) {
		set = slices.DeleteFunc(set, (*Change).healthy)
	}
	// The API server goes with its etcd, so that it hands its clients over
	// instead of failing their requests.
	in := func(name string) bool {
		return slices.ContainsFunc(set, func(c *Change) bool { return c.Name == name })
	}
	if api := v.changeOf(h, component.APIServer); in(component.Etcd) && !in(component.APIServer) && api.process.Healthy {
		if api.launches() {
			// Its own changes are outside this run, so it restarts as it is.
			api = &Change{Component: &component.Component{Name: api.Name}, process: api.process}
			api.Goal.Fingerprint = api.process.Fingerprint
		}
		set = slices.Insert(set, slices.IndexFunc(set, func(c *Change) bool { return c.Name == component.Etcd })+1, api)
	}
	return set
}

func (v *View) swapStep(h *Host, set []*Change) Step {
	swap := Swap{Signer: v.signer(h), Lifetime: v.goal.Cluster.PKI.Leaf(), Revert: true}
	step := h.rolled(h.step(KindComponents, ""))
	step.Disruption.renews = !slices.ContainsFunc(set, func(c *Change) bool { return !c.onlyRenews() })
	var parts, causes []string
	var pulls, drain, before, after []Action
	for _, c := range set {
		parts, causes = append(parts, c.Name), append(causes, c.causes.Texts()...)
		step.Disruption.stops[c.Name] = true
		addTarget(&swap, c, v.contents)
		pulls = append(pulls, c.pull...)
		if !c.healthy() {
			// Nothing good to go back to, and no reason to wait in line.
			swap.Revert, step.Disruption.class = false, ClassRepair
		}
		if c.Name == component.Kubelet && v.node(h).Ready {
			swap.Targets[len(swap.Targets)-1].Node = h.Name
		}
		if c.Name == component.Etcd && c.changesMinor() {
			before = append(before, v.etcdMinorStep(h, c, &swap)...)
		}
		if c.Name == component.Kubelet && (c.changesMinor() || component.NeedsDrain(c.process.Pinned, c.Runner.Pinned)) {
			swap.Clear = component.ManagerState()
			// The kubelet may recreate the static pods, to move them between cgroups.
			step.Disruption.stops[component.Etcd], step.Disruption.stops[component.APIServer] = true, true
			step.Undo, after = append(step.Undo, Uncordon{h.Name}), append(after, Uncordon{h.Name})
			if !v.node(h).Drained {
				drain = []Action{v.drainNode(h)}
			}
		}
		if holder := v.leaseHeld(h, c.Name); holder != "" && !v.outOfSpace() {
			after = append(after, ReleaseLease{c.Name, holder})
			// A standby is healthy whatever its settings: controllers start only in the leader.
			if c.Name == component.ControllerManager && h.customisesControllers() {
				after = append(after, AwaitLeader{c.Name})
			}
		}
	}
	if drain != nil && v.isVoter(h) {
		// A drain can take minutes, so the gate judges the swap anew after it.
		step.Names, step.Reason, step.Impact, step.Actions = []string{component.Kubelet}, "drain"+pruneClause(v.prunes[h.Name]), Drain, drain
		return step
	}
	if slices.Contains(parts, component.Etcd) && v.replacesExpired() {
		step.Disruption.class = ClassObsolete
	} else if slices.Contains(parts, component.Etcd) && h.serves(component.Etcd) {
		before = append(before, v.handOver(h)...)
		if m := v.Observed.Etcd.Get().Find(h.member()); m != nil && m.Address != h.IP() && len(v.voters()) > 1 {
			// Its peers must look for it at the new address. There is a way back only
			// while the host still has the old one.
			before, swap.Revert = append(before, MoveMember{h.member()}), swap.Revert && slices.Contains(h.facts.System.Addresses, m.Address)
			if swap.Revert {
				step.Undo = append(step.Undo, MoveMember{m.Member})
			}
		}
	}
	step.Causes = distinct(causes)
	step.Names, step.Reason = parts, "restart: "+strings.Join(step.Causes, ", ")
	if len(causes) == 0 {
		step.Reason = "restart if it stays unready beside a healthy etcd"
		swap.Patience = max(shortPatience, startAllowance-set[0].process.Age)
	}
	if drain != nil {
		step.Impact, step.Reason = Drain, "drain, and "+step.Reason+pruneClause(v.prunes[h.Name])
	}
	step.Actions = slices.Concat(pulls, drain, before, []Action{swap}, after)
	return step
}

// etcdMinorStep adds what etcd's move to a new minor needs to the swap's last
// target, and returns the actions to come first.
func (v *View) etcdMinorStep(h *Host, c *Change, swap *Swap) []Action {
	// With its last member the cluster's own version rises, and shuts the old minor out.
	if !slices.ContainsFunc(v.voters(), func(m state.Member) bool {
		other := v.hostOf(m)
		return other != nil && other != h && other.facts != nil && release.MinorOf(other.facts.Processes[c.Name].Artifact.Version) == release.MinorOf(c.process.Artifact.Version)
	}) {
		target := &swap.Targets[len(swap.Targets)-1]
		for _, f := range c.staleFiles {
			target.Stays = append(target.Stays, f.Path)
		}
	}
	const firstWithStorageVersion = 6
	if minor := release.MinorOf(c.process.Artifact.Version); minor >= firstWithStorageVersion && c.process.Healthy {
		return []Action{AwaitStorage{minor}}
	}
	return nil
}

func addTarget(s *Swap, c *Change, contents map[string][]byte) {
	target := wire.SwapTarget{Goal: c.Goal}
	if target.Runner.Name = c.Name; c.Runner != nil {
		target.Runner = *c.Runner
	} else {
		target.AsIs = true
	}
	s.Targets = append(s.Targets, target)
	s.Dirs, s.Labels, s.Certificates = append(s.Dirs, c.missingDirs...), append(s.Labels, c.Labels...), append(s.Certificates, c.staleCerts...)
	for _, ref := range c.refs(contents) {
		if !slices.Contains(s.Files, ref) { // components can share a file
			s.Files = append(s.Files, ref)
		}
	}
}

// distinct drops repeats and keeps the order.
func distinct(texts []string) []string {
	seen := make(map[string]bool, len(texts))
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
		repeats := seen[text]
		seen[text] = true
		return repeats
	})
}

// leaseHeld returns the lease's holder if the host's process is the leader. A
// holder is the host's own name, an underscore and a random part.
func (v *Snapshot) leaseHeld(h *Host, process string) string {
	if api := v.Observed.API.Get(); api != nil && h.facts != nil && strings.HasPrefix(api.Leaders[process], h.facts.System.Hostname+"_") {
		// Hosts with one host name cannot be told apart.
		twins := slices.ContainsFunc(v.reachable, func(other *Host) bool {
			return other != h && other.facts.System.Hostname == h.facts.System.Hostname
		})
		if !twins {
			return api.Leaders[process]
		}
	}
	return ""
}

// handOver passes etcd's leadership on, should the host have it by then.
func (v *Snapshot) handOver(h *Host) []Action {
	for _, m := range v.voters() {
		if heir := v.hostOf(m); heir != nil && heir != h && heir.isControlPlane() && !heir.removed && v.steady(heir, component.Etcd) {
			return []Action{HandOver{From: h.Name, To: heir.Name}}
		}
	}
	return nil
}
