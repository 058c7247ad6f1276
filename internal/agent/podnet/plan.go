package podnet

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

// route leads to another node's pods. source is the address that this host's
// own packets take on it, whichever others its interface has.
type route struct {
	pods        netip.Prefix
	via, source netip.Addr
	// tunnel says that it goes through the VXLAN device.
	tunnel bool
}

// plan is what this host should have for one answer of the API.
type plan struct {
	// own is this node's pod range; zero while it has no usable one.
	own netip.Prefix
	// routes maps each wanted route to the node that it leads to.
	routes map[route]string
	// names are the nodes that own and routes cover, in the order given.
	names []string
	// problems keep the network from being whole.
	problems []error
}

// families returns the configuration once for each family of the cluster, the primary first.
func families(config daemon.PodNetworkConfig) []daemon.PodNetworkConfig {
	if !config.SecondPodCIDR.IsValid() {
		return []daemon.PodNetworkConfig{config}
	}
	second := config
	second.Address, second.PodCIDR = config.SecondAddress, config.SecondPodCIDR
	return []daemon.PodNetworkConfig{config, second}
}

// makePlan decides, for the family of the configuration's Address, on nodes, which are sorted
// by name. Other nodes that still lack a range or an address have no pods to reach, and are passed over.
func makePlan(config daemon.PodNetworkConfig, nodes []node) plan {
	p := plan{routes: make(map[route]string, len(nodes))}
	nodes = lists.Map(nodes, func(n node) node { return n.like(config.Address) })
	var ownProblem error
	if p.own, ownProblem = ownRange(config, nodes); ownProblem != nil {
		p.problems = append(p.problems, ownProblem)
	}
	holders := make(map[netip.Prefix]string, len(nodes))
	for _, n := range nodes {
		switch {
		case n.Name == config.Node:
			if p.own.IsValid() {
				p.names = append(p.names, n.Name)
			}
		case !n.PodCIDR.IsValid() || !n.Address.IsValid():
		case n.Address == config.Address:
			// A Node left from this host's earlier name has no pods any more.
		case !within(config.PodCIDR, n.PodCIDR):
			p.problems = append(p.problems, outside(config, n))
		case n.PodCIDR.Overlaps(p.own):
			p.problems = append(p.problems, fmt.Errorf("pod range %s of node %s overlaps this node's %s", n.PodCIDR, n.Name, p.own))
		case holders[n.PodCIDR] != "":
			p.problems = append(p.problems, fmt.Errorf("nodes %s and %s both have pod range %s", holders[n.PodCIDR], n.Name, n.PodCIDR))
		default:
			holders[n.PodCIDR] = n.Name
			p.routes[route{pods: n.PodCIDR, via: n.Address, source: config.Address}] = n.Name
			p.names = append(p.names, n.Name)
		}
	}
	return p
}

func ownRange(config daemon.PodNetworkConfig, nodes []node) (netip.Prefix, error) {
	for _, n := range nodes {
		switch {
		case n.Name != config.Node:
		case !n.PodCIDR.IsValid():
			return netip.Prefix{}, fmt.Errorf("waiting for node %s to be given a pod range", n.Name)
		case !within(config.PodCIDR, n.PodCIDR):
			return netip.Prefix{}, outside(config, n)
		default:
			return n.PodCIDR, nil
		}
	}
	return netip.Prefix{}, fmt.Errorf("waiting for node %s to register", config.Node)
}

func within(outer, inner netip.Prefix) bool {
	return inner.Bits() >= outer.Bits() && outer.Contains(inner.Addr())
}

func outside(config daemon.PodNetworkConfig, n node) error {
	return fmt.Errorf("pod range %s of node %s is outside the cluster's %s", n.PodCIDR, n.Name, config.PodCIDR)
}

// diffRoutes returns the routes to delete, in the order given, and those to
// add after that, by address.
func diffRoutes(have []route, want map[route]string) (stale, missing []route) {
	present := make(map[route]bool, len(have))
	for _, r := range have {
		present[r] = true
		if _, ok := want[r]; !ok {
			stale = append(stale, r)
		}
	}
	for r := range want {
		if !present[r] {
			missing = append(missing, r)
		}
	}
	slices.SortFunc(missing, func(a, b route) int { return a.pods.Compare(b.pods) })
	return stale, missing
}
