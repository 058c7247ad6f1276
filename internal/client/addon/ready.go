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

	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Await returns once all of an add-on's objects are ready, and otherwise says why one is not.
func (c *Cluster) Await(ctx context.Context, name string, report func(string)) error {
	a := &c.addons[c.orderOf(name)]
	objects, from, err := c.applied(a)
	if err != nil {
		return err
	}
	secrets := c.secretsOf(ctx, from)
	return secrets.conceal(c.await(ctx, a, objects, secrets.guard(report)))
}

// applied returns an add-on's objects with those of its last release, and what they were made from.
func (c *Cluster) applied(a *Addon) ([]object, *lineage, error) {
	objects, from := c.placeAll(a.objects, a.Home()), &lineage{wanted: a}
	if a.chart == nil {
		return objects, from, nil
	}
	r, err := c.releases(a.Name, a.Home())
	if err != nil {
		return nil, nil, err
	}
	from.add(r)
	released, err := c.objectsOf(r.last)
	return append(objects, released...), from, err
}

func (c *Cluster) await(ctx context.Context, a *Addon, objects []object, report func(string)) error {
	seen := map[state.AddonObject]cause{}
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
			if missing, hopeless := c.lacks(ctx, []object{live}, seen); hopeless {
				return "", errors.New(missing)
			} else if missing != "" {
				return missing, nil
			}
		}
		return "", nil
	})
}

// lacks says why the first object that is not ready is not, and whether it has failed for good.
// It keeps each object's cause in seen, for the next look.
func (c *Cluster) lacks(ctx context.Context, live []object, seen map[state.AddonObject]cause) (missing string, hopeless bool) {
	for _, o := range live {
		result, err := compute(o)
		if err != nil || result.Status == status.CurrentStatus {
			continue // one whose status has an unknown form cannot be waited for
		}
		pods := c.podsOf(ctx, o)
		if c.lacksOnlyAway(o, pods) {
			continue
		}
		ref := refOf(o)
		seen[ref] = c.causeOf(ctx, o, pods, seen[ref])
		hopeless = mustEnd(ref) && failureOf(o) != ""
		if reason, _ := holds(o, "Failed"); hopeless && reason != "" {
			result.Message = reason // kstatus only counts the pods
		}
		return fmt.Sprintf("%s is not ready: %s%s", ref, result.Message, seen[ref].suffix()), hopeless
	}
	return "", false
}

// compute is stricter than kstatus, to which a Job is ready once it has begun, a Pod also if it has failed, and an APIService always.
func compute(o object) (*status.Result, error) {
	if phase, _, _ := unstructured.NestedString(o.Object, "status", "phase"); mustEnd(refOf(o)) {
		switch corev1.PodPhase(phase) {
		case corev1.PodFailed:
			return &status.Result{Status: status.FailedStatus, Message: "it has failed"}, nil
		case corev1.PodUnknown:
			return &status.Result{Status: status.InProgressStatus, Message: "its state is unknown"}, nil
		}
	}
	result, err := status.Compute(o)
	wanted := map[string]string{"Job": "Complete", "APIService": "Available"}[o.GetKind()]
	suspended, _, _ := unstructured.NestedBool(o.Object, "spec", "suspend")
	if err != nil || wanted == "" || suspended || result.Status != status.CurrentStatus {
		return result, err
	}
	message, isTrue := holds(o, wanted)
	if isTrue {
		return result, nil
	}
	return &status.Result{Status: status.InProgressStatus, Message: cmp.Or(message, "it is not "+strings.ToLower(wanted))}, nil
}

// podsOf returns those of a workload, as far as they can be read.
func (c *Cluster) podsOf(ctx context.Context, o object) []corev1.Pod {
	if o.GetKind() == "Pod" {
		return []corev1.Pod{typed[corev1.Pod](o)}
	}
	var workload struct {
		Spec struct {
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &workload) != nil || workload.Spec.Selector.Size() == 0 {
		return nil
	}
	selector := metav1.FormatLabelSelector(workload.Spec.Selector)
	return listOf[corev1.Pod](ctx, c, "pods", o.GetNamespace(), metav1.ListOptions{LabelSelector: selector})
}

// lacksOnlyAway says that a workload is up to date and ready, but for its pods on nodes that are away.
func (c *Cluster) lacksOnlyAway(o object, pods []corev1.Pod) bool {
	number := func(fields ...string) int {
		n, _, _ := unstructured.NestedInt64(o.Object, fields...)
		return int(n)
	}
	here := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return slices.Contains(c.away, pod.Spec.NodeName) })
	away := len(pods) - len(here)
	wanted := number("spec", "replicas") + number("status", "desiredNumberScheduled")
	updated := number("status", "updatedReplicas") + number("status", "updatedNumberScheduled")
	statusIsCurrent := number("status", "observedGeneration") == number("metadata", "generation")
	allAccountedFor := min(updated, len(here))+away >= wanted
	anyDelayed := slices.ContainsFunc(here, func(pod corev1.Pod) bool { return podDelay(pod) != "" })
	return away > 0 && statusIsCurrent && allAccountedFor && !anyDelayed
}
