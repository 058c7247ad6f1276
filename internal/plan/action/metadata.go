package action

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// OwnedAnnotation lists the metadata that Slipway set on a Node, so that it can
// take them away again and leave everyone else's.
const OwnedAnnotation = "slipway/marks"

type ownedMetadata struct {
	Format      int      `json:"format"`
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	Taints      []string `json:"taints,omitempty"`
}

func taintID(t state.Taint) string { return t.Key + ":" + t.Effect }

// MergeMetadata returns the metadata that a Node should have, given those that it has.
func MergeMetadata(live, want state.Metadata) state.Metadata {
	var before ownedMetadata
	_ = json.Unmarshal([]byte(live.Annotations[OwnedAnnotation]), &before) // without a list, nothing is taken away
	now, next := ownedMetadata{Format: 1}, state.Metadata{Taints: slices.Clone(live.Taints)}
	next.Labels, now.Labels = overlay(live.Labels, before.Labels, want.Labels)
	next.Annotations, now.Annotations = overlay(live.Annotations, before.Annotations, want.Annotations)
	for _, t := range want.Taints {
		if key, remove := nodemeta.Removal(t.Key); remove {
			next.Taints = slices.DeleteFunc(next.Taints, func(other state.Taint) bool {
				return other.Key == key && (t.Effect == "" || t.Effect == other.Effect)
			})
			continue
		}
		now.Taints = append(now.Taints, taintID(t))
		if i := slices.IndexFunc(next.Taints, func(other state.Taint) bool { return taintID(other) == taintID(t) }); i >= 0 {
			next.Taints[i].Value = t.Value
		} else {
			next.Taints = append(next.Taints, t)
		}
	}
	next.Taints = slices.DeleteFunc(next.Taints, func(t state.Taint) bool {
		return slices.Contains(before.Taints, taintID(t)) && !slices.Contains(now.Taints, taintID(t))
	})
	record, _ := json.Marshal(now) // strings always encode
	next.Annotations[OwnedAnnotation] = string(record)
	return next
}

// overlay also returns the keys that it set.
func overlay(live map[string]string, drop []string, want map[string]string) (next map[string]string, set []string) {
	next = map[string]string{}
	maps.Copy(next, live)
	for _, key := range drop {
		delete(next, key)
	}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if bare, remove := nodemeta.Removal(key); remove {
			delete(next, bare)
		} else {
			next[key], set = want[key], append(set, key)
		}
	}
	return next, set
}
