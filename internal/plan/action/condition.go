package action

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Healthy holds once a process on the step's host has reached its goal.
type Healthy struct {
	Process string
	Goal    state.Goal
}

func (u Healthy) Predict(_ *state.Cluster, h *state.Host) {
	p := h.Processes[u.Process]
	h.Processes[u.Process] = state.Process{
		Running:     true,
		Healthy:     true,
		Fingerprint: u.Goal.Fingerprint,
		Report:      u.Goal.Reports,
		Pinned:      p.Pinned,
		Artifact:    p.Artifact,
		Request:     p.Request,
		Inherited:   p.Inherited,
	}
	if u.Process == component.Etcd {
		h.EtcdData = true
	}
	triedWithoutIt := !p.Healthy || h.DataPath.LacksProbe()
	if u.Process == component.PodNetwork && triedWithoutIt {
		h.DataPath = nil
	}
}

// Answering holds once etcd and the API can both be observed.
type Answering struct{ Members []state.Member }

func (u Answering) Predict(c *state.Cluster, _ *state.Host) {
	if c.Etcd.Get() == nil {
		etcd := &state.Etcd{}
		for _, member := range u.Members {
			etcd.Members = append(etcd.Members, state.EtcdMember{Member: member})
		}
		c.Etcd = state.Observed(etcd, nil)
	}
	if c.API.Get() == nil {
		c.API = state.Observed(&state.API{Nodes: map[string]state.Node{}, Objects: map[state.ObjectRef]json.RawMessage{}}, nil)
	}
}

// Settled holds once a restart that an earlier run began has ended, either way.
type Settled struct{}

func (Settled) Predict(c *state.Cluster, h *state.Host) {
	// Whether the restart succeeds or is reverted is not known, so the plan assumes that it must be made again.
	for _, name := range h.Restarting {
		p := h.Processes[name]
		p.Running, p.Healthy, p.Outdated = true, true, true
		if api := c.API.Get(); api != nil && p.Pinned != nil && api.Nodes[h.Identity.Node].Drained {
			p.Pinned = maps.Clone(p.Pinned)
			for field := range p.Pinned {
				p.Pinned[field] = "unknown"
			}
		}
		h.Processes[name] = p
	}
	h.Restarting = nil
}

// Unlisted holds once the kubernetes Service no longer leads to an address.
type Unlisted struct{ Address netip.Addr }

func (u Unlisted) Predict(c *state.Cluster, _ *state.Host) {
	api := c.API.Get()
	api.Endpoints = slices.DeleteFunc(api.Endpoints, func(addr netip.Addr) bool { return addr == u.Address })
}

// Leading holds once a controller manager has kept its lease for a while.
type Leading struct{}

func (Leading) Predict(c *state.Cluster, _ *state.Host) { c.API.Get().NewLeader = false }

// Ready holds once the Nodes are Ready and the workloads serve on them.
type Ready struct {
	// Nodes are those whose hosts can be reached.
	Nodes     []string
	Workloads []component.Workload
	// Bare says that the pod network is the operator's to install, so a Node may wait for it.
	Bare bool
	// Unproxied says that the Service proxy is the operator's to install too. Without it CoreDNS cannot reach the API.
	Unproxied bool
	// Held says that no controller replaces a DaemonSet's pods, so that the rollout can stop at any node.
	Held bool
}

// AwaitsProxy says that no CoreDNS is ready, and that the lack of the operator's Service proxy may be why.
func (u Ready) AwaitsProxy(api *state.API) bool {
	return u.Unproxied && !slices.ContainsFunc(api.Pods, func(p state.Pod) bool { return p.Ready })
}

// Lacks says what is missing, or "" if nothing is, and names the pod that is to
// blame if there is one.
func (u Ready) Lacks(api *state.API) (string, *state.Pod) {
	nodes, networked := map[string]bool{}, false
	for _, name := range u.Nodes {
		nodes[name], networked = true, networked || api.Nodes[name].Ready
		if node, registered := api.Nodes[name]; !registered {
			return "node " + name + " has not registered", nil
		} else if !node.Ready && (!u.Bare || !node.AwaitsNetwork()) {
			return "node " + name + " is not Ready: " + node.Problem, nil
		}
	}
	for _, w := range u.Workloads {
		if (u.Bare && !networked || u.AwaitsProxy(api)) && w.NeedsNetwork() {
			continue
		}
		ready, elsewhere := 0, 0
		unplaced := ""
		for _, pod := range api.Pods {
			switch {
			case pod.App != w.App:
			case pod.Node == "":
				unplaced = ": " + pod.Problem
			case !nodes[pod.Node]:
				elsewhere++
			case pod.Fingerprint == w.Fingerprint && !pod.Ready:
				return fmt.Sprintf("pod %s on %s is not ready: %s", pod.Name, pod.Node, pod.Problem), &pod
			case pod.Fingerprint == w.Fingerprint:
				ready++
			}
		}
		if want := u.wanted(api, w, elsewhere); ready < want {
			return fmt.Sprintf("%d of %d %s pods are up to date and ready%s", ready, want, w.App, unplaced), nil
		}
	}
	return "", nil
}

