package spec

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML's names for what a value is.
const (
	tagNull   = "!!null"
	tagBool   = "!!bool"
	tagInt    = "!!int"
	tagFloat  = "!!float"
	tagString = "!!str"
	tagTime   = "!!timestamp"
	tagList   = "!!seq"
	tagMap    = "!!map"
	tagMerge  = "!!merge"
)

// maxProblems bounds the work spent on a file that is no cluster file at all.
const maxProblems = 10_000

// element is a value of the file, with aliases and merge keys expanded. It
// knows where it stands, and collects what is wrong with it.
type element struct {
	tree   *tree
	parent *element
	// key is nil for the root and for the item of a list, which has an index.
	key   *yaml.Node
	index int
	// node is nil for a key that the file lacks.
	node     *yaml.Node
	children []*element

	// typ is the struct that a mapping was read as.
	typ reflect.Type
	// json is the value of a field of an upstream configuration.
	json json.RawMessage
	// meant are the keys that this mapping lacks because they are misspelt.
	meant []string
	// failed keeps one mistake from being reported again by later checks.
	failed bool
}

// tree is what all the elements of one document share.
type tree struct {
	schema   *Schema
	problems Problems
}

// NewRoot returns the root element of a document that ReadDocuments returned. The schema says how
// the elements are decoded.
func NewRoot(document *yaml.Node, schema *Schema) *element {
	return expand(document, &element{tree: &tree{schema: schema}})
}

// Problems returns what has been reported so far anywhere in the document, in the order of the reports.
func (e *element) Problems() Problems { return e.tree.problems }

func expand(n *yaml.Node, e *element) *element {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	e.node = n
	switch n.Tag {
	case tagNull, tagBool, tagInt, tagFloat, tagString, tagTime, tagList, tagMap, tagMerge:
	default:
		e.fail("YAML tags are not supported; put text that starts with ! in quotes")
		return e
	}
	switch n.Kind {
	case yaml.SequenceNode:
		for i, item := range n.Content {
			e.children = append(e.children, expand(item, &element{tree: e.tree, parent: e, index: i}))
		}
	case yaml.MappingNode:
		e.addKeys(n, map[string]bool{})
	}
	return e
}

// addKeys adds the keys of a mapping that are not taken yet: first its own,
// then those that it merges in.
func (e *element) addKeys(mapping *yaml.Node, taken map[string]bool) {
	var merges []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := unalias(pair[0]), pair[1]
		child := &element{tree: e.tree, parent: e, key: key}
		switch {
		case key.Kind != yaml.ScalarNode:
			e.report(key, "a key must be text; is this a template that was not filled in?")
		case key.Tag == tagMerge && unalias(value).Kind == yaml.SequenceNode:
			merges = append(merges, unalias(value).Content...)
		case key.Tag == tagMerge:
			merges = append(merges, value)
		case lines[key.Value] != 0:
			child.failKey("duplicate key; it is also on line %d", lines[key.Value])
		default:
			lines[key.Value] = key.Line
			if !taken[key.Value] {
				taken[key.Value] = true
				e.children = append(e.children, expand(value, child))
			}
		}
	}
	for _, merge := range merges {
		if unalias(merge).Kind == yaml.MappingNode {
			e.addKeys(unalias(merge), taken)
		} else {
			e.report(merge, "<< takes a mapping or a list of mappings")
		}
	}
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// given reports whether the file has the value. A null is as good as no key.
func (e *element) given() bool { return e.node != nil && e.node.Tag != tagNull }

// Present reports whether the file has the key, even if its value is null.
func (e *element) Present() bool { return e.node != nil }

// IsInt reports whether YAML takes the value for an integer.
func (e *element) IsInt() bool { return e.given() && e.node.Tag == tagInt }

func (e *element) is(kind yaml.Kind) bool { return e.given() && e.node.Kind == kind }

func (e *element) quoted() bool {
	return e.given() && e.node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
}

