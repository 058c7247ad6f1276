package convert

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// value is a part of the input, with aliases and merge keys expanded. It knows
// whether it was carried over. The nil value is a key that the input lacks, and
// has every method but path, place and errorf.
type value struct {
	*source
	line   int
	parent *value
	// key is empty for the root and for the item of a list, which has an index.
	key   string
	index int

	kind     yaml.Kind
	tag      string
	scalar   string
	quoted   bool
	children []*value

	// secret is nil until isSecret has been asked.
	secret *bool

	carried bool
	// referrers are Ansible variables that stand for this one, and are carried over with it.
	referrers []*value
	// refusals list the value even if a part of it, or its use for another host, was carried over.
	refusals []string
	// hint is the reason for all that is left over from here down, unless there is a nearer one.
	hint string
	// idle says that the hint is about something that makes no difference to the cluster.
	idle bool
	// choice is set for a key that means something even without a value.
	choice bool
	// ruled is set once a variable of kubespray's has been looked up for its hint.
	ruled bool
}

// source is what the values of one document have in common.
type source struct {
	file string
	// name starts each path, in a file of several documents.
	name string
	// ansible is set where keys differ by case, and text may be a template. The
	// other tools are written in Go, whose JSON reader ignores case.
	ansible bool
	// expands starts a placeholder that the tool fills in as it reads the file, if it has any.
	expands string
}

// YAML's names for what a value is.
const (
	tagNull  = "!!null"
	tagMerge = "!!merge"
)

// add appends an empty child.
func (v *value) add(key string, line int) *value {
	child := &value{source: v.source, line: line, parent: v, key: key, index: len(v.children), kind: yaml.ScalarNode, tag: tagNull}
	v.children = append(v.children, child)
	return child
}

func (v *value) is(kind yaml.Kind) bool { return v != nil && v.kind == kind }

// given reports whether the input has the value. A null or "" is as good as no key.
func (v *value) given() bool { return v != nil && (v.kind != yaml.ScalarNode || v.text() != "") }

// text is a scalar as it was typed, and empty for anything else.
func (v *value) text() string {
	if !v.is(yaml.ScalarNode) || v.tag == tagNull {
		return ""
	}
	return v.scalar
}

// boolean reads YAML 1.1's words for true and false, as all these tools do.
func (v *value) boolean() (truth, ok bool) {
	switch strings.ToLower(v.text()) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// says reports whether the value is that boolean. It does not consume it.
func (v *value) says(wanted bool) bool {
	truth, ok := v.boolean()
	return ok && truth == wanted
}

func (v *value) keys() []*value {
	if !v.is(yaml.MappingNode) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(v.children), func(child *value) bool { return child.tag == tagSuperseded })
}

func (v *value) items() []*value {
	if !v.is(yaml.SequenceNode) {
		return nil
	}
	return v.children
}

func (v *value) get(keys ...string) *value {
	for _, key := range keys {
		var found *value
		for _, child := range v.keys() {
			if child.key == key || !v.ansible && strings.EqualFold(child.key, key) {
				found = child
			}
		}
		v = found
	}
	return v
}

// find returns the first of the values that matches, or nil.
func find(values []*value, matches func(*value) bool) *value {
	if i := slices.IndexFunc(values, matches); i >= 0 {
		return values[i]
	}
	return nil
}

// first returns the first of the values that is given.
func first(values ...*value) *value { return find(values, (*value).given) }

// item returns the item of a list that is the text, or nil.
func (v *value) item(text string) *value {
	return find(v.items(), func(item *value) bool { return item.text() == text })
}

// findKind returns the first document of a kind, or nil.
func findKind(documents []*value, kind string) *value {
	return find(documents, func(document *value) bool { return document.get("kind").text() == kind })
}

// walk visits the value and all below it.
func (v *value) walk(visit func(*value)) {
	if v == nil {
		return
	}
	visit(v)
	for _, child := range v.children {
		if child.tag != tagSuperseded {
			child.walk(visit)
		}
	}
}

// wantText reports whether there is a scalar to carry over.
func (v *value) wantText() bool {
	if !v.given() {
		v.consumeEmpty()
	} else if !v.is(yaml.ScalarNode) {
		v.refuse("it is not a single value")
	}
	return v.text() != ""
}

// eachText calls visit for the keys of a mapping whose values are scalars.
func (v *value) eachText(visit func(*value)) {
	v.expect(yaml.MappingNode, "it is not a mapping")
	for _, entry := range v.keys() {
		if entry.wantText() || !entry.given() {
			visit(entry)
		}
	}
}

// list returns the items of a list whose being empty means nothing.
func (v *value) list() []*value {
	v.expect(yaml.SequenceNode, "it is not a list")
	return v.items()
}

// expect consumes an empty value, and gives the reason for leaving one of another kind.
func (v *value) expect(kind yaml.Kind, reason string) {
	if v.consumeEmpty(); v.given() && !v.is(kind) {
		v.explain(cmp.Or(whyUnusable(v), reason))
	}
}

// readSwitch reads and consumes a boolean that is false by default.
func (v *value) readSwitch() bool {
	truth, ok := v.boolean()
	if ok {
		consume(v)
	} else if v.wantText() {
		v.refuse(reasonNotBoolean)
	}
	return truth
}

var plainKey = regexp.MustCompile(`^[\w-]+$`)

func (v *value) path() string {
	switch key := v.shownKey(); {
	case v.parent == nil:
		return v.name
	case v.parent.is(yaml.SequenceNode):
		return v.parent.path() + "[" + strconv.Itoa(v.index) + "]"
	case plainKey.MatchString(key):
		return strings.TrimPrefix(v.parent.path()+"."+key, ".")
	default:
		return v.parent.path() + "[" + strconv.Quote(key) + "]"
	}
}

func (v *value) place(reason string) Field {
	return Field{File: v.file, Line: v.line, Path: v.path(), Reason: reason}
}

func (v *value) errorf(format string, args ...any) error {
	return Errors{v.place(fmt.Sprintf(format, args...))}
}
