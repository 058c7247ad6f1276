package yamltree

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Origin is the file that a value comes from. It is zero for the file that was read first.
type Origin struct {
	// Name is what problems call the file.
	Name string
	// Dir leads from the first file's folder to this one's.
	Dir string
}

// Document is a syntax tree that comes from other files than the first.
type Document struct {
	Root *yaml.Node
	// Origins has Root, and each node below it that comes from another file than its parent.
	Origins map[*yaml.Node]Origin
}

// NewDocument returns a document that comes from one file.
func NewDocument(root *yaml.Node, origin Origin) Document {
	return Document{root, map[*yaml.Node]Origin{root: origin}}
}

// Include returns the root of a document that e names. It has no parent, and its problems are collected with those of e.
// All included documents together keep to the limits of one file.
func (e *Element) Include(d Document) (*Element, error) {
	size, err := extents{}.measure(d.Root, 0)
	total := &e.tree.included
	total.values, total.text = total.values+size.values, total.text+size.text
	if err != nil || total.values > MaxValues || total.text > maxText {
		return nil, e.Abort("the included files are over 1,000,000 values or 32 MiB in all")
	}
	if e.tree.origins == nil {
		e.tree.origins = map[*yaml.Node]Origin{}
	}
	maps.Copy(e.tree.origins, d.Origins)
	return expand(d.Root, &Element{tree: e.tree}), nil
}

// Origin returns the file that has the value.
func (e *Element) Origin() Origin { return *e.origin }

// SetChildren replaces what a mapping or a list holds. The children may come from other files of the tree.
func (e *Element) SetChildren(children []*Element) {
	e.Children = children
	for i, child := range children {
		child.Parent, child.index = e, i
	}
}

// Become gives a key the content of an included mapping. Problems with it as a whole stay at the key.
func (e *Element) Become(mapping *Element) {
	e.node = mapping.node
	e.SetChildren(mapping.Children)
}

// SetPath replaces a scalar that holds paths with text whose paths start at the first file's folder.
func (e *Element) SetPath(text string) {
	n := TextNode(text)
	n.Line, n.Column = e.node.Line, e.node.Column
	e.node, e.origin = n, &Origin{Name: e.origin.Name}
}

// Node returns a new syntax tree of the value, without aliases, merge keys and comments. It is nil if the key is absent.
func (e *Element) Node() *yaml.Node {
	if !e.Present() {
		return nil
	}
	n := &yaml.Node{Kind: e.node.Kind, Tag: e.node.Tag, Value: e.node.Value}
	switch n.Tag {
	case tagString:
		n = TextNode(n.Value)
	case tagNull:
		n = NullNode()
	}
	n.Line, n.Column = e.node.Line, e.node.Column
	for _, child := range e.Children {
		if e.Is(yaml.MappingNode) {
			key := TextNode(child.name)
			key.Line, key.Column = child.key.Line, child.key.Column
			n.Content = append(n.Content, key)
		}
		n.Content = append(n.Content, child.Node())
	}
	return n
}

// AsJSON returns the result of Element.Node as JSON. A number that JSON cannot spell the same way, such as 0600, is text.
func AsJSON(n *yaml.Node) json.RawMessage {
	switch {
	case n.Kind == yaml.MappingNode:
		object := map[string]json.RawMessage{}
		for pair := range slices.Chunk(n.Content, 2) {
			object[pair[0].Value] = AsJSON(pair[1])
		}
		return ToJSON(object)
	case n.Kind == yaml.SequenceNode:
		items := []json.RawMessage{}
		for _, item := range n.Content {
			items = append(items, AsJSON(item))
		}
		return ToJSON(items)
	case n.Tag == tagBool:
		return json.RawMessage(strings.ToLower(n.Value))
	case n.Tag != tagString && json.Valid([]byte(n.Value)):
		return json.RawMessage(n.Value)
	}
	return ToJSON(n.Value)
}
