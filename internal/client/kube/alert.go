package kube

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

func alertsOf(n *corev1.Node) (alerts map[state.AlertKind]state.Alert) {
	for _, c := range n.Status.Conditions {
		if kind := state.AlertKind(c.Type); slices.Contains(state.AlertKinds, kind) {
			if alerts == nil {
				alerts = map[state.AlertKind]state.Alert{}
			}
			alerts[kind] = state.Alert{Message: c.Message, Since: c.LastTransitionTime.Time, Told: c.LastHeartbeatTime.Time}
		}
	}
	return alerts
}

// Alert gives a Node a condition, or with nil takes it away. The Event comes first, so that a call which is cut short is made again.
func (c *Client) Alert(ctx context.Context, node string, kind state.AlertKind, alert *state.Alert) error {
	now := metav1.NewTime(time.Now())
	event := corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "slipway-"},
		// kubectl describe finds a Node's events by its name in the place of its UID, as the kubelet writes them.
		InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: node, UID: types.UID(node)},
		Source:         corev1.EventSource{Component: fieldManager},
		Type:           corev1.EventTypeNormal, Reason: string(kind), Message: "The fault is over",
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	var condition any = map[string]any{"type": kind, "$patch": "delete"}
	if alert != nil {
		event.Type, event.Message = corev1.EventTypeWarning, alert.Message
		condition = corev1.NodeCondition{
			Type: corev1.NodeConditionType(kind), Status: corev1.ConditionTrue, Reason: string(kind), Message: alert.Message,
			LastTransitionTime: metav1.NewTime(alert.Since), LastHeartbeatTime: metav1.NewTime(alert.Told),
		}
	}
	if err := c.post(event, "/api/v1/namespaces/default/events").Do(ctx).Error(); err != nil {
		return err
	}
	patch := yamltree.ToJSON(map[string]any{"status": map[string]any{"conditions": []any{condition}}})
	request := c.rest.Patch(types.StrategicMergePatchType).AbsPath("/api/v1/nodes", node, "status").Param("fieldManager", fieldManager)
	return ignoreNotFound(request.Body([]byte(patch)).Do(ctx).Error())
}
