package adopt

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

// leaf is a value of a JSON document that is no mapping, with the keys that lead to it.
type leaf struct {
	keys  []string
	value json.RawMessage
}

func (l leaf) path() string { return strings.Join(l.keys, ".") }

// document holds the leaf alone.
func (l leaf) document() json.RawMessage {
	nested := l.value
	for _, key := range slices.Backward(l.keys) {
		nested = toJSON(map[string]json.RawMessage{key: nested})
	}
	return nested
}

// blank says that it holds what Go's types write for a field that nobody set.
func (l leaf) blank() bool {
	return slices.Contains([]string{`""`, "0", "false", `"0s"`, `"0"`, "[]"}, string(l.value))
}

// leaves leaves out nulls, and is in the order of the keys.
func leaves(document json.RawMessage, keys ...string) []leaf {
	var fields map[string]json.RawMessage
	if json.Unmarshal(document, &fields) != nil {
		var compact bytes.Buffer
		if json.Compact(&compact, document) != nil {
			return nil
		}
		return []leaf{{keys, compact.Bytes()}}
	}
	var all []leaf
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		all = append(all, leaves(fields[key], append(slices.Clone(keys), key)...)...)
	}
	return all
}

// beyond returns the leaves of a document that none of the others has too.
func beyond(document json.RawMessage, others ...json.RawMessage) []leaf {
	known := map[string]bool{}
	for _, other := range others {
		for _, l := range leaves(other) {
			known[string(l.document())] = true
		}
	}
	return slices.DeleteFunc(leaves(document), func(l leaf) bool {
		return len(l.keys) == 0 || known[string(l.document())] || l.path() == "apiVersion" || l.path() == "kind"
	})
}

// with returns a document, which may be nil, with one more leaf.
func with(document json.RawMessage, l leaf) json.RawMessage {
	if document == nil {
		return l.document()
	}
	merged, _ := jsonpatch.MergePatch(document, l.document()) // both are mappings
	return merged
}

// toJSON takes only types that always encode.
func toJSON[T any](v T) json.RawMessage {
	text, _ := json.Marshal(v)
	return text
}