// text is a scalar as it was typed, and empty for anything else.
func (e *element) text() string {
	if !e.is(yaml.ScalarNode) {
		return ""
	}
	return e.node.Value
}

func (e *element) name() string {
	if e.key == nil {
		return ""
	}
	return e.key.Value
}

// keys returns the children of a mapping.
func (e *element) keys() []*element {
	if !e.is(yaml.MappingNode) {
		return nil
	}
	return e.children
}

// items returns the children of a list.
func (e *element) items() []*element {
	if !e.is(yaml.SequenceNode) {
		return nil
	}
	return e.children
}

// oneOrMany returns the items of a list, or the value that stands in for a list of one.
func (e *element) oneOrMany() []*element {
	if !e.given() || e.is(yaml.SequenceNode) {
		return e.items()
	}
	return []*element{e}
}

// get follows keys. For one that the file lacks it returns an element that is
// not given, whose problems are placed at its parent.
func (e *element) get(keys ...string) *element {
	for _, key := range keys {
		if child := e.find(key); child != nil {
			e = child
			continue
		}
		e = &element{
			tree:   e.tree,
			parent: e,
			key:    &yaml.Node{Value: key},
			failed: e.failed || slices.Contains(e.meant, key),
		}
	}
	return e
}

// find is get without the cost of making an element: it returns nil for a key that the file lacks.
func (e *element) find(keys ...string) *element {
	for _, key := range keys {
		i := slices.IndexFunc(e.keys(), func(child *element) bool { return child.name() == key })
		if i < 0 {
			return nil
		}
		e = e.children[i]
	}
	return e
}

var plainKey = regexp.MustCompile(`^[\w-]{1,80}$`)

func (e *element) path() string {
	switch {
	case e.parent == nil:
		return ""
	case e.key == nil:
		return e.parent.path() + "[" + strconv.Itoa(e.index) + "]"
	case !plainKey.MatchString(e.name()):
		return e.parent.path() + "[" + quote(e.name()) + "]"
	}
	return strings.TrimPrefix(e.parent.path()+"."+e.name(), ".")
}

// place is the node to point at: a scalar itself, or the key of anything else.
func (e *element) place() *yaml.Node {
	switch {
	case e.node == nil:
		return e.parent.place()
	case e.key == nil || e.is(yaml.ScalarNode):
		return e.node
	}
	return e.key
}

func (e *element) line() int { return e.place().Line }

// KeyLine returns the line of the element's key. The element must be in a mapping.
func (e *element) KeyLine() int { return e.key.Line }

// Problem returns a problem at the element's place, without reporting it.
func (e *element) Problem(message string) Problem {
	at := e.place()
	return Problem{Line: at.Line, Column: at.Column, Path: e.path(), Message: message}
}

// Abort is like the function Abort, at the element's place.
func (e *element) Abort(format string, args ...any) error {
	at := e.place()
	return refusal(at.Line, at.Column, format, args...)
}

// fail reports that the value is wrong, unless that is already known.
func (e *element) fail(format string, args ...any) {
	if !e.failed {
		e.failed = true
		e.report(e.place(), fmt.Sprintf(format, args...))
	}
}

// failKey reports that the key is wrong.
func (e *element) failKey(format string, args ...any) {
	if e.key.Line == 0 {
		e.fail(format, args...)
		return
	}
	e.failed = true
	e.report(e.key, fmt.Sprintf(format, args...))
}

func (e *element) report(at *yaml.Node, message string) {
	if e.saturated() {
		return
	}
	e.tree.problems = append(e.tree.problems, Problem{at.Line, at.Column, e.path(), message})
}

func (e *element) saturated() bool { return len(e.tree.problems) >= maxProblems }

// quote shows text of the file in a message, cut short if it is long.
func quote(s string) string {
	if len(s) > 100 {
		return fmt.Sprintf("%.80q...", s)
	}
	return strconv.Quote(s)
}
