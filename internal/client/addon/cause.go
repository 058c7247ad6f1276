package addon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// cause is why a workload is not ready, with the pod that shows it. The zero value says nothing.
type cause struct {
	pod, text string
	// firm is false for a pod that may only need more time.
	firm bool
}

// suffix continues a sentence about the workload.
func (c cause) suffix() string {
	switch {
	case c.text == "":
		return ""
	case c.pod == "":
		return "; " + c.text
	}
	return fmt.Sprintf("; pod %s: %s", c.pod, c.text)
}

// causeOf says why a workload is not ready. It is given its own previous result, because a Job that gives up deletes its
// running pods, and that result may then be all that is known of them.
func (c *Cluster) causeOf(ctx context.Context, o object, pods []corev1.Pod, earlier cause) cause {
	var staying, leaving []corev1.Pod
	for _, pod := range pods {
		switch {
		case slices.Contains(c.away, pod.Spec.NodeName):
		case pod.DeletionTimestamp == nil:
			staying = append(staying, pod)
		default:
			leaving = append(leaving, pod)
		}
	}
	if found := c.causeAmong(ctx, o, staying); found.text != "" {
		return found
	}
	made, refusal := c.lastCreation(ctx, o)
	switch {
	case refusal != "":
		return cause{text: refusal}
	case len(staying) > 0:
		return cause{}
	case earlier.firm: // The exit code of a pod that is being deleted may be only that of its killing.
		return earlier
	case len(leaving) > 0:
		return c.causeAmong(ctx, o, leaving)
	case earlier.pod == "" && made != "":
		return cause{pod: made, text: "it has been deleted" + c.lastWarning(ctx, o.GetNamespace(), made)}
	}
	return earlier
}

// causeAmong prefers a pod that has failed to one that is on its way, and then the newest.
func (c *Cluster) causeAmong(ctx context.Context, o object, pods []corev1.Pod) cause {
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	var delay cause
	for _, pod := range pods {
		if failure := podFailure(pod); failure != "" {
			return cause{pod: pod.Name, text: failure, firm: true}
		}
		if text := podDelay(pod); text != "" && delay.text == "" {
			delay = cause{pod: pod.Name, text: text}
		}
	}
	if delay.text != "" {
		// Only an event tells of a volume that cannot be mounted, a sandbox without a network, or a failing probe.
		delay.text += c.lastWarning(ctx, o.GetNamespace(), delay.pod)
		return delay
	}
	running := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
	if mustEnd(refOf(o)) && running >= 0 {
		return cause{pod: pods[running].Name, text: "it is still running"}
	}
	return cause{}
}

// mustEnd says that an object which is waited for may lack nothing but the end of its pods.
func mustEnd(ref state.AddonObject) bool {
	return ref.Group == "batch" && ref.Kind == "Job" || ref.Group == "" && ref.Kind == "Pod"
}

// podFailure is "" unless the pod's status says that something has gone wrong.
func podFailure(pod corev1.Pod) string {
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
		return pod.Status.Reason + ": " + pod.Status.Message
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := container.State.Waiting, cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		// A container without a probe is ready whenever it runs, also between the crashes of a pod that has to end.
		recovered := container.Ready && (pod.Spec.RestartPolicy != corev1.RestartPolicyOnFailure || container.State.Running == nil)
		switch {
		case recovered, pod.Status.Phase == corev1.PodSucceeded:
		case ended != nil && ended.ExitCode != 0:
			return strings.TrimSpace(fmt.Sprintf("%s ended with %d (%s) %s", container.Name, ended.ExitCode, ended.Reason, ended.Message))
		case waiting != nil && waiting.Message != "":
			return waiting.Reason + ": " + waiting.Message
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return cmp.Or(condition.Message, condition.Reason)
		}
	}
	return ""
}

// podDelay is "" for a pod that is ready, or has succeeded.
func podDelay(pod corev1.Pod) string {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		return ""
	case i < 0:
		return "it has not started"
	case pod.Status.Conditions[i].Status == corev1.ConditionTrue:
		return ""
	}
	return cmp.Or(pod.Status.Conditions[i].Message, pod.Status.Conditions[i].Reason, "it is not ready")
}

// holds returns the message of an object's condition, and whether it is true.
func holds(o object, condition string) (message string, isTrue bool) {
	found, err := status.GetObjectWithConditions(o.Object)
	if err != nil {
		return "", false
	}
	for _, c := range found.Status.Conditions {
		if c.Type == condition {
			return c.Message, c.Status == corev1.ConditionTrue
		}
	}
	return "", false
}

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
	list, err := c.core(resource).Namespace(namespace).List(ctx, options)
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
