package input

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Value is a part of the input, with aliases and merge keys expanded. It knows
// whether it was carried over. The nil value is a key that the input lacks, and
// has every method but IsNull, Path, Place and Errorf.
type Value struct {
	*source
	line   int
	parent *Value
	// Key is empty for the root and for the item of a list, which has an index.
	Key   string
	Index int

	kind     yaml.Kind
	tag      string
	scalar   string
	quoted   bool
	children []*Value

	// secret is nil until isSecret has been asked.
	secret *bool

	Carried bool
	// referrers are Ansible variables that stand for this one, and are carried over with it.
	referrers []*Value
	// refusals list the value even if a part of it, or its use for another host, was carried over.
	refusals []string
	// hint is the reason for all that is left over from here down, unless there is a nearer one.
	hint string
	// idle says that the hint is about something that makes no difference to the cluster.
	idle bool
	// choice is set for a key that means something even without a value.
	choice bool
}

// source is what the values of one document have in common.
type source struct {
	file string
	// name starts each path, in a file of several documents.
	name string
	// ansible is set where keys differ by case, and text may be a template. The
	// other tools are written in Go, whose JSON reader ignores case.
	ansible bool
	// Expands starts a placeholder that the tool fills in as it reads the file, if it has any.
	Expands string
}

// YAML's names for what a value is.
const (
	tagNull  = "!!null"
	tagMerge = "!!merge"
)

// add appends an empty child.
func (v *Value) add(key string, line int) *Value {
	child := &Value{source: v.source, line: line, parent: v, Key: key, Index: len(v.children), kind: yaml.ScalarNode, tag: tagNull}
	v.children = append(v.children, child)
	return child
}

// Is reports whether the input has the value, and it is of that kind.
func (v *Value) Is(kind yaml.Kind) bool { return v != nil && v.kind == kind }

// IsNull reports whether the input has the key with no value at all.
func (v *Value) IsNull() bool { return v.tag == tagNull }

// HasChildren reports whether the value is a mapping or a list with something in it.
func (v *Value) HasChildren() bool { return v != nil && len(v.children) > 0 }

// Given reports whether the input has the value. A null or "" is as good as no key.
func (v *Value) Given() bool { return v != nil && (v.kind != yaml.ScalarNode || v.Text() != "") }

// Text is a scalar as it was typed, and empty for anything else.
func (v *Value) Text() string {
	if !v.Is(yaml.ScalarNode) || v.tag == tagNull {
		return ""
	}
	return v.scalar
}

// Boolean reads YAML 1.1's words for true and false, as all these tools do.
func (v *Value) Boolean() (truth, ok bool) {
	switch strings.ToLower(v.Text()) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// Says reports whether the value is that boolean. It does not consume it.
func (v *Value) Says(wanted bool) bool {
	truth, ok := v.Boolean()
	return ok && truth == wanted
}

// Keys returns the entries of a mapping. Of a key that is repeated, it has the last.
func (v *Value) Keys() []*Value {
	if !v.Is(yaml.MappingNode) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(v.children), func(child *Value) bool { return child.tag == tagSuperseded })
}

// Items returns those of a list.
func (v *Value) Items() []*Value {
	if !v.Is(yaml.SequenceNode) {
		return nil
	}
	return v.children
}

// Get follows keys down through mappings, and returns nil if one is missing.
func (v *Value) Get(keys ...string) *Value {
	for _, key := range keys {
		var found *Value
		for _, child := range v.Keys() {
			if child.Key == key || !v.ansible && strings.EqualFold(child.Key, key) {
				found = child
			}
		}
		v = found
	}
	return v
}

// First returns the first of the values that is given.
func First(values ...*Value) *Value { return lists.Find(values, (*Value).Given) }

// Item returns the item of a list that is the text, or nil.
func (v *Value) Item(text string) *Value {
	return lists.Find(v.Items(), func(item *Value) bool { return item.Text() == text })
}

