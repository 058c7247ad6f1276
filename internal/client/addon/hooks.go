package addon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// lookTimeout keeps an API server that does not answer from holding up the end of a hook.
const lookTimeout = 10 * time.Second

// watchHooks has Helm say what its hooks wait for, and why one has failed. Helm applies a hook's
// delete policy before it returns, so this has to be found out while it waits.
func (c *Cluster) watchHooks(ctx context.Context, r releases, report func(string)) {
	r.KubeClient = hookClient{r.KubeClient, func(helms kube.Waiter) kube.Waiter { return hookWaiter{helms, ctx, c, report} }}
}

// hookClient is Helm's client with another waiter.
type hookClient struct {
	kube.Interface
	wrap func(kube.Waiter) kube.Waiter
}

func (h hookClient) GetWaiter(strategy kube.WaitStrategy) (kube.Waiter, error) {
	helms, err := h.Interface.GetWaiter(strategy)
	if err != nil {
		return nil, err
	}
	return h.wrap(helms), nil
}

// hookWaiter leaves it to Helm's waiter to decide how a hook has ended.
type hookWaiter struct {
	kube.Waiter
	// ctx is the run's, which Helm does not pass to a waiter.
	ctx     context.Context
	cluster *Cluster
	report  func(string)
}

func (w hookWaiter) WatchUntilReady(hook kube.ResourceList, timeout time.Duration) error {
	ended := make(chan error, 1)
	go func() { ended <- w.Waiter.WatchUntilReady(hook, timeout) }()
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	var seen sighting
	for {
		if now := w.look(hook, seen); now != seen && w.ctx.Err() == nil {
			seen = now
			w.report(seen.String())
		}
		select {
		case <-w.ctx.Done():
			return <-ended
		case err := <-ended:
			if err == nil {
				return nil
			}
			return w.look(hook, seen).explain(err, timeout)
		case <-tick.C:
		}
	}
}

// look returns the first Job or Pod of a hook that has not succeeded. If it sees none, what was seen earlier stands.
func (w hookWaiter) look(hook kube.ResourceList, earlier sighting) sighting {
	ctx, cancel := context.WithTimeout(w.ctx, lookTimeout)
	defer cancel()
	for _, item := range hook {
		kind := item.Mapping.GroupVersionKind
		ref := state.AddonObject{Group: kind.Group, ObjectRef: state.ObjectRef{Kind: kind.Kind, Namespace: item.Namespace, Name: item.Name}}
		if !mustEnd(ref) {
			continue
		}
		live, _ := w.cluster.get(ctx, ref, kind.Version) // Helm's own error is left if it cannot be read
		if live == nil || hasSucceeded(live) {
			continue
		}
		if earlier.hook != ref {
			earlier = sighting{}
		}
		return sighting{ref, failureOf(live), w.cluster.causeOf(ctx, live, w.cluster.podsOf(ctx, live), earlier.cause)}
	}
	return earlier
}

func hasSucceeded(o object) bool {
	if o.GetKind() == "Pod" {
		return typed[corev1.Pod](o).Status.Phase == corev1.PodSucceeded
	}
	_, complete := holds(o, "Complete")
	return complete
}

// failureOf is "" unless a Job or Pod has failed for good.
func failureOf(o object) string {
	if o.GetKind() == "Pod" && typed[corev1.Pod](o).Status.Phase == corev1.PodFailed {
		return "has failed"
	}
	if message, failed := holds(o, "Failed"); failed {
		return "has failed: " + message
	}
	return ""
}

// sighting is how a hook's Job or Pod stood at one look. The zero value is one that was never seen.
type sighting struct {
	hook    state.AddonObject
	failure string
	cause   cause
}

func (s sighting) String() string {
	return fmt.Sprintf("the hook %s %s%s", s.hook, cmp.Or(s.failure, "has not finished"), s.cause.suffix())
}

// explain replaces the error of Helm's waiter where the sighting says more.
func (s sighting) explain(err error, timeout time.Duration) error {
	switch {
	case s == sighting{}:
		return err
	case s.failure != "":
		return errors.New(s.String())
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w after %s: %s", wait.ErrTimeout, timeout, s)
	}
	return fmt.Errorf("%w%s", err, s.cause.suffix())
}
