package yamltree

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// EncodeByKind returns the syntax tree of a value, going by its Go kind. It calls encode for each value
// inside, so that the caller can give a type its own form. Zero fields and empty mappings are left out
// of a struct.
//
// The libraries cannot do this. The YAML library ignores json tags, and encoding/json gives a type only
// one form, which for the cluster file's types is the different one that is stored on hosts.
func EncodeByKind(value any, encode func(any) *yaml.Node) *yaml.Node {
	v, n := reflect.ValueOf(value), NewMapping()
	switch v.Kind() {
	case reflect.Pointer:
		return encode(v.Elem().Interface())
	case reflect.Struct:
		for _, f := range FieldsOf(v.Type()) {
			field := v.FieldByIndex(f.Index)
			if field.IsZero() {
				continue
			}
			if child := encode(field.Interface()); child.Kind != yaml.MappingNode || len(child.Content) > 0 {
				n.Content = append(n.Content, TextNode(f.Key), child)
			}
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			n.Content = append(n.Content, TextNode(key.String()), encode(v.MapIndex(key).Interface()))
		}
	case reflect.Slice:
		n.Kind = yaml.SequenceNode
		for _, item := range v.Seq2() {
			n.Content = append(n.Content, encode(item.Interface()))
		}
	case reflect.String:
		return TextNode(v.String())
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(v)}
	}
	return n
}

// EncodeJSON returns the syntax tree of a JSON document, in YAML's usual style.
func EncodeJSON(config json.RawMessage) *yaml.Node {
	var restyle func(*yaml.Node)
	restyle = func(n *yaml.Node) {
		if n.Tag == tagString {
			*n = *TextNode(n.Value)
		}
		for _, child := range n.Content {
			restyle(child)
		}
	}
	n, err := readJSON(config)
	if err != nil {
		return TextNode(string(config)) // Whoever reads the result reports it, with a position.
	}
	restyle(n)
	return n
}

// NullNode returns a null.
func NullNode() *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: tagNull, Value: "null"} }

// oldBool is text that readers of YAML 1.1 take for a boolean.
var oldBool = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)

// TextNode returns a scalar that every YAML reader takes for this text.
func TextNode(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: tagString, Value: text}
	// The YAML library misplaces the indentation of a block that starts with space.
	if oldBool.MatchString(text) || text == "<<" || strings.IndexFunc(text, unicode.IsSpace) == 0 {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// WithTags gives an encoded tree the tags that it would have after being written and read.
func WithTags(n *yaml.Node) *yaml.Node {
	n.Tag = n.ShortTag()
	for _, child := range n.Content {
		WithTags(child)
	}
	return n
}

// Write returns a tree as YAML text. It changes the style of short lists and items, so that each takes one line.
func Write(root *yaml.Node) ([]byte, error) {
	foldShort(root)
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return text.Bytes(), err
}

// foldedWidth is about the most that is written on one line in brackets.
const foldedWidth = 90

// foldShort writes short lists of scalars, and short items of a list, on one line.
func foldShort(n *yaml.Node) {
	for _, child := range n.Content {
		foldShort(child)
		listOrItem := child.Kind == yaml.SequenceNode || n.Kind == yaml.SequenceNode
		if listOrItem && child.Kind != yaml.ScalarNode && flatWidth(child) <= foldedWidth {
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
