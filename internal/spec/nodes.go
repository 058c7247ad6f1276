package spec

import (
	"maps"
	"net/netip"
	"path"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// maxInherited bounds the sum, over all nodes, of what each takes from the
// cluster and its groups. A value counts for one, as do 64 bytes of a configuration.
const maxInherited = 4 * maxValues

// layers are the places that a node's settings come from, the weakest first.
type layers []*element

// last returns what the strongest layer that sets the key has for it.
func (l layers) last(keys ...string) *element {
	for _, layer := range slices.Backward(l[1:]) {
		if e := layer.get(keys...); e.given() {
			return e
		}
	}
	return l[0].get(keys...)
}

// resolveNodes gives each node the settings of the cluster and its groups, and
// checks what only the result can show.
func (c *Cluster) resolveNodes(root *element) error {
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
			return refusal(nodes[i].line(), nodes[i].place().Column, "the settings that the nodes inherit are too large in all")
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
		checkHostFiles(n, sources[i])
	}
	c.checkDistinctNodes(nodes, sources)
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
		n.Components = Components{Kubelet: n.Components.Kubelet}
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
	for _, key := range []string{"ssh", "labels", "annotations", "taints", "components"} {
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
		if first := addresses.again(n.IP(), e); first != nil {
			e.get("address").fail("duplicate node: %s on line %d also has the address %s", first.path(), first.line(), n.IP())
			continue
		}
		if n.SSH.Host == "" || sources[i].last("ssh", "port").failed || sources[i].last("ssh", "jump").failed {
			continue
		}
		if first := routes.again(n.SSH.route(), e); first != nil {
			e.get("ssh").fail("duplicate node: %s on line %d is also reached at %s", first.path(), first.line(), n.SSH.route())
		}
	}
}

// checkHostFiles finds the files and mounts of one host that get in each other's way.
func checkHostFiles(n *Node, sources layers) {
	type placed struct {
		File
		at *element
	}
	var all []placed
	byPath := map[string]placed{}
	for _, part := range n.Components.hostParts() {
		if len(part.files) == 0 {
			continue
		}
		mounts := map[string]string{}
		for _, m := range part.mounts {
			mounts[m.MountPath] = m.Name
		}
		for i, item := range sources.last("components", part.key, "files").items() {
			f := placed{part.files[i], item.get("path")}
			if f.at.failed {
				continue
			}
			if mount, ok := mounts[f.Path]; ok {
				f.at.fail("the mount %s has the same path in the pod, so remove it: files are mounted by themselves", quote(mount))
			}
			if first, ok := byPath[f.Path]; ok && !sameContent(f.File, first.File) {
				f.at.fail("line %d writes another content or mode to the same path of the same host", first.at.line())
			}
			all, byPath[f.Path] = append(all, f), f
		}
	}
	for _, f := range all {
		for folder := path.Dir(f.Path); len(folder) > 1; folder = path.Dir(folder) {
			if other, ok := byPath[folder]; ok {
				f.at.fail("%s is a file, on line %d, and cannot be a folder too", quote(folder), other.at.line())
			}
		}
	}
}

func sameContent(a, b File) bool {
	if a.Content.Secret != nil && b.Content.Secret != nil {
		return a.Mode == b.Mode && *a.Content.Secret == *b.Content.Secret
	}
	return a.Mode == b.Mode && a.Content == b.Content && a.Source == b.Source
}

// checkPodCapacity makes sure that every node can get a part of the pod range.
func (c *Cluster) checkPodCapacity(root *element, sources []layers) {
	pods := firstRange(c.Network.PodCIDRs)
	if !pods.IsValid() {
		return
	}
	for i, n := range c.Nodes {
		if n.Role != ControlPlane {
			continue
		}
		mask, at := 24, root.get("network", "podCIDRs")
		for _, flag := range []string{"node-cidr-mask-size", "node-cidr-mask-size-ipv4"} {
			values := n.Components.ControllerManager.Args[flag]
			if len(values) == 0 {
				continue
			}
			given := sources[i].last("components", keyControllerManager, "args", flag)
			var err error
			if mask, err = strconv.Atoi(values[len(values)-1]); err != nil || mask < 1 || mask > 30 {
				given.fail("must be a prefix length from 1 to 30")
				return
			}
			if !at.is(yaml.SequenceNode) {
				at = given
			}
		}
		if room := 1 << mask >> pods.Bits(); room < len(c.Nodes) {
			at.fail("the pod range %s has room for %d of the %d nodes at /%d each; widen network.podCIDRs, or raise the controller manager's node-cidr-mask-size",
				pods, room, len(c.Nodes), mask)
			return
		}
	}
}
