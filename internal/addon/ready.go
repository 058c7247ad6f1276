package addon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-k8s/slipway/internal/wait"
)

// Await returns once all of an add-on's objects are ready, and otherwise says why one is not.
func (c *Cluster) Await(ctx context.Context, name string, report func(string)) error {
	a := &c.addons[slices.IndexFunc(c.addons, func(a Addon) bool { return a.Name == name })]
	objects := c.placeAll(a.objects, a.Home())
	if a.chart != nil {
		r, err := c.releases(a.Name, a.Home())
		if err != nil {
			return err
		}
		released, err := c.objectsOf(r.last)
		if objects = append(objects, released...); err != nil {
			return err
		}
	}
	return c.await(ctx, a, objects, report)
}

func (c *Cluster) await(ctx context.Context, a *Addon, objects []object, report func(string)) error {
	return wait.For(ctx, pollInterval, a.Patience(), report, func(ctx context.Context) (string, error) {
		for ; len(objects) > 0; objects = objects[1:] {
			live, err := c.get(ctx, refOf(objects[0]), objects[0].GroupVersionKind().Version)
			switch {
			case err != nil:
				return err.Error(), nil //nolint:nilerr // the add-on may have cut the way for a moment
			case live == nil && fleeting(objects[0]):
				continue
			case live == nil:
				return fmt.Sprint(refOf(objects[0]), " does not exist"), nil
			}
			if missing, hopeless := c.lacks(ctx, []object{live}); hopeless {
				return "", errors.New(missing)
			} else if missing != "" {
				return missing, nil
			}
		}
		return "", nil
	})
}

// lacks says why the first object that is not ready is not, and whether it has failed for good.
func (c *Cluster) lacks(ctx context.Context, live []object) (missing string, hopeless bool) {
	for _, o := range live {
		result, err := compute(o)
		if err != nil || result.Status == status.CurrentStatus {
			continue // one whose status has an unknown form cannot be waited for
		}
		pods := c.podsOf(ctx, o)
		if c.lacksOnlyAway(o, pods) {
			continue
		}
		why := ""
		for _, pod := range pods {
			if problem := podProblem(pod); problem != "" && why == "" && !slices.Contains(c.away, pod.Spec.NodeName) {
				why = fmt.Sprintf("; pod %s: %s", pod.Name, problem)
			}
		}
		return fmt.Sprintf("%s is not ready: %s%s", refOf(o), result.Message, cmp.Or(why, replicaFailure(o))), result.Status == status.FailedStatus && o.GetKind() == "Job"
	}
	return "", false
}

// compute is stricter than kstatus, to which a Job is ready once it has begun, and an APIService always.
func compute(o object) (*status.Result, error) {
	result, err := status.Compute(o)
	wanted := map[string]string{"Job": "Complete", "APIService": "Available"}[o.GetKind()]
	suspended, _, _ := unstructured.NestedBool(o.Object, "spec", "suspend")
	if err != nil || wanted == "" || suspended || result.Status != status.CurrentStatus {
		return result, err
	}
	found, err := status.GetObjectWithConditions(o.Object)
	if err != nil {
		return nil, err
	}
	unready := &status.Result{Status: status.InProgressStatus, Message: "it is not " + strings.ToLower(wanted)}
	for _, condition := range found.Status.Conditions {
		if condition.Type == wanted && condition.Status == corev1.ConditionTrue {
			return result, nil
		} else if condition.Type == wanted {
			unready.Message = condition.Message
		}
	}
	return unready, nil
}

// podsOf returns those of a workload, as far as they can be read.
func (c *Cluster) podsOf(ctx context.Context, o object) []corev1.Pod {
	items := []unstructured.Unstructured{*o}
	if o.GetKind() != "Pod" {
		var workload struct {
			Spec struct {
				Selector *metav1.LabelSelector `json:"selector"`
			} `json:"spec"`
		}
		if runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &workload) != nil || workload.Spec.Selector.Size() == 0 {
			return nil
		}
		list, err := c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(o.GetNamespace()).
			List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(workload.Spec.Selector)})
		if err != nil {
			return nil
		}
		items = list.Items
	}
	pods := make([]corev1.Pod, len(items))
	for i, item := range items {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &pods[i]) // the API made it from this type
	}
	return pods
}

// lacksOnlyAway says that a workload is up to date and ready, but for its pods on nodes that are away.
func (c *Cluster) lacksOnlyAway(o object, pods []corev1.Pod) bool {
	number := func(fields ...string) int {
		n, _, _ := unstructured.NestedInt64(o.Object, fields...)
		return int(n)
	}
	here := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return slices.Contains(c.away, pod.Spec.NodeName) })
	away := len(pods) - len(here)
	wanted, updated := number("spec", "replicas")+number("status", "desiredNumberScheduled"), number("status", "updatedReplicas")+number("status", "updatedNumberScheduled")
	return away > 0 && number("status", "observedGeneration") == number("metadata", "generation") && min(updated, len(here))+away >= wanted &&
		!slices.ContainsFunc(here, func(pod corev1.Pod) bool { return podProblem(pod) != "" })
}

func podProblem(pod corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := container.State.Waiting, cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		switch {
		case container.Ready:
		case ended != nil && ended.ExitCode != 0:
			return strings.TrimSpace(fmt.Sprintf("%s ended with %d (%s) %s", container.Name, ended.ExitCode, ended.Reason, ended.Message))
		case waiting != nil && waiting.Message != "":
			return waiting.Reason + ": " + waiting.Message
		}
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodReady} {
		i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
		if i < 0 {
			return "it has not started"
		} else if condition := pod.Status.Conditions[i]; condition.Status != corev1.ConditionTrue {
			return cmp.Or(condition.Message, condition.Reason, "it is not ready")
		}
	}
	return ""
}

// replicaFailure says why a Deployment's pods cannot even be made.
func replicaFailure(o object) string {
	if found, err := status.GetObjectWithConditions(o.Object); err == nil {
		for _, condition := range found.Status.Conditions {
			if condition.Type == "ReplicaFailure" {
				return "; " + condition.Message
			}
		}
	}
	return ""
}