// Each proven pod of a DaemonSet lets so many more be replaced at once, up to a limit.
const (
	rolloutGrowth = 4
	maxReplacing  = 50
)

// Replaceable returns the old pods of a DaemonSet that Slipway may delete now, in the order of the Nodes. That is faster
// than the DaemonSet's controller, which takes one node at a time. The first pod is left to the controller, unless that
// is held or is stuck at the pod of a dead node. A node keeps its rules while its kube-proxy restarts.
func (u Ready) Replaceable(api *state.API) []state.Pod {
	dead, place := false, map[string]int{}
	for i, name := range u.Nodes {
		place[name] = i + 1
	}
	for _, node := range api.Nodes {
		dead = dead || !node.Ready
	}
	var next []state.Pod
	for _, w := range u.Workloads {
		var old []state.Pod
		proven := 0
		for _, pod := range api.Pods {
			switch {
			case w.Replicas != 0 || pod.App != w.App || place[pod.Node] == 0:
			case !pod.Ready && pod.Fingerprint != w.Fingerprint && u.Held:
				next = append(next, pod) // it serves nobody
			case !pod.Ready:
			case pod.Fingerprint == w.Fingerprint:
				proven++
			default:
				old = append(old, pod)
			}
		}
		slices.SortFunc(old, func(a, b state.Pod) int { return place[a.Node] - place[b.Node] })
		limit := min(rolloutGrowth*proven, maxReplacing)
		if dead || u.Held {
			limit = max(limit, 1)
		}
		replacing := len(u.Nodes) - proven - len(old)
		next = append(next, old[:max(0, min(len(old), limit-replacing))]...)
	}
	return next
}

// BackFrom is the condition that the live nodes which a failed DaemonSet has touched have a pod of its previous objects again.
// api is from before those are applied. It asks for nothing of a Deployment, or if those objects end in the same pods.
func BackFrom(failed component.Workload, previous []apiobject.Object, api *state.API) Ready {
	back := failed
	if at := slices.IndexFunc(previous, func(o apiobject.Object) bool { return o.Ref.Kind == "DaemonSet" }); at >= 0 {
		back.Fingerprint = previous[at].PodFingerprint()
	}
	if back == failed {
		return Ready{}
	}
	until := Ready{Workloads: []component.Workload{back}, Held: true}
	untouched := map[string]bool{}
	for _, pod := range api.Pods {
		untouched[pod.Node] = untouched[pod.Node] || pod.App == failed.App && pod.Fingerprint != failed.Fingerprint
	}
	for _, name := range slices.Sorted(maps.Keys(api.Nodes)) {
		if api.Nodes[name].Ready && !untouched[name] {
			until.Nodes = append(until.Nodes, name)
		}
	}
	return until
}

// Stranded returns the pods of each workload that has all its replicas on nodes that are down. Kubernetes would replace
// them after five minutes, and not at all while most nodes are down.
func (u Ready) Stranded(api *state.API) []state.Pod {
	isLost := func(p state.Pod) bool {
		return p.Node != "" && !api.Nodes[p.Node].Ready && !slices.Contains(u.Nodes, p.Node)
	}
	var stranded []state.Pod
	for _, w := range u.Workloads {
		pods := lists.Filter(api.Pods, func(p state.Pod) bool { return p.App == w.App })
		if w.Replicas != 0 && lists.All(pods, isLost) {
			stranded = append(stranded, pods...)
		}
	}
	return stranded
}

// Replaced returns the nodes on which a DaemonSet's new pod is ready.
func (u Ready) Replaced(api *state.API) []string {
	var nodes []string
	for _, w := range u.Workloads {
		for _, pod := range api.Pods {
			if w.Replicas == 0 && pod.App == w.App && pod.Ready && pod.Fingerprint == w.Fingerprint {
				nodes = append(nodes, pod.Node)
			}
		}
	}
	return nodes
}

// wanted counts the pods that can be expected on the reachable nodes.
func (u Ready) wanted(api *state.API, w component.Workload, elsewhere int) int {
	if w.Replicas == 0 {
		return len(u.Nodes)
	}
	open := 0
	for _, name := range u.Nodes {
		if !slices.ContainsFunc(api.Nodes[name].Taints, component.Repels) {
			open++
		}
	}
	return max(1, min(w.Replicas-elsewhere, open))
}

func (u Ready) Predict(c *state.Cluster, _ *state.Host) {
	api := c.API.Get()
	api.Pods = nil
	for _, name := range u.Nodes {
		node := api.Nodes[name]
		node.Ready = true
		api.Nodes[name] = node
		for _, w := range u.Workloads {
			api.Pods = append(api.Pods, state.Pod{App: w.App, Node: name, Fingerprint: w.Fingerprint, Ready: true})
		}
	}
}

// Carrying holds once nodes reach the addresses that they did not.
type Carrying struct{ Paths map[string]state.Reach }

func (Carrying) Predict(c *state.Cluster, _ *state.Host) {
	for addr, fact := range c.Hosts {
		if h := fact.Get(); h != nil && h.DataPath != nil {
			repaired := *h
			repaired.DataPath = nil
			c.Hosts[addr] = state.Observed(&repaired, nil)
		}
	}
}
