package engine

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// startTimeout bounds the wait for one process. A crash loop ends it sooner.
const startTimeout = 4 * time.Minute

func (t *task) files(refs []action.FileRef) []agentapi.File {
	files := make([]agentapi.File, len(refs))
	for i, ref := range refs {
		files[i] = agentapi.File{Path: ref.Path, Mode: ref.Mode, Link: ref.Link, Content: t.contents[ref.Digest], Secret: ref.Secret}
	}
	return files
}

func (t *task) restart(ctx context.Context, a action.Restart) error {
	if first := a.Targets[0]; a.Patience > 0 {
		if tell(ctx, t, agentapi.Await, agentapi.AwaitRequest{Process: first.Runner.Name, Goal: first.Goal, Timeout: a.Patience}) == nil {
			return nil
		}
	}
	issued, err := t.certify(ctx, action.Issue{Certificates: a.Certificates, Signer: a.Signer, Lifetime: a.Lifetime})
	if err != nil {
		return err
	}
	request := agentapi.RestartTransaction{
		Targets: a.Targets, Files: agentapi.FilesRequest{Dirs: a.Dirs, Labels: a.Labels, Files: t.files(a.Files)},
		Certificates: issued, Clear: a.Clear, Revert: a.Revert, Timeout: startTimeout,
	}
	if a.Revert { // a repair has no better state to go back to
		request.Paths = t.session.paths
	}
	if t.needsDetour(a) {
		defer t.detour(ctx)()
	}
	if err := tell(ctx, t, agentapi.BeginRestart, request); err != nil {
		return err
	}
	// Standbys can take over as soon as the old leaders have stopped. The step
	// releases the leases again after the restart, and reports any error then.
	var early sync.WaitGroup
	defer early.Wait()
	stopped := func() {
		t.watch.switchTo(event.PartStart)
		for _, act := range t.step.Actions {
			if lease, ok := act.(action.ReleaseLease); ok {
				early.Go(func() {
					_ = t.session.withAPI(ctx, t.via, func(c *kube.Client) error { return c.ReleaseLease(ctx, lease.Lease, lease.Holder) })
				})
			}
		}
	}
	extras := agentapi.Extras{Progress: t.waiting, Milestone: stopped}
	result, err := askWith(ctx, t.session, t.step.Host, agentapi.FinishRestart, agentapi.None{}, extras)
	if t.restarting = err != nil; err == nil && result.Failure != "" {
		return loop.Rejection(result.Failure)
	}
	return err
}

func (t *task) clean(ctx context.Context) error {
	mounts, err := ask(ctx, t.session, t.step.Host, agentapi.Destroy, agentapi.None{})
	for _, mount := range mounts {
		t.world.notify(t.step.Node, mount+" is a mount, and was left as it is")
	}
	return err
}

func (t *task) awaitHealthy(ctx context.Context, until action.Healthy) error {
	// A goal that names every node is large. So first wait until the host is up, and then send only the part that it lacks.
	if goal := until.Goal; len(goal.Reports) >= agentapi.LongReport {
		until.Goal.Reports = nil
		if err := t.awaitHealthy(ctx, until); err != nil {
			return err
		}
		fact := t.session.observeHost(ctx, t.step.Host, nil)
		if fact.Get() == nil {
			return fact.Cause()
		}
		until.Goal.Reports = fact.Get().Processes[until.Process].Unreported(goal)
	}
	return tell(ctx, t, agentapi.Await, agentapi.AwaitRequest{Process: until.Process, Goal: until.Goal, Timeout: startTimeout})
}

func (t *task) fillProxyChains(ctx context.Context, a action.FillProxyChains) error {
	return cmp.Or(failures(gather(slices.Values(a.Hosts), func(addr netip.Addr) error {
		if _, err := ask(ctx, t.session, addr, agentapi.FillProxyChains, agentapi.None{}); err != nil {
			return fmt.Errorf("%s: %w", addr, err)
		}
		return nil
	}))...)
}
