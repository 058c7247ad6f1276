package kube

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	// cordonAnnotation is set and cleared in one write with the cordon, so that a
	// cordon of Slipway's can always be told from anyone else's.
	cordonAnnotation = "slipway/cordon"
	// drainAnnotation is written when a drain begins, under anyone's cordon. The API server
	// dates that write by the clock with which it dates pods, so the value only has to be new.
	drainAnnotation = "slipway/drain"
)

// Cordon keeps new pods off a Node, and records that a drain has begun. A cordon that is
// there already stays its owner's, and a drain that has begun goes on.
func (c *Client) Cordon(ctx context.Context, name string) error {
	return c.editNode(ctx, name, func(n *corev1.Node) {
		if drainBegan(n).IsZero() {
			metav1.SetMetaDataAnnotation(&n.ObjectMeta, drainAnnotation, n.ResourceVersion)
		}
		if !n.Spec.Unschedulable {
			n.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&n.ObjectMeta, cordonAnnotation, "true")
		}
	})
}

// Uncordon ends a drain, and lifts Slipway's own cordon.
func (c *Client) Uncordon(ctx context.Context, name string) error {
	return ignoreNotFound(c.editNode(ctx, name, func(n *corev1.Node) {
		delete(n.Annotations, drainAnnotation)
		if metav1.HasAnnotation(n.ObjectMeta, cordonAnnotation) {
			n.Spec.Unschedulable = n.Spec.Unschedulable && cordonedByOther(n)
			delete(n.Annotations, cordonAnnotation)
		}
	}))
}

// cordonedByOther says that a Node's cordon is not Slipway's. The annotation alone does not tell: it stays behind if a run
// is killed and someone lifts that run's cordon by hand.
func cordonedByOther(n *corev1.Node) bool {
	return slices.ContainsFunc(n.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != fieldManager && ownsCordon(entry)
	})
}

// drainBegan is the zero time unless a drain has begun under the cordon that the Node has now.
func drainBegan(n *corev1.Node) time.Time {
	var began, cordoned time.Time
	for _, entry := range n.ManagedFields {
		if entry.Time == nil {
			continue
		}
		if owns(entry, "f:metadata", "f:annotations", "f:"+drainAnnotation) {
			began = entry.Time.Time
		}
		if ownsCordon(entry) {
			cordoned = entry.Time.Time
		}
	}
	if !n.Spec.Unschedulable || began.Before(cordoned) {
		return time.Time{}
	}
	return began
}

func ownsCordon(entry metav1.ManagedFieldsEntry) bool {
	return owns(entry, "f:spec", "f:unschedulable")
}

// owns says that the entry's manager has written the field at a path.
func owns(entry metav1.ManagedFieldsEntry, path ...string) bool {
	var fields map[string]any
	if encoded, err := json.Marshal(entry.FieldsV1); err != nil || json.Unmarshal(encoded, &fields) != nil {
		return false
	}
	_, found, err := unstructured.NestedFieldNoCopy(fields, path...)
	return found && err == nil
}
