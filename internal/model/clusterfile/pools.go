package clusterfile

import (
	"maps"
	"net/netip"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Pool asks for a number of nodes from the hosts that have no role.
type Pool struct {
	// A name that is unique in the list.
	Name string `json:"name" required:"true"`
	// The role that its nodes get.
	Role Role `json:"role" required:"true" enum:"control-plane,worker"`
	// How many nodes it has. A lower count removes none.
	Count validate.Count `json:"count" required:"true"`
	// The hosts that it may take, by their labels, as kubectl's --selector has it. A host's zone counts as the label
	// topology.kubernetes.io/zone. Default: all.
	Selector string `json:"selector,omitempty"`
	// How long after a node's repair has failed slipway serve -f replaces it with a spare. With it, serve also replaces
	// the nodes that are retired. It needs repair.after. Default: no node is replaced.
	ReplaceAfter metav1.Duration `json:"replaceAfter,omitzero"`

	selector labels.Selector
}

// Matches reports whether the pool may take a host.
func (p Pool) Matches(n Node) bool {
	has := labels.Set{}
	if maps.Copy(has, n.Labels); n.Zone != "" {
		has[corev1.LabelTopologyZone] = n.Zone
	}
	return p.selector != nil && p.selector.Matches(has)
}

// Choice says which hosts the pools have taken.
type Choice struct {
	// Members has the pool of each node, by name. The file may have ceased to list some of them.
	Members map[string]string
	// Silent are the hosts that may hold the cluster, if none that answers does.
	Silent []string
}

// Pools returns the file's. An applied spec has none, so the hosts have no say in what is replaced.
func (c *Cluster) Pools() []Pool { return c.pools }

// Pool returns the zero value if the file has none of that name.
func (c *Cluster) Pool(name string) Pool {
	return lists.Find(c.pools, func(p Pool) bool { return p.Name == name })
}

// Candidates are the hosts that the file gives no role, whether or not a pool has taken them.
func (c *Cluster) Candidates() []Node {
	if c.choice != nil {
		return c.candidates
	}
	return lists.Filter(c.Nodes, isCandidate)
}

func isCandidate(n Node) bool { return n.Role == "" }

// Choice is nil except in the result of With.
func (c *Cluster) Choice() *Choice { return c.choice }

// With returns a resolved file as a cluster whose pools have the chosen hosts. Until then, Nodes has every candidate, without a role.
func (c *Cluster) With(choice Choice) *Cluster {
	chosen := *c
	chosen.choice, chosen.candidates, chosen.Nodes = &choice, c.Candidates(), nil
	for _, n := range c.Nodes {
		if isCandidate(n) {
			if n.Role = c.Pool(choice.Members[n.Name]).Role; isCandidate(n) {
				continue
			}
			n.keepToRole()
		}
		chosen.Nodes = append(chosen.Nodes, n)
	}
	return &chosen
}

// checkPools checks the pools, and gives each its selector.
func (c *Cluster) checkPools(root *yamltree.Element) {
	validate.ItemNames(root.Get("pools"))
	for i, e := range root.Get("pools").Items() {
		p := &c.pools[i]
		var err error
		if p.selector, err = labels.Parse(p.Selector); err != nil {
			e.Get("selector").Fail("must be a selector of labels, such as disk=ssd,rack!=a: %v", err)
		}
		if p.ReplaceAfter.Duration > 0 && !root.Get("repair", "after").Given() {
			e.Get("replaceAfter").FailKey("a node is replaced once its repair has failed, so also set repair.after")
		}
	}
	for _, node := range root.Get("nodes").Items() {
		switch {
		case node.Get("role").Given() || node.Failed:
		case !root.Get("pools").Given() || len(c.pools) == 0 && !root.Get("pools").Failed:
			node.Require(reflect.TypeFor[Node](), "role")
		case node.Get("name").Text() == "":
			node.Get("name").Fail("a host without a role is for the pools, and needs a name")
		}
	}
}

// rolesOf returns the roles that a host has or may get.
func (c *Cluster) rolesOf(n Node) []Role {
	if !isCandidate(n) || len(c.pools) == 0 {
		return []Role{n.Role}
	}
	var roles []Role
	for _, p := range c.pools {
		if p.Matches(n) {
			roles = lists.AppendNew(roles, p.Role)
		}
	}
	return roles
}

// Size returns how many nodes of a role the file asks for.
func (c *Cluster) Size(role Role) (size int) {
	for _, n := range c.Nodes {
		if n.Role == role {
			size++
		}
	}
	for _, p := range c.pools {
		if p.Role == role && c.choice == nil {
			size += int(p.Count)
		}
	}
	return size
}

// IsHighlyAvailable says that the control plane is large enough to do without one of its nodes.
func (c *Cluster) IsHighlyAvailable() bool { return c.Size(ControlPlane) >= 3 }

// HasFixed reports whether the file itself gives a role to the node of that name or address. Ask it of the file, before With.
func (c *Cluster) HasFixed(name string, address netip.Addr) bool {
	return slices.ContainsFunc(c.Nodes, func(n Node) bool { return !isCandidate(n) && (n.Name == name || n.IP() == address) })
}
