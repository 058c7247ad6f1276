package fleet

import (
	"encoding/json"
	"errors"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

func (a *api) patchNodeStatus(at string, patch []byte) (any, error) {
	before, encodeErr := json.Marshal(a.nodes[path.Base(path.Dir(at))])
	after, patchErr := strategicpatch.StrategicMergePatch(before, patch, corev1.Node{})
	var node corev1.Node
	if err := errors.Join(encodeErr, patchErr, json.Unmarshal(after, &node)); err != nil {
		return nil, err
	}
	a.nodes[node.Name] = node
	return node, nil
}

func (a *api) addEvent(_ string, body []byte) (any, error) {
	var e corev1.Event
	err := json.Unmarshal(body, &e)
	a.events = append(a.events, e)
	return e, err
}

// Events are those that the API has been sent.
func (f *Fleet) Events() []corev1.Event {
	f.api.mu.Lock()
	defer f.api.mu.Unlock()
	return slices.Clone(f.api.events)
}

// Conditions are those of a Node.
func (f *Fleet) Conditions(node string) []corev1.NodeCondition {
	f.api.mu.Lock()
	defer f.api.mu.Unlock()
	return slices.Clone(f.api.nodes[node].Status.Conditions)
}
