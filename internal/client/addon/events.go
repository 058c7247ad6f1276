package addon

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
)

// lastCreation tells of a workload's last attempt to make a pod: the name of a Job's pod, or
// why the API refused. Both are "" if nothing is known.
func (c *Cluster) lastCreation(ctx context.Context, o object) (pod, refusal string) {
	// A Deployment has this from its ReplicaSet. The other workloads say it only in an event.
	if message, failed := holds(o, "ReplicaFailure"); failed {
		return "", message
	}
	if _, makesPods, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "template"); !makesPods {
		return "", ""
	}
	for _, event := range c.events(ctx, o.GetNamespace(), fields.Set{"involvedObject.uid": string(o.GetUID())}) {
		name, named := strings.CutPrefix(event.Message, "Created pod: ")
		switch {
		case event.Reason == "FailedCreate":
			return "", event.Message
		case event.Reason != "SuccessfulCreate":
		case named && mustEnd(refOf(o)):
			return name, ""
		default:
			return "", ""
		}
	}
	return "", ""
}

// lastWarning continues a sentence about a pod, or is "".
func (c *Cluster) lastWarning(ctx context.Context, namespace, pod string) string {
	for _, event := range c.events(ctx, namespace, fields.Set{"involvedObject.kind": "Pod", "involvedObject.name": pod}) {
		// The pod's status has the scheduler's complaint for as long as it holds.
		if event.Type == corev1.EventTypeWarning && event.Reason != "FailedScheduling" {
			return fmt.Sprintf("; its last warning is %s: %s", event.Reason, event.Message)
		}
	}
	return ""
}

// events returns those that can be read, the newest first.
func (c *Cluster) events(ctx context.Context, namespace string, about fields.Set) []corev1.Event {
	events := listOf[corev1.Event](ctx, c, "events", namespace, metav1.ListOptions{FieldSelector: about.String()})
	// Times are in whole seconds. The API lists by name, which ends with the time of the first occurrence.
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	slices.Reverse(events)
	return events
}

// listOf returns objects of the core API, as far as they can be read.
func listOf[T any](ctx context.Context, c *Cluster, resource, namespace string, options metav1.ListOptions) []T {
	list, err := c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace).List(ctx, options)
	if err != nil {
		return nil
	}
	items := make([]T, len(list.Items))
	for i := range list.Items {
		items[i] = typed[T](&list.Items[i])
	}
	return items
}

func typed[T any](o object) (value T) {
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &value) // the API made it from this type
	return value
}
