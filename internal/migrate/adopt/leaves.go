package adopt

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// leaf is a value of a JSON document that is no mapping, with the keys that lead to it.
type leaf struct {
	keys  []string
	value json.RawMessage
}

func (l leaf) path() string { return strings.Join(l.keys, ".") }

// document returns a JSON document that holds only this leaf.
func (l leaf) document() json.RawMessage {
	nested := l.value
	for _, key := range slices.Backward(l.keys) {
		nested = yamltree.ToJSON(map[string]json.RawMessage{key: nested})
	}
	return nested
}

// isZero reports whether the leaf holds what Go's types write for a field that nobody set.
func (l leaf) isZero() bool {
	return slices.Contains([]string{`""`, "0", "false", `"0s"`, `"0"`, "[]"}, string(l.value))
}

// leaves returns the leaves of a document in the order of their keys, without nulls.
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

// leavesNotIn returns the leaves of a document that none of the others has too.
func leavesNotIn(document json.RawMessage, others ...json.RawMessage) []leaf {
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

// withLeaf returns a document, which may be nil, with one more leaf.
func withLeaf(document json.RawMessage, l leaf) json.RawMessage {
	if document == nil {
		return l.document()
	}
	merged, _ := jsonpatch.MergePatch(document, l.document()) // both are mappings
	return merged
}
