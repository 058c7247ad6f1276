package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Delete deletes one of Slipway's objects, if it exists. A workload's pods end afterwards.
func (c *Client) Delete(ctx context.Context, ref state.ObjectRef) error {
	if err := c.delete(ctx, managed[ref.Kind].path(ref.Namespace, ref.Name)); err != nil {
		return fmt.Errorf("delete %s: %w", ref, err)
	}
	return nil
}

// LingeringPod names a pod with the given state.WorkloadLabel, or is "". It skips those of Nodes that are not Ready, which
// may never be seen to end.
func (c *Client) LingeringPod(ctx context.Context, app string) (string, error) {
	pods, err := fetch[corev1.PodList](ctx, c.rest.Get().AbsPath(systemPods).Param("labelSelector", state.WorkloadLabel+"="+app))
	for i := range pods.Items {
		if pod := &pods.Items[i]; pod.Spec.NodeName != "" {
			if ready, err := c.NodeReady(ctx, pod.Spec.NodeName); ready || err != nil {
				return pod.Name + " on " + pod.Spec.NodeName, err
			}
		}
	}
	return "", err
}
