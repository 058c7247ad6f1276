package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// podFilesTimeout is twice the longest that a kubelet lets pass between two looks at a pod.
const podFilesTimeout = 3 * time.Minute

func (t *task) awaitPodFiles(ctx context.Context, a action.AwaitPodFiles) error {
	var want agentapi.PodFiles
	if a.Tokens {
		files, err := ask(ctx, t.session, t.step.Host, agentapi.ExportKeys, []string{layout.AccountPublicKeys})
		if err != nil {
			return err
		}
		if want.KeyID, err = pki.AccountKeyID(files[layout.AccountPublicKeys]); err != nil {
			return err
		}
	}
	hosts := a.Hosts
	err := t.slowdown().For(ctx, listInterval, podFilesTimeout, t.waiting, func(ctx context.Context) (string, error) {
		for ; len(hosts) > 0; hosts = hosts[1:] {
			if stale, err := ask(ctx, t.session, hosts[0], agentapi.StalePods, want); err != nil {
				return "", err
			} else if len(stale) > 0 {
				return fmt.Sprintf("pod %s on %s still has the old files", stale[0], hosts[0]), nil
			}
		}
		return "", nil
	})
	if errors.Is(err, wait.ErrTimeout) {
		return fmt.Errorf("%w\n  Delete that pod, and run this again", err)
	}
	return err
}

// Dependents lists what may still hold the old trust of a rotation at its pods' stage,
// and is not on its way out.
func (s *Session) Dependents(ctx context.Context, observed state.Cluster, r state.Rotation) (found []state.Dependent, err error) {
	err = s.withAPI(ctx, s.serving(observed), func(c *kube.Client) error {
		found, err = c.Dependents(ctx, r)
		return err
	})
	return slices.DeleteFunc(found, func(d state.Dependent) bool { return d.Leaving }), err
}

func (t *task) settleDependents(ctx context.Context, a action.SettleDependents) error {
	var found []state.Dependent
	if err := t.persist(ctx, func(ctx context.Context, c *kube.Client) (err error) {
		found, err = c.Dependents(ctx, a.Rotation)
		return err
	}); err != nil {
		return err
	}
	old, renewed := map[string]bool{}, map[state.ObjectRef]bool{}
	for _, d := range found {
		if d.Leaving {
			old[d.UID] = a.Restart
			continue
		}
		message := "left as it is, and may depend on the old key: "
		if a.Restart && d.Renewable() {
			message = "renewing: "
			if old[d.UID] = true; d.Owner.Name == "" {
				renewed[d.ObjectRef] = true
			} else {
				renewed[d.Owner] = true
			}
		}
		t.world.notify("", message+d.String())
	}
	byName := func(a, b state.ObjectRef) int { return strings.Compare(a.String(), b.String()) }
	for _, ref := range slices.SortedFunc(maps.Keys(renewed), byName) {
		renew := func(ctx context.Context, c *kube.Client) error { return c.Renew(ctx, ref, a.Rotation.Since) }
		if err := t.persist(ctx, renew); err != nil {
			return err
		}
	}
	err := t.poll(ctx, time.Second, a.Timeout, func(ctx context.Context, c *kube.Client) (string, error) {
		left, err := c.Dependents(ctx, a.Rotation)
		if i := slices.IndexFunc(left, func(d state.Dependent) bool { return old[d.UID] && d.Kind == "Pod" }); i >= 0 {
			return left[i].String() + " has not been replaced", err
		}
		return "", err
	})
	if errors.Is(err, wait.ErrTimeout) {
		return fmt.Errorf("%w\n  Fix its workload, raise rollout.drainTimeout, or go on without it: --pods keep", err)
	}
	return err
}

func (t *task) rewriteSecrets(ctx context.Context, a action.RewriteSecrets) error {
	count := 0
	for page, first := "", true; first || page != ""; first = false {
		if err := t.persist(ctx, func(ctx context.Context, c *kube.Client) error {
			n, next, err := c.RewriteSecrets(ctx, page)
			if err == nil {
				count, page = count+n, next
			}
			return err
		}); err != nil {
			return err
		}
		t.waiting(fmt.Sprintf("%d Secrets are rewritten", count))
	}
	// The old key is about to be deleted for good, so it is not enough that the API has reported success.
	for from := a.Prefix; from != ""; {
		var stray string
		if err := t.pollEtcd(ctx, t.via.etcd, func(ctx context.Context, c *etcd.Client) error {
			found, next, err := c.FirstWithout(ctx, a.Prefix, from, pki.StoredPrefix(a.Key))
			if err == nil {
				stray, from = found, next
			}
			return err
		}); err != nil {
			return err
		}
		if stray != "" {
			return fmt.Errorf("etcd still has %s in its old form, so the old key stays", stray)
		}
	}
	return nil
}
