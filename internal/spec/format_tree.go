package spec

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file rearranges the YAML trees that Format writes. Like the cluster
// file's layers, it merges mappings and takes everything else as a whole.

func newMapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }

func mappingOf(key string, value *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{textNode(key), value}}
}

// valueOf returns nil for a key that the mapping lacks.
func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

func sameNode(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameNode)
}

func bothMappings(a, b *yaml.Node) bool {
	return a.Kind == yaml.MappingNode && b.Kind == yaml.MappingNode
}

// graft adds to a mapping what another has. Of two values that are no mappings, its own stays.
func graft(to, from *yaml.Node) {
	for pair := range slices.Chunk(from.Content, 2) {
		if there := valueOf(to, pair[0].Value); there == nil {
			to.Content = append(to.Content, pair...)
		} else if there.Kind == yaml.MappingNode {
			graft(there, pair[1])
		}
	}
}

// subtract takes from a mapping what another has too, and the mappings that this empties.
func subtract(from, other *yaml.Node) {
	var kept []*yaml.Node
	for pair := range slices.Chunk(from.Content, 2) {
		switch twin := valueOf(other, pair[0].Value); {
		case twin == nil:
		case bothMappings(pair[1], twin):
			if subtract(pair[1], twin); len(pair[1].Content) == 0 {
				continue
			}
		case sameNode(pair[1], twin):
			continue
		}
		kept = append(kept, pair...)
	}
	from.Content = kept
}

// intersect returns a new mapping with what two have in common.
func intersect(a, b *yaml.Node) *yaml.Node {
	common := newMapping()
	for pair := range slices.Chunk(a.Content, 2) {
		switch twin := valueOf(b, pair[0].Value); {
		case twin == nil:
		case bothMappings(pair[1], twin):
			if inner := intersect(pair[1], twin); len(inner.Content) > 0 {
				common.Content = append(common.Content, pair[0], inner)
			}
		case sameNode(pair[1], twin):
			common.Content = append(common.Content, pair...)
		}
	}
	return common
}

// hoist takes out of the mappings what all of them have, but for some keys, and returns it.
func hoist(mappings []*yaml.Node, except ...string) *yaml.Node {
	if len(mappings) == 0 {
		return newMapping()
	}
	common := mappings[0]
	for _, m := range mappings {
		common = intersect(common, m)
	}
	for _, key := range except {
		if value := valueOf(common, key); value != nil {
			subtract(common, mappingOf(key, value))
		}
	}
	for _, m := range mappings {
		subtract(m, common)
	}
	return common
}

// foldedWidth is about the most that is written on one line in brackets.
const foldedWidth = 90

// foldShort writes short lists of scalars, and short items of a list, on one line.
func foldShort(n *yaml.Node) {
	for _, child := range n.Content {
		foldShort(child)
		if (child.Kind == yaml.SequenceNode || n.Kind == yaml.SequenceNode) && child.Kind != yaml.ScalarNode && flatWidth(child) <= foldedWidth {
			child.Style = yaml.FlowStyle
		}
	}
}

// flatWidth is over foldedWidth for a node that holds a mapping or several lines.
func flatWidth(n *yaml.Node) int {
	width := len(n.Value) + 2
	for _, child := range n.Content {
		if child.Kind == yaml.MappingNode || strings.Contains(child.Value, "\n") {
			return foldedWidth + 1
		}
		width += flatWidth(child)
	}
	return width
}
