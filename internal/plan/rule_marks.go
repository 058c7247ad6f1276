package plan

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// syncNodeMetadata keeps each Node's labels, annotations and taints.
func syncNodeMetadata(v *View) Verdict {
	var steps []Step
	for _, h := range v.managed {
		node, registered := v.Observed.API.Get().Nodes[h.Name]
		r := v.renderingOf(h)
		if registered && r.marked != nil && r.marked.Equal(node.Marks) || !registered && !v.has(h, component.Kubelet) {
			continue
		}
		want := component.NodeMarks(v.members, *h.Node, h.facts.System)
		if next := Remark(node.Marks, want); registered && next.Equal(node.Marks) {
			r.marked = &next
			continue
		}
		steps = append(steps, Step{
			Node: h.Name, Kind: KindNode, Reason: "set labels, annotations and taints", Impact: None,
			Actions: []Action{MarkNode{h.Name, want}},
		})
	}
	return Verdict{steps: steps}
}

// ownedAnnotation lists the marks that Slipway set on a Node, so that it can
// take them away again and leave everyone else's.
const ownedAnnotation = "slipway/marks"

type ownedMarks struct {
	Format      int      `json:"format"`
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	Taints      []string `json:"taints,omitempty"`
}

func taintID(t state.Taint) string { return t.Key + ":" + t.Effect }

// Remark returns the marks that a Node should have, given those that it has.
func Remark(live, want state.Marks) state.Marks {
	var before ownedMarks
	_ = json.Unmarshal([]byte(live.Annotations[ownedAnnotation]), &before) // without a list, nothing is taken away
	now, next := ownedMarks{Format: 1}, state.Marks{Taints: slices.Clone(live.Taints)}
	next.Labels, now.Labels = overlay(live.Labels, before.Labels, want.Labels)
	next.Annotations, now.Annotations = overlay(live.Annotations, before.Annotations, want.Annotations)
	for _, t := range want.Taints {
		if key, remove := spec.Removal(t.Key); remove {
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
	next.Annotations[ownedAnnotation] = string(record)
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
		if bare, remove := spec.Removal(key); remove {
			delete(next, bare)
		} else {
			next[key], set = want[key], append(set, key)
		}
	}
	return next, set
}

// uncordon lifts a cordon that an interrupted run left, and no one else's.
func uncordon(v *View) Verdict {
	var steps []Step
	for _, h := range v.managed {
		if v.node(h).CordonedBySlipway && v.has(h, component.Kubelet) && !queueKeepsCordon(v, h) {
			steps = append(steps, Step{Node: h.Name, Kind: KindCordon, Reason: "lift the cordon of an earlier run", Impact: None, Actions: []Action{Uncordon{h.Name}}})
		}
	}
	return Verdict{steps: steps}
}
