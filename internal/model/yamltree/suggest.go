package yamltree

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// unknownKey reports a key that its mapping does not have, with the best guess
// at what was meant.
func unknownKey(e *Element) {
	if e.TooManyProblems() {
		return
	}
	keys := lists.Map(FieldsOf(e.Parent.Type), func(f Field) string { return f.Key })
	name := e.Name()
	best, distance := Nearest(name, keys)
	if distance > 1 {
		if homes := homesOf(e); len(homes) > 0 {
			e.FailKey("misplaced key %s: it belongs %s", Quote(name), OrList(homes))
			return
		}
	}
	switch {
	case resembles(name, best, distance):
		e.Parent.misspelt = append(e.Parent.misspelt, best)
		e.FailKeyAs(UnknownKey, "unknown key %s; did you mean %q?", Quote(name), best)
	case len(keys) <= 30:
		e.FailKeyAs(UnknownKey, "unknown key %s; the keys here are %s", Quote(name), strings.Join(keys, ", "))
	default:
		e.FailKeyAs(UnknownKey, "unknown key %s; the nearest valid one is %q", Quote(name), best)
	}
}

// homesOf finds the closest places where the key of e is valid: below its own
// mapping if there are any, else below the mapping around that, and so on.
func homesOf(e *Element) []string {
	for around := e.Parent; around != nil; around = around.Parent {
		if around.Type == nil {
			continue
		}
		if homes := homesBelow(around, e.Name()); len(homes) > 0 {
			return homes
		}
	}
	return nil
}

// homesBelow searches the types below start, level by level, and names the nearest that have the key.
func homesBelow(start *Element, key string) []string {
	type place struct {
		path string
		typ  reflect.Type
		// embeddedDepth counts the levels entered of an embedded document. The search stays near
		// its top, because deep in one a common word such as "enabled" matches by chance.
		embeddedDepth int
	}
	var homes []string
	schema := start.tree.schema
	level := []place{{path: start.Path(), typ: start.Type}}
	for len(level) > 0 && len(homes) == 0 {
		var next []place
		for _, p := range level {
			for _, f := range FieldsOf(p.typ) {
				if f.Key == key && p.path == "" {
					homes = append(homes, "at the top level")
				} else if f.Key == key {
					homes = append(homes, "under "+p.path)
				}
				embedded := schema.Embedded(f)
				below := place{strings.TrimPrefix(p.path+"."+f.Key, "."), Indirect(cmp.Or(embedded, f.Type)), p.embeddedDepth}
				if below.typ.Kind() == reflect.Slice {
					below.path, below.typ = below.path+"[]", below.typ.Elem()
				}
				if embedded != nil || p.embeddedDepth > 0 {
					below.embeddedDepth++
				}
				if below.typ.Kind() == reflect.Struct && below.embeddedDepth < 2 && !slices.Contains(schema.Opaque, f.Type) {
					next = append(next, below)
				}
			}
		}
		level = next
	}
	return homes
}

// Nearest returns the candidate that takes the fewest edits to reach, ignoring case.
func Nearest(name string, candidates []string) (best string, distance int) {
	name = strings.ToLower(name[:min(len(name), 100)])
	distance = -1
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate[:min(len(candidate), 100)])
		d := levenshtein.ComputeDistance(name, lower)
		oneBeginsOther := strings.HasPrefix(lower, name) || strings.HasPrefix(name, lower)
		if oneBeginsOther && len(name) > 2 && len(lower) > 2 {
			d = min(d, 2)
		}
		if distance < 0 || d < distance {
			best, distance = candidate, d
		}
	}
	return best, distance
}

// resembles reports whether a candidate is near enough to be offered as what was meant.
func resembles(name, candidate string, distance int) bool {
	return distance >= 0 && distance <= max(2, len(name)/3) && distance < len(candidate)
}

// CheckChoice reports a value that is not one of the choices.
func (e *Element) CheckChoice(choices []string) { e.CheckChoiceText(e.Text(), choices) }

// CheckChoiceText is like CheckChoice, for text that is only a part of the value.
func (e *Element) CheckChoiceText(text string, choices []string) {
	if text == "" || slices.Contains(choices, text) {
		return
	}
	if best, distance := Nearest(text, choices); len(choices) > 1 && resembles(text, best, distance) {
		e.Fail("%s is not supported; did you mean %q?", Quote(text), best)
		return
	}
	e.Fail("%s is not supported; use %s", Quote(text), OrList(choices))
}

// OrList joins one or more words, as in "a, b or c".
func OrList(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
