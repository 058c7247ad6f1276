package apiobject

import (
	"bytes"
	"encoding/json"
	"slices"
)

// IsIn says that a live object has every field of o. The API adds defaults, and
// others add fields of their own; neither is a difference.
func (o Object) IsIn(live json.RawMessage) bool {
	var l, w any
	return bytes.Equal(live, o.JSON) || json.Unmarshal(live, &l) == nil && json.Unmarshal(o.JSON, &w) == nil && containsValue(l, w)
}

func containsValue(live, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for key, value := range want {
			if !containsValue(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		for i, item := range want {
			// The API merges lists of named items, so those may hold others' too.
			if isNamed(item) {
				if !slices.ContainsFunc(items, func(other any) bool { return containsValue(other, item) }) {
					return false
				}
			} else if len(items) != len(want) || !containsValue(items[i], item) {
				return false
			}
		}
		return true
	}
	return live == want
}

// isNamed says that the API merges a list's item by its name. RBAC subjects have a name too, but they also have a kind,
// and their list is replaced whole.
func isNamed(item any) bool {
	fields, _ := item.(map[string]any)
	return fields["name"] != nil && fields["kind"] == nil
}
