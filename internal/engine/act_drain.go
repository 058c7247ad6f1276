package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

func (t *task) drain(ctx context.Context, a action.DrainNode) error {
	if err := t.checkPods(ctx, action.CheckPods{Node: a.Node, Prunes: a.Prunes}); err != nil {
		return err
	}
	if err := t.beginDrain(ctx, a.Node, a.AlsoCordons...); err != nil {
		return err
	}
	err := t.poll(ctx, listInterval, a.Timeout, func(ctx context.Context, c *kube.Client) (string, error) {
		if a.UntilDead {
			if ready, err := c.NodeReady(ctx, a.Node); !ready {
				return "", err
			}
		}
		return c.Evict(ctx, a.Node, a.Prunes, a.HostStaysUp)
	})
	if errors.Is(err, wait.ErrTimeout) {
		return fmt.Errorf("the drain %w\n  Let the pod go, or raise rollout.drainTimeout", err)
	}
	return err
}

// dnsPatience bounds the wait for a CoreDNS pod, which may have no node to run on.
const dnsPatience = 20 * time.Second

// beginDrain cordons a node and any others, and moves CoreDNS off it. If the node has the last ready pod of that, it waits for
// the one that is starting elsewhere, which is usually the successor of the pod that another drain has evicted.
func (t *task) beginDrain(ctx context.Context, node string, others ...string) error {
	for _, name := range append([]string{node}, others...) {
		if err := t.persist(ctx, func(ctx context.Context, c *kube.Client) error { return c.Cordon(ctx, name) }); err != nil {
			return err
		}
	}
	err := t.pollPatiently(ctx, apiInterval, dnsPatience, func(ctx context.Context, c *kube.Client) (string, error) {
		return c.EvictDNS(ctx, node, &t.world.movingDNS)
	})
	if errors.Is(err, wait.ErrTimeout) {
		return nil
	}
	return err
}

func (t *task) checkPods(ctx context.Context, a action.CheckPods) error {
	var why string
	err := t.persist(ctx, func(ctx context.Context, c *kube.Client) (err error) {
		if why, err = protectedJob(ctx, c, a.Node, a.ProtectJobs); err == nil && why == "" {
			why, err = c.UnapprovedPod(ctx, a.Node, a.Prunes)
		}
		return err
	})
	if err == nil && why != "" {
		return errors.New(why)
	}
	return err
}

func protectedJob(ctx context.Context, c *kube.Client, node string, protect bool) (string, error) {
	if !protect {
		return "", nil
	}
	job, err := c.RunningJob(ctx, node)
	if job != "" {
		job = "the Job " + job + " is running there"
	}
	return job, err
}

// evict is one turn of a drain in the queue.
func (t *task) evict(ctx context.Context, a action.Evict) error {
	if err := t.beginDrain(ctx, a.Node); err != nil {
		return err
	}
	err := t.poll(ctx, listInterval, a.Timeout, func(ctx context.Context, c *kube.Client) (string, error) {
		// One may have begun just before the cordon.
		if job, err := protectedJob(ctx, c, a.Node, a.ProtectJobs); job != "" || err != nil {
			return job, err
		}
		return c.Evict(ctx, a.Node, a.Prunes, false)
	})
	switch {
	case !errors.Is(err, wait.ErrTimeout):
		return err
	case a.Last:
		return fmt.Errorf("rollout.drainTimeout has passed, and the drain %w", err)
	}
	return nil
}
