package convert

import (
	"fmt"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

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
	from []*value
}

// setSlot is like set, for an edit that replaces the named setting with text. It records which values
// are overridden by that.
func (c *conversion) setSlot(to scope, name, text string, edit func(*clusterfile.Settings), from ...*value) bool {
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
		loser.refuse(overriddenBy(winner))
	}
}

func overriddenBy(v *value) string { return fmt.Sprintf("%s:%d overrides it", v.file, v.line) }
