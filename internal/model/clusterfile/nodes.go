package clusterfile

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// maxInherited bounds the sum, over all nodes, of what each takes from the
// cluster and its groups. A value counts for one, as do 64 bytes of a configuration.
const maxInherited = 4 * yamltree.MaxValues

// resolveNodes gives each node the settings of the cluster and its groups, and
// checks what only the result can show.
func (c *Cluster) resolveNodes(root *yamltree.Element, given coverage) error {
	groups := map[string]*yamltree.Element{}
	weights := map[*yamltree.Element]int{root: inheritedWeight(root)}
	for _, group := range root.Get("groups").Keys() {
		groups[group.Name()], weights[group] = group, inheritedWeight(group)
	}
	nodes := root.Get("nodes").Items()
	sources := make([]yamltree.Layers, len(c.Nodes))
	inherited := 0
	for i := range c.Nodes {
		sources[i] = append(yamltree.Layers{root}, groupsOf(nodes[i], groups, root.Get("groups"))...)
		// Each layer is laid over a copy of all those before it.
		for j, layer := range sources[i] {
			inherited += weights[layer] * (len(sources[i]) - j)
		}
		if inherited > maxInherited {
			return nodes[i].Abort("the settings that the nodes inherit are too large in all")
		}
	}

	for i := range c.Nodes {
		n := &c.Nodes[i]
		settings := c.Settings
		for _, group := range sources[i][1:] {
			settings = settings.overlay(c.Groups[group.Name()])
		}
		n.inherit(settings)
		sources[i] = append(sources[i], nodes[i])
		c.checkHostFiles(n, sources[i])
		checkPaths(n, sources[i])
		c.checkRuntime(n, sources[i])
	}
	c.checkDistinctNodes(nodes, sources)
	c.checkKubelets(root, sources, given)
	c.checkPodCapacity(root, sources)
	c.checkMaintenance(root, sources)
	// The cluster's own defaults come last. Otherwise a node's jump hosts would inherit the
	// cluster's login instead of the node's.
	c.SSH = c.SSH.withDefaults(netip.Addr{})
	return nil
}

// inherit lays the node's own settings over those of the cluster and its groups.
func (n *Node) inherit(settings Settings) {
	n.Settings = settings.overlay(n.Settings)
	n.SSH = n.SSH.withDefaults(n.IP())
	if n.Role == Worker {
		n.Components, n.Paths.Etcd = Components{Kubelet: n.Components.Kubelet}, ""
	}
	if n.Runtime.Endpoint != "" {
		n.Runtime.Registries, n.Runtime.Patches, n.Paths.Containerd = nil, nil, ""
	}
}

func inheritedWeight(settings *yamltree.Element) int {
	var weigh func(e *yamltree.Element) int
	weigh = func(e *yamltree.Element) int {
		weight := 1 + len(e.JSON)/64
		for _, child := range e.Children {
			weight += weigh(child)
		}
		return weight
	}
	weight := 0
	for _, key := range []string{"ssh", "labels", "annotations", "taints", "components", "runtime"} {
		weight += weigh(settings.Get(key))
	}
	return weight
}

// groupsOf returns the groups that a node names, and reports those that do not exist.
func groupsOf(node *yamltree.Element, groups map[string]*yamltree.Element, defined *yamltree.Element) yamltree.Layers {
	var found yamltree.Layers
	listed := yamltree.FirstSeen[string]{}
	for _, item := range node.Get("groups").Items() {
		name := item.Text()
		group, ok := groups[name]
		switch {
		case listed.Again(name, item) != nil:
			item.Fail("the group %s is listed twice", yamltree.Quote(name))
		case ok:
			found = append(found, group)
		case defined.Failed || item.TooManyProblems():
		case len(groups) == 0:
			item.Fail("unknown group %s; the file defines no groups", yamltree.Quote(name))
		case len(groups) > 100:
			item.Fail("unknown group %s", yamltree.Quote(name))
		default:
			best, _ := yamltree.Nearest(name, slices.Sorted(maps.Keys(groups)))
			item.Fail("unknown group %s; did you mean %s?", yamltree.Quote(name), yamltree.Quote(best))
		}
	}
	return found
}

func (c *Cluster) checkDistinctNodes(nodes []*yamltree.Element, sources []yamltree.Layers) {
	names, addresses, routes := yamltree.FirstSeen[string]{}, yamltree.FirstSeen[netip.Addr]{}, yamltree.FirstSeen[string]{}
	for i, n := range c.Nodes {
		e := nodes[i]
		if first := names.Again(n.Name, e); first != nil {
			e.Get("name").Fail("duplicate node: %s on line %d is also named %s", first.Path(), first.Line(), yamltree.Quote(n.Name))
		}
		twice := false
		for _, addr := range n.Address {
			if first := addresses.Again(addr, e); first != nil {
				e.Get("address").Fail("duplicate node: %s on line %d also has the address %s", first.Path(), first.Line(), addr)
				twice = true
			}
		}
		if twice || n.SSH.Host == "" || sources[i].Last("ssh", "port").Failed || sources[i].Last("ssh", "jump").Failed {
			continue
		}
		if first := routes.Again(n.SSH.route(), e); first != nil {
			e.Get("ssh").Fail("duplicate node: %s on line %d is also reached at %s", first.Path(), first.Line(), n.SSH.route())
		}
	}
}
