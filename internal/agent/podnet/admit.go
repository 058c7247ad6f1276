package podnet

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/kubeapi"
	"github.com/slipway-k8s/slipway/internal/agent/netpolicy"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
)

const (
	admitInterval = 100 * time.Millisecond
	// admitTimeout ends a pod's wait with an error. The kubelet then tries again.
	admitTimeout = 20 * time.Second
	// confirmTimeout is how long the API may take before a pod starts by what is known without it.
	confirmTimeout = 3 * time.Second
	// podPatience is how long a pod waits for its own object. A static pod may have none, and then starts isolated.
	podPatience = 3 * time.Second
)

// admit returns once the policies of a pod that is about to start are in force. The kubelet may
// have heard of the pod before this daemon has heard of a policy that was made just before it, so it asks.
func (e *enforcer) admit(ctx context.Context, pod netpolicy.Attachment) (struct{}, error) {
	began := time.Now()
	e.disinherit()
	return struct{}{}, wait.For(ctx, admitInterval, admitTimeout, func(string) {}, func(ctx context.Context) (string, error) {
		current, err := e.currentPolicies(ctx, pod.Namespace)
		if err != nil {
			return err.Error(), nil
		}
		for _, p := range current {
			if e.cluster.policies.get(p.Key()).Version != p.Version {
				return "the watch to bring the NetworkPolicy " + p.Key(), nil
			}
		}
		identified := pod.Of(e.cluster.pods.get(pod.PodKey()))
		if len(current) > 0 && !identified && time.Since(began) < podPatience {
			return "the watch to bring the pod", nil
		}
		if err := e.enforce(); err != nil {
			return err.Error(), nil
		}
		return "", nil
	})
}

// currentPolicies returns those of a namespace as the API has them, or while that is down, as they
// were last known. An API that asks for patience is not down.
func (e *enforcer) currentPolicies(ctx context.Context, namespace string) ([]netpolicy.Policy, error) {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	policies, _, err := kubeapi.List(ctx, e.api, policyKind.path(namespace), policyKind.decode)
	if status, ok := errors.AsType[*kubeapi.StatusError](err); ok && status.Code == http.StatusTooManyRequests {
		return nil, err
	}
	if err != nil {
		policies, _ = e.cluster.policies.snapshot()
	}
	return slices.DeleteFunc(policies, func(p netpolicy.Policy) bool { return p.Namespace != namespace }), nil
}
