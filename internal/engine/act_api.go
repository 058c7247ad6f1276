package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

const (
	apiInterval = 200 * time.Millisecond
	// listInterval is for waits that list pods, which costs the API server more.
	listInterval = 400 * time.Millisecond
	apiTimeout   = 2 * time.Minute
	readyTimeout = 5 * time.Minute
)

// apiCondition is a wait.Condition that asks the API.
type apiCondition func(context.Context, *kube.Client) (missing string, _ error)

// poll waits for a condition of the API, for a time that the user has set.
func (t *task) poll(ctx context.Context, interval, timeout time.Duration, check apiCondition) error {
	return wait.For(ctx, interval, timeout, t.waiting, t.onAPI(check))
}

// pollPatiently is poll with a timeout that Slipway has chosen, and extends while the hosts are overloaded.
func (t *task) pollPatiently(ctx context.Context, interval, timeout time.Duration, check apiCondition) error {
	return t.slowdown().For(ctx, interval, timeout, t.waiting, t.onAPI(check))
}

// onAPI treats a transient error as something that the wait is still waiting for.
func (t *task) onAPI(check apiCondition) wait.Condition {
	return func(ctx context.Context) (missing string, _ error) {
		err := inSlot(ctx, t.session.requests, func() error {
			return t.session.withAPI(ctx, t.via, func(c *kube.Client) (err error) {
				missing, err = check(ctx, c)
				return err
			})
		})
		cannotAsk := errors.Is(err, agentapi.ErrConnectionLost) || errors.Is(err, errNoServer)
		if err == nil || kube.Permanent(err) || cannotAsk {
			return missing, err
		}
		return err.Error(), nil
	}
}

// persist repeats a request until it succeeds or is refused for good.
func (t *task) persist(ctx context.Context, request func(context.Context, *kube.Client) error) error {
	return t.pollPatiently(ctx, apiInterval, apiTimeout, func(ctx context.Context, c *kube.Client) (string, error) {
		return "", request(ctx, c)
	})
}

// applyAll applies workloads last, so that their pods find what they use.
func (t *task) applyAll(ctx context.Context, objects []apiobject.Object) error {
	for _, workloads := range []bool{false, true} {
		group, ctx := errgroup.WithContext(ctx)
		for _, object := range objects {
			if object.Ref.Workload() == workloads {
				group.Go(func() error {
					return t.persist(ctx, func(ctx context.Context, c *kube.Client) error {
						if object.Shared != nil {
							return c.Merge(ctx, object.Ref, func(live json.RawMessage) json.RawMessage { return object.Over(live).JSON })
						}
						return c.Apply(ctx, object.Ref, object.JSON)
					})
				})
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// deleteObjects leaves the pods what they use until they have ended.
func (t *task) deleteObjects(ctx context.Context, a action.DeleteObjects) error {
	deleteAll := func(refs []state.ObjectRef) error {
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error {
			return errors.Join(lists.Map(refs, func(ref state.ObjectRef) error { return c.Delete(ctx, ref) })...)
		})
	}
	if err := deleteAll(lists.Filter(a.Refs, state.ObjectRef.Workload)); err != nil {
		return err
	}
	if err := t.pollPatiently(ctx, time.Second, readyTimeout, func(ctx context.Context, c *kube.Client) (string, error) {
		pod, err := c.LingeringPod(ctx, a.App)
		if pod != "" {
			return "pod " + pod + " has not ended", err
		}
		return "", err
	}); err != nil {
		return err
	}
	return deleteAll(lists.Without(a.Refs, state.ObjectRef.Workload))
}

func (t *task) markNode(ctx context.Context, a action.SetNodeMetadata) error {
	return t.persist(ctx, func(ctx context.Context, c *kube.Client) error {
		return c.EditMetadata(ctx, a.Node, func(live state.Metadata) state.Metadata { return action.MergeMetadata(live, a.Metadata) })
	})
}

func (t *task) awaitAnswers(ctx context.Context) error {
	return t.slowdown().For(ctx, apiInterval, apiTimeout, t.waiting, func(ctx context.Context) (string, error) {
		members, api := t.session.observeCluster(ctx, t.via)
		if cause := cmp.Or(members.Cause(), api.Cause()); cause != nil {
			return cause.Error(), nil
		}
		return "", nil
	})
}

// awaitLeader gives up when the first holder of a lease has lost it.
func (t *task) awaitLeader(ctx context.Context, lease string) error {
	var first, now string
	err := t.pollPatiently(ctx, listInterval, apiTimeout, func(ctx context.Context, c *kube.Client) (_ string, err error) {
		var tenure time.Duration
		now, tenure, err = c.Tenure(ctx, lease)
		if first = cmp.Or(first, now); err != nil || now != first || tenure >= kube.ProvenTenure {
			return "", err
		}
		return "a " + lease + " to lead, and go on leading", nil
	})
	if err != nil || now == first {
		return err
	}
	node := first[:max(0, strings.LastIndex(first, "_"))]
	failure := fmt.Sprintf("%s on %s stopped as soon as it led. Its new settings were not reverted: correct them, and apply", lease, node)
	if lines, err := ask(ctx, t.session, t.addresses[node], agentapi.PodLog, lease+"-"+node); err == nil {
		failure += "\nLast log lines:\n  " + strings.Join(lines, "\n  ")
	}
	return loop.Rejection(failure)
}

func (t *task) awaitUnlisted(ctx context.Context, until action.Unlisted) error {
	return t.pollPatiently(ctx, apiInterval, apiTimeout, func(ctx context.Context, c *kube.Client) (string, error) {
		addrs, err := c.Endpoints(ctx)
		if slices.Contains(addrs, until.Address) {
			return until.Address.String() + " is still an endpoint", nil
		}
		return "", err
	})
}
