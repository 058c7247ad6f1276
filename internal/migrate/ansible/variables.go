package ansible

import (
	"cmp"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// PriorityVariable orders groups of the same depth. Ansible takes it only from the inventory itself.
const PriorityVariable = "ansible_group_priority"

func (g *Group) priority() int {
	priority := 1
	for _, layer := range g.Inline {
		if n, err := strconv.Atoi(text(get(layer, PriorityVariable))); err == nil {
			priority = n
		}
	}
	return priority
}

// AllLayers returns the mappings that give the host variables, the weakest first: groups in the inventory, group_vars,
// the host in the inventory, host_vars. A child group wins over its parent, then the higher priority, then the later name.
func (h *Host) AllLayers() []*yaml.Node {
	groups := slices.SortedFunc(maps.Keys(h.groups), func(a, b *Group) int {
		return cmp.Or(h.groups[a]-h.groups[b], cmp.Compare(a.priority(), b.priority()), strings.Compare(a.Name, b.Name))
	})
	var inline, files []*yaml.Node
	for _, g := range groups {
		inline, files = append(inline, g.Inline...), append(files, g.Files...)
	}
	// Ansible takes a port only from the first entry of a host.
	if first := h.Mentions[0]; first.Port != "" {
		port := &yaml.Node{}
		fillLiteral(add(port, "ansible_port", first.Entry.Line), first.Port)
		files = append(files, port)
	}
	return slices.Concat(inline, files, h.Inline, h.Files)
}

// Variable returns the value that wins for the host, or nil. It follows a template that is nothing but another variable.
func (h *Host) Variable(name string) *yaml.Node {
	layers := h.AllLayers()
	var chain []*yaml.Node
	for {
		var value *yaml.Node
		for _, layer := range layers {
			value = cmp.Or(get(layer, name), value)
		}
		if len(chain) > 0 && (value == nil || slices.Contains(chain, value)) {
			return chain[0]
		}
		parts := Reference.FindStringSubmatch(text(value))
		if parts == nil {
			return value
		}
		chain, name = append(chain, value), parts[1]
	}
}

// IsTemplate reports whether Ansible would render the text.
func IsTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%")
}

// Reference matches a template that is nothing but another variable, and captures its name.
var Reference = regexp.MustCompile(`^\{\{\s*(\w+)\s*\}\}$`)

// entries yields the keys of a mapping with their values, and nothing for anything else.
func entries(n *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		if n == nil || n.Kind != yaml.MappingNode {
			return
		}
		for pair := range slices.Chunk(n.Content, 2) {
			if !yield(pair[0].Value, pair[1]) {
				return
			}
		}
	}
}

func get(mapping *yaml.Node, key string) (last *yaml.Node) {
	for name, value := range entries(mapping) {
		if name == key {
			last = value
		}
	}
	return last
}

const tagNull = "!!null"

// text is a scalar as it was typed, and empty for anything else.
func text(n *yaml.Node) string {
	if n == nil || n.Kind != yaml.ScalarNode || n.Tag == tagNull {
		return ""
	}
	return n.Value
}

func isMappingOrEmpty(n *yaml.Node) bool {
	return n == nil || n.Kind == yaml.MappingNode || n.Kind == yaml.ScalarNode && text(n) == ""
}

// add makes the node a mapping, appends a key to it, and returns the key's value, which is null.
func add(mapping *yaml.Node, key string, line int) *yaml.Node {
	value := &yaml.Node{Kind: yaml.ScalarNode, Tag: tagNull, Line: line}
	mapping.Kind, mapping.Tag = yaml.MappingNode, ""
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key, Line: line}, value)
	return value
}
