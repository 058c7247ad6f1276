package yamltree

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// This file rearranges syntax trees before they are written. It merges and compares mappings key by
// key, and treats every other value as a whole.

// NewMapping returns an empty mapping.
func NewMapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }

// MappingOf returns a mapping with one key.
func MappingOf(key string, value *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{TextNode(key), value}}
}

// ValueOf returns the value of a key, or nil if the mapping lacks it.
func ValueOf(mapping *yaml.Node, key string) *yaml.Node {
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

// Merge adds the keys of from to the mapping to, at every depth. Where both have a value that is not a
// mapping, the one in to stays.
func Merge(to, from *yaml.Node) {
	for pair := range slices.Chunk(from.Content, 2) {
		if there := ValueOf(to, pair[0].Value); there == nil {
			to.Content = append(to.Content, pair...)
		} else if there.Kind == yaml.MappingNode {
			Merge(there, pair[1])
		}
	}
}

// Subtract removes from a mapping the values that other has too, and then the mappings that this has
// emptied.
func Subtract(from, other *yaml.Node) {
	var kept []*yaml.Node
	for pair := range slices.Chunk(from.Content, 2) {
		switch twin := ValueOf(other, pair[0].Value); {
		case twin == nil:
		case bothMappings(pair[1], twin):
			if Subtract(pair[1], twin); len(pair[1].Content) == 0 {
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
	common := NewMapping()
	for pair := range slices.Chunk(a.Content, 2) {
		switch twin := ValueOf(b, pair[0].Value); {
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

// ExtractCommon removes from the mappings what all of them share, and returns it. The keys in except
// stay where they are.
func ExtractCommon(mappings []*yaml.Node, except ...string) *yaml.Node {
	if len(mappings) == 0 {
		return NewMapping()
	}
	common := mappings[0]
	for _, m := range mappings {
		common = intersect(common, m)
	}
	for _, key := range except {
		if value := ValueOf(common, key); value != nil {
			Subtract(common, MappingOf(key, value))
		}
	}
	for _, m := range mappings {
		Subtract(m, common)
	}
	return common
}
