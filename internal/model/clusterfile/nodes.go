package clusterfile

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Role is what a node is for.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)

// Node is one host.
type Node struct {
	// The Node's name, with the same rules as the cluster's. Default: the host's own name in lower case.
	Name string `json:"name,omitempty"`
	// The host's address inside the cluster, or a list with one for each family, or a host name. A name is resolved on
	// this machine when the node joins, and the node keeps that address.
	Address networking.Addresses `json:"address" required:"true"`
	// What the node is for. It is required, unless the file has pools: they choose from the hosts that have none.
	Role Role `json:"role,omitempty" enum:"control-plane,worker"`
	// Whether the host is on its way out. No pool takes it, and one with replaceAfter has it replaced.
	Retired bool `json:"retired,omitempty"`
	// The groups whose settings the node takes. A later one wins.
	Groups []string `json:"groups,omitempty"`
	Settings

	// addressName is the address if that is a host name, and addressAt says where the file has it.
	addressName string
	addressAt   *yamltree.Problem
}

// Settings are the fields that the cluster, a group or a node may set. A list
// is nil when unset, and empty but not nil after "[]", as in "taints: []".
type Settings struct {
	// How to log in to the host.
	SSH SSH `json:"ssh,omitzero"`
	// The failure domain of the host, such as its rack. It becomes the label topology.kubernetes.io/zone.
	Zone string `json:"zone,omitempty"`
	// Labels of the Node. A key that ends in - is removed from it. A key with no value has the empty one. KEY and KEY-
	// cancel each other when inherited, and cannot be in the same map. kubernetes.io/hostname, kubernetes.io/os,
	// kubernetes.io/arch and keys under slipway/ can be neither set nor removed.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations of the Node. A key that ends in - is removed from it. The rules are those of labels.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Taints of the Node. An empty list lets a control-plane node run workloads. Each is a map or KEY[=VALUE]:EFFECT,
	// and a new node has them from the moment that it registers. KEY- removes a taint with any effect, and KEY:EFFECT-
	// with one. A list that only removes keeps the other inherited taints.
	Taints []nodemeta.Taint `json:"taints,omitzero"`
	// Settings of each part of Kubernetes. A worker ignores the control-plane components that it inherits, and cannot
	// set them itself.
	Components Components `json:"components,omitzero"`
	// The container runtime.
	Runtime Runtime `json:"runtime,omitzero"`
	// Where data is kept. These are fixed once the host is installed.
	Paths Paths `json:"paths,omitzero"`
	// Whether every run leaves the node out. Allowed on a node or in a group. A node's false overrides its group. A
	// worker in maintenance is not contacted. A control-plane host still is, since it counts for the quorum and keeps
	// the records, and at least one must be out of maintenance.
	Maintenance *bool `json:"maintenance,omitempty"`
}

// IP is the node's address inside the cluster.
func (n Node) IP() netip.Addr { return n.Address.First() }

// nodeAddresses lists the addresses of each node. They are the nodes' own, and not copies.
func (c *Cluster) nodeAddresses() []networking.Addresses {
	return lists.Map(c.Nodes, func(n Node) networking.Addresses { return n.Address })
}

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
		for _, role := range c.rolesOf(*n) {
			as := *n
			as.Role = role
			c.checkHostFiles(&as, sources[i])
		}
		checkPaths(n, sources[i])
		c.checkRuntime(n, sources[i])
	}
	c.checkDistinctNodes(nodes, sources)
	c.checkKubelets(root, sources, given)
	c.checkPodCapacity(root, sources)
	c.checkMaintenance(root, sources)
	c.checkScripts(root)
	// The cluster's own defaults come last. Otherwise a node's jump hosts would inherit the
	// cluster's login instead of the node's.
	c.SSH = c.SSH.withDefaults(netip.Addr{})
	return nil
}

// Unlisted returns a node for a host that the file no longer lists, with the cluster's settings and the login that is on
// record. Call it after Resolve. The recorded user counts only if neither the cluster nor the environment names one.
func (c *Cluster) Unlisted(r state.MembershipNode, role Role) Node {
	if i := slices.IndexFunc(c.Candidates(), func(n Node) bool { return n.Name == r.Name && n.IP() == r.Address }); i >= 0 {
		n := c.Candidates()[i]
		n.Role = role
		return n
	}
	n := Node{Name: r.Name, Address: networking.Addresses{r.Address}, Role: role}
	login := SSH{Host: r.SSHHost, Port: r.SSHPort, User: cmp.Or(c.SSH.User, r.SSHUser)}
	// The record does not say whether 22 was only the default.
	login.explicitPort = r.SSHPort == defaultSSHPort && c.SSH.GivenPort() != 0
	n.inherit(c.overlay(Settings{SSH: login}))
	n.SSH = n.SSH.Pin(r.AddressName, r.Address)
	return n
}

// inherit lays the node's own settings over those of the cluster and its groups.
func (n *Node) inherit(settings Settings) {
	n.Settings = settings.overlay(n.Settings)
	n.SSH.Host = cmp.Or(n.SSH.Host, n.addressName)
	n.SSH = n.SSH.withDefaults(n.IP())
	n.keepToRole()
	if n.Runtime.Endpoint != "" {
		n.Runtime.Registries, n.Runtime.Patches, n.Paths.Containerd = nil, nil, ""
	}
}

// keepToRole drops the settings that the node's role has no use for.
func (n *Node) keepToRole() {
	if n.Role == Worker {
		n.Components, n.Paths.Etcd = Components{Kubelet: n.Components.Kubelet}, ""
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
			e.Get("name").Fail("duplicate node: %s on %s is also named %s", first.Path(), first.Where(), yamltree.Quote(n.Name))
		}
		twice := false
		for _, addr := range n.Address {
			if first := addresses.Again(addr, e); first != nil {
				e.Get("address").Fail("duplicate node: %s on %s also has the address %s", first.Path(), first.Where(), addr)
				twice = true
			}
		}
		if twice || n.SSH.Host == "" || sources[i].Last("ssh", "port").Failed || sources[i].Last("ssh", "jump").Failed {
			continue
		}
		if first := routes.Again(n.SSH.route(), e); first != nil {
			e.Get("ssh").Fail("duplicate node: %s on %s is also reached at %s", first.Path(), first.Where(), n.SSH.route())
		}
	}
}

// InMaintenance reports whether every run leaves the node out.
func (n Node) InMaintenance() bool { return n.Maintenance != nil && *n.Maintenance }

// checkMaintenance makes sure that at least one control-plane node is not in maintenance.
func (c *Cluster) checkMaintenance(root *yamltree.Element, sources []yamltree.Layers) {
	if e := root.Get("maintenance"); e.Given() {
		e.FailKey(`misplaced key "maintenance": it belongs on a node or in a group`)
		return
	}
	first := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Role == ControlPlane })
	takesPart := func(n Node) bool { return slices.Contains(c.rolesOf(n), ControlPlane) && !n.InMaintenance() }
	if first >= 0 && !slices.ContainsFunc(c.Nodes, takesPart) {
		sources[first].Last("maintenance").Fail("every control-plane node is in maintenance; at least one must take part in a run")
	}
}

// checkPodCapacity makes sure that every node can get a part of each pod range.
func (c *Cluster) checkPodCapacity(root *yamltree.Element, sources []yamltree.Layers) {
	size := c.Size(ControlPlane) + c.Size(Worker)
	for i, n := range c.Nodes {
		flags := n.Components.ControllerManager.Args
		if slices.Contains(c.rolesOf(n), ControlPlane) && !c.Network.CheckRoom(root.Get("network"), size, flags, sources[i]) {
			return
		}
	}
}
