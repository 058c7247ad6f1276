package spec

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// unknownKey reports a key that its mapping does not have, with the best guess
// at what was meant.
func unknownKey(e *element) {
	if e.saturated() {
		return
	}
	var keys []string
	for _, f := range fieldsOf(e.parent.typ) {
		keys = append(keys, f.Key)
	}
	name := e.name()
	best, distance := nearest(name, keys)
	if distance > 1 {
		if homes := homesOf(e); len(homes) > 0 {
			e.failKey("misplaced key %s: it belongs %s", quote(name), orList(homes))
			return
		}
	}
	switch {
	case resembles(name, best, distance):
		e.parent.meant = append(e.parent.meant, best)
		e.failKey("unknown key %s; did you mean %q?", quote(name), best)
	case len(keys) <= 30:
		e.failKey("unknown key %s; the keys here are %s", quote(name), strings.Join(keys, ", "))
	default:
		e.failKey("unknown key %s; the nearest valid one is %q", quote(name), best)
	}
}

// homesOf finds the closest places where the key of e is valid: below its own
// mapping if there are any, else below the mapping around that, and so on.
func homesOf(e *element) []string {
	for around := e.parent; around != nil; around = around.parent {
		if around.typ == nil {
			continue
		}
		if homes := homesBelow(around, e.name()); len(homes) > 0 {
			return homes
		}
	}
	return nil
}

func homesBelow(start *element, key string) []string {
	type place struct {
		path string
		typ  reflect.Type
		// embeddedDepth counts the levels entered of an embedded document. The search stays near
		// its top, because deep in one a common word such as "enabled" matches by chance.
		embeddedDepth int
	}
	var homes []string
	schema := start.tree.schema
	level := []place{{path: start.path(), typ: start.typ}}
	for len(level) > 0 && len(homes) == 0 {
		var next []place
		for _, p := range level {
			for _, f := range fieldsOf(p.typ) {
				if f.Key == key && p.path == "" {
					homes = append(homes, "at the top level")
				} else if f.Key == key {
					homes = append(homes, "under "+p.path)
				}
				embedded := schema.Embedded(f)
				below := place{strings.TrimPrefix(p.path+"."+f.Key, "."), indirect(cmp.Or(embedded, f.Type)), p.embeddedDepth}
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

// nearest returns the candidate that takes the fewest edits to reach, ignoring case.
func nearest(name string, candidates []string) (best string, distance int) {
	name = strings.ToLower(name[:min(len(name), 100)])
	distance = -1
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate[:min(len(candidate), 100)])
		d := levenshtein.ComputeDistance(name, lower)
		if len(name) > 2 && len(lower) > 2 && (strings.HasPrefix(lower, name) || strings.HasPrefix(name, lower)) {
			d = min(d, 2)
		}
		if distance < 0 || d < distance {
			best, distance = candidate, d
		}
	}
	return best, distance
}

func resembles(name, candidate string, distance int) bool {
	return distance >= 0 && distance <= max(2, len(name)/3) && distance < len(candidate)
}

// checkChoice reports a value that is not one of the choices.
func (e *element) CheckChoice(choices []string) { e.CheckChoiceText(e.text(), choices) }

// checkChoiceText is checkChoice for a part of the value.
func (e *element) CheckChoiceText(text string, choices []string) {
	if text == "" || slices.Contains(choices, text) {
		return
	}
	if best, distance := nearest(text, choices); len(choices) > 1 && resembles(text, best, distance) {
		e.fail("%s is not supported; did you mean %q?", quote(text), best)
		return
	}
	e.fail("%s is not supported; use %s", quote(text), orList(choices))
}

func orList(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
