package kube

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// BlockingBudgets lists the disruption budgets that would hold up a drain.
func (c *Client) BlockingBudgets(ctx context.Context) ([]state.Budget, error) {
	list, err := get[policyv1.PodDisruptionBudgetList](ctx, c, "/apis/policy/v1/poddisruptionbudgets")
	if err != nil {
		return nil, err
	}
	var blocking []state.Budget
	for _, budget := range list.Items {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if budget.Status.DisruptionsAllowed > 0 || budget.Spec.Selector == nil || err != nil {
			continue // one with no valid selector guards no pod
		}
		request := c.rest.Get().AbsPath("/api/v1/namespaces", budget.Namespace, "pods").Param("labelSelector", selector.String())
		pods, err := fetch[corev1.PodList](ctx, request)
		if err != nil {
			return nil, err
		}
		found := state.Budget{
			Namespace: budget.Namespace,
			Name:      budget.Name,
			Healthy:   int(budget.Status.CurrentHealthy),
			Desired:   int(budget.Status.DesiredHealthy),
		}
		for _, pod := range pods.Items {
			if guards(&budget, &pod) {
				found.Nodes = append(found.Nodes, pod.Spec.NodeName)
			}
		}
		if slices.Sort(found.Nodes); len(found.Nodes) > 0 {
			found.Nodes = slices.Compact(found.Nodes)
			blocking = append(blocking, found)
		}
	}
	return blocking, nil
}

// guards says whether a budget that allows no disruption keeps a drain from
// evicting one of its pods.
func guards(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	if staysOnNode(pod) || pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil {
		return false
	}
	policy, status := budget.Spec.UnhealthyPodEvictionPolicy, budget.Status
	alwaysAllows := policy != nil && *policy == policyv1.AlwaysAllow
	isMet := status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
	lenient := alwaysAllows || isMet
	return describePod(pod).Ready || !lenient
}

// DeprecatedAPIs lists the APIs with a planned removal that this API server has been asked for since it started.
func (c *Client) DeprecatedAPIs(ctx context.Context) ([]state.DeprecatedAPI, error) {
	metrics, err := c.rest.Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	return deprecatedAPIs(metrics)
}

func deprecatedAPIs(metrics []byte) ([]state.DeprecatedAPI, error) {
	const name = "apiserver_requested_deprecated_apis"
	// The other metrics run to megabytes.
	var own bytes.Buffer
	for line := range bytes.Lines(metrics) {
		if bytes.HasPrefix(line, []byte(name+"{")) {
			own.Write(line)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&own)
	var apis []state.DeprecatedAPI
	for _, metric := range families[name].GetMetric() {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		if minor := release.MinorOf(labels["removed_release"]); minor != 0 {
			name := strings.TrimSuffix(labels["resource"]+"."+labels["version"]+"."+labels["group"], ".")
			apis = append(apis, state.DeprecatedAPI{Name: name, RemovedIn: minor})
		}
	}
	return apis, err
}
