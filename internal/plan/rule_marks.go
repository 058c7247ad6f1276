package plan

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/state"
)

// nodeMarks keeps each Node's labels, annotations and taints.
func nodeMarks(v *view) verdict {
	var steps []Step
	for _, h := range v.reachable {
		want := component.NodeMarks(v.goal.Cluster, h.Node)
		node, registered := v.state.API.Get().Nodes[h.Name]
		if registered && Remark(node.Marks, want).Equal(node.Marks) || !registered && !v.has(h, component.Kubelet) {
			continue
		}
		steps = append(steps, Step{
			Node: h.Name, Component: "node", Reason: "set labels, annotations and taints", Impact: None,
			Actions: []Action{MarkNode{h.Name, want}},
		})
	}
	return verdict{steps: steps}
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
	now := ownedMarks{Format: 1, Labels: slices.Sorted(maps.Keys(want.Labels)), Annotations: slices.Sorted(maps.Keys(want.Annotations))}
	next := state.Marks{
		Labels:      overlay(live.Labels, before.Labels, want.Labels),
		Annotations: overlay(live.Annotations, before.Annotations, want.Annotations),
		Taints:      slices.Clone(live.Taints),
	}
	for _, t := range want.Taints {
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

func overlay(live map[string]string, drop []string, set map[string]string) map[string]string {
	next := map[string]string{}
	maps.Copy(next, live)
	for _, key := range drop {
		delete(next, key)
	}
	maps.Copy(next, set)
	return next
}
