package kube

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/state"
)

func marksOf(n *corev1.Node) state.Marks {
	marks := state.Marks{Labels: n.Labels, Annotations: n.Annotations}
	for _, t := range n.Spec.Taints {
		taint := state.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)}
		if t.TimeAdded != nil {
			taint.TimeAdded = t.TimeAdded.UTC().Format(time.RFC3339)
		}
		marks.Taints = append(marks.Taints, taint)
	}
	return marks
}

// Remark changes a Node's marks. It fails with a conflict if someone else
// changes the Node meanwhile.
func (c *Client) Remark(ctx context.Context, name string, change func(state.Marks) state.Marks) error {
	node, err := fetch[corev1.Node](ctx, c.rest.Get().AbsPath("/api/v1/nodes", name))
	if err != nil {
		return err
	}
	before := marksOf(&node)
	after := change(before)
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Labels          map[string]*string `json:"labels"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			Taints []state.Taint `json:"taints"`
		} `json:"spec"`
	}
	patch.Metadata.ResourceVersion = node.ResourceVersion
	patch.Metadata.Labels, patch.Metadata.Annotations = mergePatch(before.Labels, after.Labels), mergePatch(before.Annotations, after.Annotations)
	patch.Spec.Taints = after.Taints
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return c.rest.Patch(types.MergePatchType).AbsPath("/api/v1/nodes", name).Param("fieldManager", fieldManager).Body(body).Do(ctx).Error()
}

// mergePatch has nil for each key to delete.
func mergePatch(before, after map[string]string) map[string]*string {
	patch := map[string]*string{}
	for key := range before {
		patch[key] = nil
	}
	for key, value := range after {
		patch[key] = &value
	}
	return patch
}