// FindKind returns the first document of a kind, or nil.
func FindKind(documents []*Value, kind string) *Value {
	return lists.Find(documents, func(document *Value) bool { return document.Get("kind").Text() == kind })
}

// Walk visits the value and all below it.
func (v *Value) Walk(visit func(*Value)) {
	if v == nil {
		return
	}
	visit(v)
	for _, child := range v.children {
		if child.tag != tagSuperseded {
			child.Walk(visit)
		}
	}
}

// WantText reports whether there is a scalar to carry over.
func (v *Value) WantText() bool {
	if !v.Given() {
		v.ConsumeEmpty()
	} else if !v.Is(yaml.ScalarNode) {
		v.Refuse("it is not a single value")
	}
	return v.Text() != ""
}

// EachText calls visit for the keys of a mapping whose values are scalars.
func (v *Value) EachText(visit func(*Value)) {
	v.Expect(yaml.MappingNode, "it is not a mapping")
	for _, entry := range v.Keys() {
		if entry.WantText() || !entry.Given() {
			visit(entry)
		}
	}
}

// List returns the items of a list whose being empty means nothing.
func (v *Value) List() []*Value {
	v.Expect(yaml.SequenceNode, "it is not a list")
	return v.Items()
}

// Expect consumes an empty value, and gives the reason for leaving one of another kind.
func (v *Value) Expect(kind yaml.Kind, reason string) {
	if v.ConsumeEmpty(); v.Given() && !v.Is(kind) {
		v.Explain(cmp.Or(WhyUnusable(v), reason))
	}
}

// ReadSwitch reads and consumes a boolean that is false by default.
func (v *Value) ReadSwitch() bool {
	truth, ok := v.Boolean()
	if ok {
		Consume(v)
	} else if v.WantText() {
		v.Refuse(ReasonNotBoolean)
	}
	return truth
}

var plainKey = regexp.MustCompile(`^[\w-]+$`)

// Path leads to the value from the root of its document, without what may be a secret.
func (v *Value) Path() string {
	switch key := v.shownKey(); {
	case v.parent == nil:
		return v.name
	case v.parent.Is(yaml.SequenceNode):
		return v.parent.Path() + "[" + strconv.Itoa(v.Index) + "]"
	case plainKey.MatchString(key):
		return strings.TrimPrefix(v.parent.Path()+"."+key, ".")
	default:
		return v.parent.Path() + "[" + strconv.Quote(key) + "]"
	}
}

// Place returns where the value is, with a reason.
func (v *Value) Place(reason string) Field {
	return Field{File: v.file, Line: v.line, Path: v.Path(), Reason: reason}
}

// Errorf returns Errors with the place of the value.
func (v *Value) Errorf(format string, args ...any) error {
	return Errors{v.Place(fmt.Sprintf(format, args...))}
}

// FlagText turns YAML's yes and no into what a flag takes.
func (v *Value) FlagText() string {
	if truth, ok := v.Boolean(); ok && !v.quoted {
		return strconv.FormatBool(truth)
	}
	return v.Text()
}

// Data is the value as JSON.
func (v *Value) Data() json.RawMessage {
	truth, isBool := v.Boolean()
	switch {
	case v.Is(yaml.MappingNode):
		object := map[string]json.RawMessage{}
		for _, child := range v.Keys() {
			object[child.Key] = child.Data()
		}
		return yamltree.ToJSON(object)
	case v.Is(yaml.SequenceNode):
		list := []json.RawMessage{}
		for _, item := range v.Items() {
			list = append(list, item.Data())
		}
		return yamltree.ToJSON(list)
	case v.tag == tagNull:
		return json.RawMessage("null")
	case !v.quoted && isBool:
		return yamltree.ToJSON(truth)
	case !v.quoted && IsNumber(v.Text()):
		return json.RawMessage(v.Text())
	}
	return yamltree.ToJSON(v.Text())
}

// IsNumber reports whether a text is a number in JSON.
func IsNumber(text string) bool {
	return text != "" && strings.ContainsAny(text[:1], "-0123456789") && json.Valid([]byte(text))
}
