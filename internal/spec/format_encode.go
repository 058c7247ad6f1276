package spec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/internal/release"
)

// encode is the reverse of decode.
func encode(v any) *yaml.Node {
	switch v := v.(type) {
	case release.Version, netip.Addr, netip.Prefix, Lifetime:
		return textNode(fmt.Sprint(v))
	case Addresses:
		if len(v) > 1 {
			return encode([]netip.Addr(v))
		}
		return textNode(v.First().String())
	case Mode:
		return textNode(fmt.Sprintf("%#o", v))
	case metav1.Duration:
		return textNode(v.Duration.String())
	case intstr.IntOrString:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: v.String()}
	case json.RawMessage:
		return encodeConfig(v)
	case Args:
		return encodeArgs(v)
	case Value:
		if v.Secret != nil {
			return encode(v.Secret)
		}
		return textNode(v.Text)
	case Patch:
		return encode(Value(v))
	case *Secret:
		return encode(*v.asWritten())
	case Mount:
		if v.MountPath == v.HostPath {
			v.MountPath = ""
		}
		return encodeByKind(v, encode)
	case File:
		return encodeFile(v)
	case OwnFile:
		n := encodeFile(v.File)
		graft(n, encode(v.Placement))
		return n
	case Manifest:
		if v.path != "" {
			return textNode(v.path)
		}
		return encodeConfig(v.Pod)
	case Values:
		if v.path != "" {
			return textNode(v.path)
		}
		return encodeConfig(v.JSON)
	case interface{ localPath() string }:
		if v.localPath() != "" {
			return textNode(v.localPath())
		}
	}
	return encodeByKind(v, encode)
}

func (f localFile) localPath() string { return f.path }

func encodeByKind(value any, encode func(any) *yaml.Node) *yaml.Node {
	v, n := reflect.ValueOf(value), newMapping()
	switch v.Kind() {
	case reflect.Pointer:
		return encode(v.Elem().Interface())
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			field := v.FieldByIndex(f.Index)
			if field.IsZero() {
				continue
			}
			if child := encode(field.Interface()); child.Kind != yaml.MappingNode || len(child.Content) > 0 {
				n.Content = append(n.Content, textNode(f.Key), child)
			}
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			n.Content = append(n.Content, textNode(key.String()), encode(v.MapIndex(key).Interface()))
		}
	case reflect.Slice:
		n.Kind = yaml.SequenceNode
		for _, item := range v.Seq2() {
			n.Content = append(n.Content, encode(item.Interface()))
		}
	case reflect.String:
		return textNode(v.String())
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(v)}
	}
	return n
}

func encodeArgs(args Args) *yaml.Node {
	n := newMapping()
	for _, name := range slices.Sorted(maps.Keys(args)) {
		value := encode(args[name])
		switch len(value.Content) {
		case 0:
			value = NullNode()
		case 1:
			value = value.Content[0]
		}
		n.Content = append(n.Content, textNode(name), value)
	}
	return n
}

func encodeFile(f File) *yaml.Node {
	if f.Mode == f.defaultMode() {
		f.Mode = 0
	}
	content := f.Content
	f.Content = Value{}
	n := encodeByKind(f, encode)
	if f.Source == "" {
		graft(n, mappingOf("content", encode(content)))
	}
	return n
}

func encodeConfig(config json.RawMessage) *yaml.Node {
	var restyle func(*yaml.Node)
	restyle = func(n *yaml.Node) {
		if n.Tag == tagString {
			*n = *textNode(n.Value)
		}
		for _, child := range n.Content {
			restyle(child)
		}
	}
	n, err := readJSON(config)
	if err != nil {
		return textNode(string(config)) // Parse reports it, at its place
	}
	restyle(n)
	return n
}

// NullNode returns a null.
func NullNode() *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: tagNull, Value: "null"} }

// oldBool is text that readers of YAML 1.1 take for a boolean.
var oldBool = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)

func textNode(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: tagString, Value: text}
	// The YAML library misplaces the indentation of a block that starts with space.
	if oldBool.MatchString(text) || text == "<<" || strings.IndexFunc(text, unicode.IsSpace) == 0 {
		n.Style = yaml.DoubleQuotedStyle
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
