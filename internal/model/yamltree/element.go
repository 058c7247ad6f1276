package yamltree

import (
	"cmp"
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

// maxProblems bounds the work spent on a file that is not of the expected kind at all.
const maxProblems = 10_000

// Element is a value of the file, with aliases and merge keys expanded. It knows its position, and
// problems are reported on it.
type Element struct {
	// Parent is nil for the root.
	Parent *Element
	// Children are the values of a mapping or the items of a list.
	Children []*Element
	// Type is the struct that a mapping was read as.
	Type reflect.Type
	// JSON is set by a reader that converts the value to JSON, for later checks to compare.
	JSON json.RawMessage
	// Failed says that a problem with the value has been reported, so later checks do not repeat it.
	Failed bool

	tree *tree
	// origin is the file that has the value.
	origin *Origin
	// key is nil for the root and for the item of a list, which has an index.
	key   *yaml.Node
	name  string
	index int
	// node is nil for a key that the file lacks.
	node *yaml.Node
	// misspelt are the keys that this mapping lacks because of a typo, which has been reported.
	misspelt []string
}

// absentKey stands for each key that the file lacks. It has no position.
var absentKey = &yaml.Node{}

// tree is what all the elements of one document share.
type tree struct {
	schema   *Schema
	problems Problems
	// origins has the nodes at which another file begins, and included is the size of all those files.
	origins  map[*yaml.Node]Origin
	included extent
}

// NewRoot returns the root element of a document that ReadDocuments returned. The schema says how
// the elements are decoded.
func NewRoot(document *yaml.Node, schema *Schema) *Element {
	return expand(document, &Element{tree: &tree{schema: schema}, origin: &Origin{}})
}

// Problems returns what has been reported so far anywhere in the document, in the order of the reports.
func (e *Element) Problems() Problems { return e.tree.problems }

// expand makes e the element of n, and builds the elements below it.
func expand(n *yaml.Node, e *Element) *Element {
	n = unalias(n)
	e.node = n
	if origin, ok := e.tree.origins[n]; ok {
		e.origin = new(origin)
	}
	switch n.Tag {
	case tagNull, tagBool, tagInt, tagFloat, tagString, tagTime, tagList, tagMap, tagMerge:
	default:
		e.FailAs(Tagged, "YAML tags are not supported; put text that starts with ! in quotes")
		return e
	}
	switch n.Kind {
	case yaml.SequenceNode:
		for i, item := range n.Content {
			e.Children = append(e.Children, expand(item, &Element{tree: e.tree, origin: e.origin, Parent: e, index: i}))
		}
	case yaml.MappingNode:
		e.addKeys(n, map[string]bool{})
	}
	return e
}

// addKeys adds the keys of a mapping that are not taken yet: first its own,
// then those that it merges in.
func (e *Element) addKeys(mapping *yaml.Node, taken map[string]bool) {
	var merges []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := unalias(pair[0]), pair[1]
		child := &Element{tree: e.tree, origin: e.origin, Parent: e, key: key, name: key.Value}
		switch {
		case key.Kind != yaml.ScalarNode:
			e.report(key, OtherProblem, "a key must be text; is this a template that was not filled in?")
		case key.Tag == tagMerge && unalias(value).Kind == yaml.SequenceNode:
			merges = append(merges, unalias(value).Content...)
		case key.Tag == tagMerge:
			merges = append(merges, value)
		case lines[key.Value] != 0:
			child.FailKey("duplicate key; it is also on line %d", lines[key.Value])
		default:
			lines[key.Value] = key.Line
			if !taken[key.Value] {
				taken[key.Value] = true
				e.Children = append(e.Children, expand(value, child))
			}
		}
	}
	for _, merge := range merges {
		if unalias(merge).Kind == yaml.MappingNode {
			e.addKeys(unalias(merge), taken)
		} else {
			e.report(merge, OtherProblem, "<< takes a mapping or a list of mappings")
		}
	}
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// Given reports whether the file has the value. A null counts as a missing key.
func (e *Element) Given() bool { return e.node != nil && e.node.Tag != tagNull }

// Present reports whether the file has the key, even if its value is null.
func (e *Element) Present() bool { return e.node != nil }

// IsInt reports whether YAML takes the value for an integer.
func (e *Element) IsInt() bool { return e.Given() && e.node.Tag == tagInt }

// Is reports whether the value is given, and is of that kind.
func (e *Element) Is(kind yaml.Kind) bool { return e.Given() && e.node.Kind == kind }

// Quoted reports whether the value is written in quotes.
func (e *Element) Quoted() bool {
	return e.Given() && e.node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
}

// Text is a scalar as it was typed, and empty for anything else.
func (e *Element) Text() string {
	if !e.Is(yaml.ScalarNode) {
		return ""
	}
	return e.node.Value
}

// Name returns the element's key. It is empty for the root and for an item of a list.
func (e *Element) Name() string { return e.name }

// Keys returns the children of a mapping.
func (e *Element) Keys() []*Element {
	if !e.Is(yaml.MappingNode) {
		return nil
	}
	return e.Children
}

// Items returns the children of a list.
func (e *Element) Items() []*Element {
	if !e.Is(yaml.SequenceNode) {
		return nil
	}
	return e.Children
}

// OneOrMany returns the items of a list, or the value that stands in for a list of one.
func (e *Element) OneOrMany() []*Element {
	if !e.Given() || e.Is(yaml.SequenceNode) {
		return e.Items()
	}
	return []*Element{e}
}

// Get follows keys down the tree, and never returns nil. For a key that the file lacks, it returns an
// element that is not given, whose problems are placed at its parent.
func (e *Element) Get(keys ...string) *Element {
	for _, key := range keys {
		if child := e.find(key); child != nil {
			e = child
			continue
		}
		e = &Element{
			tree:   e.tree,
			origin: e.origin,
			Parent: e,
			key:    absentKey,
			name:   key,
			Failed: e.Failed || slices.Contains(e.misspelt, key),
		}
	}
	return e
}

// find is Get without the cost of making an element: it returns nil for a key that the file lacks.
func (e *Element) find(keys ...string) *Element {
	for _, key := range keys {
		i := slices.IndexFunc(e.Keys(), func(child *Element) bool { return child.Name() == key })
		if i < 0 {
			return nil
		}
		e = e.Children[i]
	}
	return e
}

// Layers are mappings whose settings override each other, the weakest first.
type Layers []*Element

// Last returns what the strongest layer that sets the key has for it.
func (l Layers) Last(keys ...string) *Element {
	for _, layer := range slices.Backward(l[1:]) {
		if e := layer.find(keys...); e != nil && e.Given() {
			return e
		}
	}
	return l[0].Get(keys...)
}

var plainKey = regexp.MustCompile(`^[\w-]{1,80}$`)

// Path names the element for people, as in "nodes[1].ssh.port".
func (e *Element) Path() string {
	switch {
	case e.Parent == nil:
		return ""
	case e.key == nil:
		return e.Parent.Path() + "[" + strconv.Itoa(e.index) + "]"
	case !plainKey.MatchString(e.Name()):
		return e.Parent.Path() + "[" + Quote(e.Name()) + "]"
	}
	return strings.TrimPrefix(e.Parent.Path()+"."+e.Name(), ".")
}

// place is the node to point at: a scalar itself, or the key of anything else.
func (e *Element) place() *yaml.Node {
	switch {
	case e.node == nil:
		return e.Parent.place()
	case e.key == nil || e.Is(yaml.ScalarNode):
		return e.node
	}
	return e.key
}

// Where names the line at which a problem with the value is reported, and its file if there are several.
func (e *Element) Where() string {
	line := "line " + strconv.Itoa(e.place().Line)
	if len(e.tree.origins) == 0 {
		return line
	}
	return line + " of " + cmp.Or(e.origin.Name, "the cluster file")
}

// KeyLine returns the line of the element's key. The element must be in a mapping.
func (e *Element) KeyLine() int { return e.key.Line }

// Problem returns a problem at the element's place, without reporting it.
func (e *Element) Problem(message string) Problem {
	at := e.place()
	return Problem{File: e.origin.Name, Line: at.Line, Column: at.Column, Path: e.Path(), Message: message}
}

// Abort returns an error at the element's place, for a mistake after which reading cannot go on.
func (e *Element) Abort(format string, args ...any) error {
	p := e.Problem(fmt.Sprintf(format, args...))
	p.Path = ""
	return Problems{p}
}

// Fail reports that the value is wrong. It does nothing if the element has failed already, so the first
// of several checks wins.
func (e *Element) Fail(format string, args ...any) { e.FailAs(OtherProblem, format, args...) }

// FailAs is Fail for a problem of some kind.
func (e *Element) FailAs(kind Kind, format string, args ...any) {
	if !e.Failed {
		e.Failed = true
		e.report(e.place(), kind, fmt.Sprintf(format, args...))
	}
}

// FailKey reports that the key is wrong.
func (e *Element) FailKey(format string, args ...any) { e.FailKeyAs(OtherProblem, format, args...) }

// FailKeyAs is FailKey for a problem of some kind.
func (e *Element) FailKeyAs(kind Kind, format string, args ...any) {
	if e.key.Line == 0 {
		e.FailAs(kind, format, args...)
		return
	}
	e.Failed = true
	e.report(e.key, kind, fmt.Sprintf(format, args...))
}

func (e *Element) report(at *yaml.Node, kind Kind, message string) {
	if e.TooManyProblems() {
		return
	}
	e.tree.problems = append(e.tree.problems, Problem{e.origin.Name, at.Line, at.Column, e.Path(), message, kind})
}

// TooManyProblems reports whether further problems are dropped, so that a costly check can be skipped.
func (e *Element) TooManyProblems() bool { return len(e.tree.problems) >= maxProblems }

// Quote shows text of the file in a message, cut short if it is long.
func Quote(s string) string {
	if len(s) > 100 {
		return fmt.Sprintf("%.80q...", s)
	}
	return strconv.Quote(s)
}
