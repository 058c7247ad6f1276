package kube

import (
	"context"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

func metadataOf(n *corev1.Node) state.Metadata {
	metadata := state.Metadata{Labels: n.Labels, Annotations: n.Annotations}
	for _, t := range n.Spec.Taints {
		taint := state.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)}
		if t.TimeAdded != nil {
			taint.TimeAdded = t.TimeAdded.UTC().Format(time.RFC3339)
		}
		metadata.Taints = append(metadata.Taints, taint)
	}
	return metadata
}

// EditMetadata changes a Node's labels, annotations and taints.
func (c *Client) EditMetadata(ctx context.Context, name string, change func(state.Metadata) state.Metadata) error {
	return c.editNode(ctx, name, func(n *corev1.Node) {
		metadata := change(metadataOf(n))
		n.Labels, n.Annotations, n.Spec.Taints = metadata.Labels, metadata.Annotations, nil
		for _, t := range metadata.Taints {
			taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}
			if added, err := time.Parse(time.RFC3339, t.TimeAdded); err == nil {
				taint.TimeAdded = &metav1.Time{Time: added}
			}
			n.Spec.Taints = append(n.Spec.Taints, taint)
		}
	})
}

// editNode sends only what edit changes. It fails with a conflict if someone else
// changes the Node meanwhile.
func (c *Client) editNode(ctx context.Context, name string, edit func(*corev1.Node)) error {
	node, err := get[corev1.Node](ctx, c, "/api/v1/nodes", name)
	if err != nil {
		return err
	}
	// Without its version on one side, the patch carries it as a precondition.
	original := node.DeepCopy()
	original.ResourceVersion = ""
	edit(&node)
	patch, err := jsonpatch.CreateMergePatch(yamltree.ToJSON(original), yamltree.ToJSON(node))
	if err != nil {
		return err
	}
	return c.rest.Patch(types.MergePatchType).AbsPath("/api/v1/nodes", name).Param("fieldManager", fieldManager).Body(patch).Do(ctx).Error()
}

// NodeReady is false for a Node that is not there.
func (c *Client) NodeReady(ctx context.Context, name string) (bool, error) {
	node, err := get[corev1.Node](ctx, c, "/api/v1/nodes", name)
	return err == nil && describeNode(&node).Ready, ignoreNotFound(err)
}

// DeleteNode deletes a Node if it is there.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	return c.delete(ctx, "/api/v1/nodes", name)
}
