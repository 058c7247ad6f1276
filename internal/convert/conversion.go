package convert

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/memo"
	"github.com/slipway-k8s/slipway/internal/spec"
)

// conversion is a cluster in the making.
type conversion struct {
	in Input
	// roots is all of the input.
	roots []*value
	// cluster has its nodes in nodes, and no Settings but kube-proxy's.
	cluster spec.Cluster
	nodes   []*spec.Node
	// hosts has the input's entry for each of nodes.
	hosts    []*value
	notes    []string
	failures Errors
	// tooLarge is set once the input has more hosts than a cluster may.
	tooLarge bool
	claims   map[slot]claim
	// overriders has the winner for each value that has lost a slot.
	overriders map[*value]*value
	objections memo.Table[string]
}

func newConversion(in Input, documents []*value) *conversion {
	return &conversion{
		in: in, roots: documents,
		claims: map[slot]claim{}, overriders: map[*value]*value{},
	}
}

func (c *conversion) whole() *spec.Cluster {
	whole := c.cluster
	whole.Components.Kubelet.Config = nil // the nodes have what is left of it
	for _, n := range c.nodes {
		whole.Nodes = append(whole.Nodes, *n)
	}
	return &whole
}

func (c *conversion) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

// noteNetwork tells of the two differences that every tool has without a field to say so.
func (c *conversion) noteNetwork(pods, proxy string) {
	c.notef("Slipway's builtin pod network, which has no NetworkPolicy, replaces %s.", pods)
	c.notef("kube-proxy runs in nftables mode, in place of %s.", proxy)
}

// scope is the Settings that a field goes to.
type scope []*spec.Settings

func only(n *spec.Node) scope { return scope{&n.Settings} }

// everywhere is the nodes so far, and the cluster for the sake of kube-proxy.
func (c *conversion) everywhere() scope {
	all := scope{&c.cluster.Settings}
	for _, n := range c.nodes {
		all = append(all, &n.Settings)
	}
	return all
}

// set carries values over by an edit of each Settings, or lists them with the reason.
func (c *conversion) set(to scope, edit func(*spec.Settings), from ...*value) bool {
	ok := admit(c.settingsObjection(edit), from...)
	if ok {
		for _, s := range to {
			edit(s)
		}
	}
	return ok
}

// setCluster is set for a field of the cluster as a whole.
func (c *conversion) setCluster(edit func(*spec.Cluster), from ...*value) bool {
	ok := admit(c.objection(edit), from...)
	if ok {
		edit(&c.cluster)
	}
	return ok
}

// setText is setSlot for one scalar, if it is given.
func (c *conversion) setText(to scope, name string, v *value, edit func(s *spec.Settings, text string)) {
	if v.wantText() {
		c.setSlot(to, name, v.text(), func(s *spec.Settings) { edit(s, v.text()) }, v)
	}
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func put[M ~map[string]V, V any](m *M, key string, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}
