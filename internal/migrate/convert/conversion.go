package convert

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/memo"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// conversion is the state of one call of Convert: the input, and the cluster that is being built from
// it.
type conversion struct {
	in Input
	// roots is all of the input.
	roots []*value
	// cluster lacks the nodes, which are kept apart. Of its own Settings, only kube-proxy's count.
	cluster clusterfile.Cluster
	nodes   []*clusterfile.Node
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

// assemble returns a copy of the cluster with its nodes in place.
func (c *conversion) assemble() *clusterfile.Cluster {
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

// noteNetwork notes that the pod network and kube-proxy's mode change. This holds for every tool, and
// no field of the input stands for it.
func (c *conversion) noteNetwork(pods, proxy string) {
	c.notef("Slipway's builtin pod network, which has no NetworkPolicy, replaces %s.", pods)
	c.notef("kube-proxy runs in nftables mode, in place of %s.", proxy)
}

// scope is the Settings that a field goes to.
type scope []*clusterfile.Settings

func only(n *clusterfile.Node) scope { return scope{&n.Settings} }

// everywhere returns the Settings of the nodes so far, and the cluster's own, which hold kube-proxy's.
func (c *conversion) everywhere() scope {
	all := scope{&c.cluster.Settings}
	for _, n := range c.nodes {
		all = append(all, &n.Settings)
	}
	return all
}

// set applies an edit to each Settings of the scope, and reports whether it did. If the edit is
// refused, the values that it comes from are listed with the reason.
func (c *conversion) set(to scope, edit func(*clusterfile.Settings), from ...*value) bool {
	ok := admit(c.settingsObjection(edit), from...)
	if ok {
		for _, s := range to {
			edit(s)
		}
	}
	return ok
}

// setCluster is like set, for a field of the cluster as a whole.
func (c *conversion) setCluster(edit func(*clusterfile.Cluster), from ...*value) bool {
	ok := admit(c.objection(edit), from...)
	if ok {
		edit(&c.cluster)
	}
	return ok
}

// setText is like setSlot, for one scalar. It does nothing if the scalar is not given.
func (c *conversion) setText(to scope, name string, v *value, edit func(s *clusterfile.Settings, text string)) {
	if v.wantText() {
		c.setSlot(to, name, v.text(), func(s *clusterfile.Settings) { edit(s, v.text()) }, v)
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
