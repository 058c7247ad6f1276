package convert

import (
	"fmt"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/lib/memo"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// conversion is the state of one call of Convert: the input, and the cluster that is being built from
// it.
type conversion struct {
	in Input
	// roots is all of the input.
	roots []*input.Value
	// cluster lacks the nodes, which are kept apart. Of its own Settings, only kube-proxy's count.
	cluster clusterfile.Cluster
	nodes   []*clusterfile.Node
	// hosts has the input's entry for each of nodes.
	hosts []*input.Value
	// warnings are the notes about something that the new cluster lacks, which come first.
	warnings, notes []string
	failures        input.Errors
	// tooLarge is set once the input has more hosts than a cluster may.
	tooLarge bool
	claims   map[slot]claim
	// overriders has the winner for each value that has lost a slot.
	overriders map[*input.Value]*input.Value
	objections memo.Table[string]
	// ruled has the variables of kubespray's that have been looked up for their reason.
	ruled map[*input.Value]bool
	// ipv6Fields are the values that give IPv6 ranges and addresses.
	ipv6Fields []*input.Value
	// inputMinor is the minor version of Kubernetes that the input names, or 0.
	inputMinor int
	// versioned has the flags and gates that are carried over as they were typed, and removed those that Kubernetes has lost.
	versioned map[string]bool
	removed   []string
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
	c.notes = lists.AppendNew(c.notes, fmt.Sprintf(format, args...))
}

func (c *conversion) warnf(format string, args ...any) {
	c.warnings = lists.AppendNew(c.warnings, fmt.Sprintf(format, args...))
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
func (c *conversion) set(to scope, edit func(*clusterfile.Settings), from ...*input.Value) bool {
	ok := input.Admit(c.settingsObjection(edit), from...)
	if ok {
		for _, s := range to {
			edit(s)
		}
	}
	return ok
}

// setCluster is like set, for a field of the cluster as a whole.
func (c *conversion) setCluster(edit func(*clusterfile.Cluster), from ...*input.Value) bool {
	ok := input.Admit(c.objection(edit), from...)
	if ok {
		edit(&c.cluster)
	}
	return ok
}

// setText is like setSlot, for one scalar. It does nothing if the scalar is not given.
func (c *conversion) setText(to scope, name string, v *input.Value, edit func(s *clusterfile.Settings, text string)) {
	if v.WantText() {
		c.setSlot(to, name, v.Text(), func(s *clusterfile.Settings) { edit(s, v.Text()) }, v)
	}
}

func put[M ~map[string]V, V any](m *M, key string, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}

// Several fields of the input may give one setting, and the last to be read wins.
// One that loses on every node is not in the new file, so it must be listed.

// slot is one setting of one node.
type slot struct {
	of   *clusterfile.Settings
	name string
}

// claim is the text in a slot, and the values that give it.
type claim struct {
	text string
	from []*input.Value
}

// setSlot is like set, for an edit that replaces the named setting with text. It records which values
// are overridden by that.
func (c *conversion) setSlot(to scope, name, text string, edit func(*clusterfile.Settings), from ...*input.Value) bool {
	if !c.set(to, edit, from...) {
		return false
	}
	for _, s := range to {
		// Nothing overrides a claim on the cluster's own Settings, so it would hide that a value
		// has lost on every node.
		if s == &c.cluster.Settings && len(to) > 1 {
			continue
		}
		held := c.claims[slot{s, name}]
		if held.text != text {
			for _, loser := range held.from {
				c.overriders[loser] = from[0]
			}
			held.from = nil
		}
		c.claims[slot{s, name}] = claim{text, append(held.from, from...)}
	}
	return true
}

// refuseOverridden lists the values that were overridden on every node.
func (c *conversion) refuseOverridden() {
	for _, held := range c.claims {
		for _, v := range held.from {
			delete(c.overriders, v)
		}
	}
	for loser, winner := range c.overriders {
		loser.Refuse(input.OverriddenBy(winner))
	}
}
