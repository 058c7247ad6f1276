package spec

import (
	"maps"
	"net/netip"
	"slices"
)

// maxInherited bounds the sum, over all nodes, of what each takes from the
// cluster and its groups. A value counts for one, as do 64 bytes of a configuration.
const maxInherited = 4 * MaxValues

// layers are the places that a node's settings come from, the weakest first.
type layers []*element

// last returns what the strongest layer that sets the key has for it.
func (l layers) last(keys ...string) *element {
	for _, layer := range slices.Backward(l[1:]) {
		if e := layer.find(keys...); e != nil && e.given() {
			return e
		}
	}
	return l[0].get(keys...)
}

// resolveNodes gives each node the settings of the cluster and its groups, and
// checks what only the result can show.
func (c *Cluster) resolveNodes(root *element, given coverage) error {
	groups := map[string]*element{}
	weights := map[*element]int{root: inheritedWeight(root)}
	for _, group := range root.get("groups").keys() {
		groups[group.name()], weights[group] = group, inheritedWeight(group)
	}
	nodes := root.get("nodes").items()
	sources := make([]layers, len(c.Nodes))
	inherited := 0
	for i := range c.Nodes {
		sources[i] = append(layers{root}, groupsOf(nodes[i], groups, root.get("groups"))...)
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
			settings = settings.overlay(c.Groups[group.name()])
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
	// Only now, or the nodes' hops would take the cluster's login and not their node's.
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

func inheritedWeight(settings *element) int {
	var weigh func(e *element) int
	weigh = func(e *element) int {
		weight := 1 + len(e.json)/64
		for _, child := range e.children {
			weight += weigh(child)
		}
		return weight
	}
	weight := 0
	for _, key := range []string{"ssh", "labels", "annotations", "taints", "components", "runtime"} {
		weight += weigh(settings.get(key))
	}
	return weight
}

// groupsOf returns the groups that a node names, and reports those that do not exist.
func groupsOf(node *element, groups map[string]*element, defined *element) layers {
	var found layers
	listed := firstSeen[string]{}
	for _, item := range node.get("groups").items() {
		name := item.text()
		group, ok := groups[name]
		switch {
		case listed.again(name, item) != nil:
			item.fail("the group %s is listed twice", quote(name))
		case ok:
			found = append(found, group)
		case defined.failed || item.saturated():
		case len(groups) == 0:
			item.fail("unknown group %s; the file defines no groups", quote(name))
		case len(groups) > 100:
			item.fail("unknown group %s", quote(name))
		default:
			best, _ := nearest(name, slices.Sorted(maps.Keys(groups)))
			item.fail("unknown group %s; did you mean %s?", quote(name), quote(best))
		}
	}
	return found
}

// firstSeen remembers where each thing that must be unique was first given.
type firstSeen[K comparable] map[K]*element

// again returns the earlier element with that key, if any. The zero key never repeats.
func (seen firstSeen[K]) again(key K, e *element) *element {
	var zero K
	first := seen[key]
	if first == nil && key != zero {
		seen[key] = e
	}
	return first
}

func (c *Cluster) checkDistinctNodes(nodes []*element, sources []layers) {
	names, addresses, routes := firstSeen[string]{}, firstSeen[netip.Addr]{}, firstSeen[string]{}
	for i, n := range c.Nodes {
		e := nodes[i]
		if first := names.again(n.Name, e); first != nil {
			e.get("name").fail("duplicate node: %s on line %d is also named %s", first.path(), first.line(), quote(n.Name))
		}
		twice := false
		for _, addr := range n.Address {
			if first := addresses.again(addr, e); first != nil {
				e.get("address").fail("duplicate node: %s on line %d also has the address %s", first.path(), first.line(), addr)
				twice = true
			}
		}
		if twice || n.SSH.Host == "" || sources[i].last("ssh", "port").failed || sources[i].last("ssh", "jump").failed {
			continue
		}
		if first := routes.again(n.SSH.route(), e); first != nil {
			e.get("ssh").fail("duplicate node: %s on line %d is also reached at %s", first.path(), first.line(), n.SSH.route())
		}
	}
}
