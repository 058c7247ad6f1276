package process

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/kubeapi"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// awaitNode waits until a kubelet that started after since has reached the API, and its Node is Ready. The Node
// alone is not enough, since it may still show what the previous kubelet reported.
func (r *Restarter) awaitNode(
	ctx context.Context, kubelet agentapi.RestartTarget, since time.Time, timeout time.Duration, report func(string),
) error {
	name := kubelet.Node
	err := r.Slowdown.For(ctx, 200*time.Millisecond, timeout, report, func(ctx context.Context) (string, error) {
		var lease struct {
			Spec struct{ RenewTime time.Time }
		}
		var node struct {
			Status struct {
				Conditions []struct{ Type, Status, Message string }
			}
		}
		err := r.askAsKubelet(ctx, "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/"+name, &lease)
		if err == nil {
			err = r.askAsKubelet(ctx, "/api/v1/nodes/"+name, &node)
		}
		if err != nil {
			return err.Error(), nil //nolint:nilerr // the API may be restarting too
		}
		if !lease.Spec.RenewTime.After(since) {
			return "the kubelet has not reported to the API", nil
		}
		for _, condition := range node.Status.Conditions {
			if condition.Type == "Ready" && condition.Status != "True" {
				return "the Node is not Ready: " + condition.Message, nil
			}
		}
		return "", nil
	})
	if err != nil || kubelet.ProxyFollows {
		return err
	}
	return r.awaitProbes(ctx, name, since, report)
}

// probeAllowance ends the wait for pods that keep their readiness, as they do under
// newer kubelets, or that are unready for reasons of their own.
const probeAllowance = 4 * time.Second

// awaitProbes waits until a kubelet that has just started has probed its pods again. For a moment it reports them
// as unready, and that must not happen after the run has judged them.
func (r *Restarter) awaitProbes(ctx context.Context, node string, since time.Time, report func(string)) error {
	query := url.Values{"fieldSelector": {"spec.nodeName=" + node}, "labelSelector": {state.AppLabel + " in (kube-proxy,kube-dns)"}}
	type condition struct {
		Type, Status       string
		LastTransitionTime time.Time
	}
	probed := func(c condition) bool {
		return c.Type == "Ready" && c.Status == "True" && !c.LastTransitionTime.Before(since.Truncate(time.Second))
	}
	err := wait.For(ctx, 200*time.Millisecond, probeAllowance, report, func(ctx context.Context) (string, error) {
		var pods struct {
			Items []struct {
				Metadata struct{ DeletionTimestamp time.Time }
				Status   struct{ Conditions []condition }
			}
		}
		if err := r.askAsKubelet(ctx, "/api/v1/namespaces/kube-system/pods?"+query.Encode(), &pods); err != nil {
			return err.Error(), nil //nolint:nilerr // the API may be restarting too
		}
		for _, pod := range pods.Items {
			if stays := pod.Metadata.DeletionTimestamp.IsZero(); stays && !slices.ContainsFunc(pod.Status.Conditions, probed) {
				return "the kubelet is probing its pods anew", nil
			}
		}
		return "", nil
	})
	if errors.Is(err, wait.ErrTimeout) {
		return nil
	}
	return err
}

func (r *Restarter) askAsKubelet(ctx context.Context, path string, into any) error {
	api := kubeapi.Client{
		Server: fmt.Sprintf("https://127.0.0.1:%d", layout.BalancerPort),
		CAFile: layout.CACert, CertFile: layout.KubeletClientPEM, KeyFile: layout.KubeletClientPEM,
	}
	ctx, cancel := r.Slowdown.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return api.Do(ctx, http.MethodGet, path, nil, into)
}
