//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/wait"
)

// stopTimeout is a pod's grace period and a margin.
const stopTimeout = (stopGraceSeconds + 15) * time.Second

// stopPods takes static pods' manifests away and waits until the kubelet has
// finished with the pods. A successor that appears earlier is put off by ten
// seconds or more.
func (s *supervisor) stopPods(ctx context.Context, pods []string, report func(string)) error {
	if len(pods) == 0 {
		return nil
	}
	if !s.units.inspect(ctx, release.Kubelet).Running || !s.apiAnswers(ctx) {
		return s.stopPodsWithoutKubelet(ctx, pods, report)
	}
	uids := map[string]bool{}
	for _, stage := range stopOrder(pods) {
		running := func(ctx context.Context) (string, error) {
			list := s.runtime.list(ctx)
			if list.err != nil {
				return list.err.Error(), nil //nolint:nilerr // containerd may be restarting
			}
			missing := ""
			for _, name := range stage {
				for _, sandbox := range list.sandboxesOf(name) {
					uids[sandbox.GetMetadata().GetUid()] = true
					if sandbox.GetState() == cri.PodSandboxState_SANDBOX_READY {
						missing = "stopping " + name
					}
				}
			}
			return missing, nil
		}
		if _, err := running(ctx); err != nil {
			return err
		}
		for _, name := range stage {
			if err := removeDurably(s.store.manifest(name)); err != nil {
				return err
			}
		}
		err := s.slowdown.For(ctx, 100*time.Millisecond, stopTimeout, report, running)
		if errors.Is(err, wait.ErrTimeout) {
			return s.stopPodsWithoutKubelet(ctx, pods, report)
		}
		if err != nil {
			return fmt.Errorf("stop %s: %w", strings.Join(stage, ", "), err)
		}
	}
	return s.awaitRelease(ctx, slices.Collect(maps.Keys(uids)), report)
}

// workerLag covers the two polls, of 300 and 100 ms, with which the kubelet's worker
// for a pod notices that its volumes are gone.
const workerLag = 600 * time.Millisecond

// awaitRelease waits until the kubelet's workers have let go of stopped pods. The
// last thing that one does is to remove its pod's cgroup. But the kubelet's
// housekeeping may get there first, and then takes the pod's folder too. In that case
// nothing shows the worker's end, and it is given its time.
func (s *supervisor) awaitRelease(ctx context.Context, uids []string, report func(string)) error {
	released := map[string]time.Time{}
	err := s.slowdown.For(ctx, 20*time.Millisecond, 10*time.Second, report, func(context.Context) (missing string, _ error) {
		for _, uid := range uids {
			if released[uid].IsZero() && !hasCgroup(uid) {
				if released[uid] = time.Now(); !exists(layout.KubeletData + "/pods/" + uid) {
					released[uid] = released[uid].Add(workerLag)
				}
			}
			if released[uid].IsZero() || time.Now().Before(released[uid]) {
				missing = "the kubelet is finishing with the old pods"
			}
		}
		return missing, nil
	})
	if errors.Is(err, wait.ErrTimeout) {
		return nil // the successors start late, and that is all
	}
	return err
}

// stopPodsWithoutKubelet does not count on the kubelet, and restarts it. One that has not
// heard from the API since it started never lets go of a static pod.
func (s *supervisor) stopPodsWithoutKubelet(ctx context.Context, pods []string, report func(string)) error {
	return errors.Join(s.stopKubeletAndPods(ctx, pods, report), s.units.restart(ctx, release.Kubelet))
}

// stopKubeletAndPods also takes the pods' manifests away.
func (s *supervisor) stopKubeletAndPods(ctx context.Context, pods []string, report func(string)) error {
	if len(pods) == 0 {
		return nil
	}
	if err := s.units.stop(ctx, release.Kubelet+".service"); err != nil {
		return err
	}
	var errs []error
	for _, stage := range stopOrder(pods) {
		report("stopping " + strings.Join(stage, ", "))
		for _, name := range stage {
			errs = append(errs, removeDurably(s.store.manifest(name)))
		}
		errs = append(errs, s.runtime.stopStatic(ctx, stage))
	}
	return errors.Join(errs...)
}

// apiAnswers says that some API server is ready.
func (s *supervisor) apiAnswers(ctx context.Context) bool { return len(s.readyServers(ctx)) > 0 }

// hasCgroup knows both drivers' names, for a pod of any class, on both versions of cgroups.
func hasCgroup(uid string) bool {
	slice := "*pod" + strings.ReplaceAll(uid, "-", "_") + ".slice"
	for _, pod := range []string{"kubepods.slice/*/" + slice, "kubepods.slice/" + slice, "kubepods/*/pod" + uid, "kubepods/pod" + uid} {
		for _, root := range []string{"/sys/fs/cgroup/", "/sys/fs/cgroup/*/"} {
			if found, _ := filepath.Glob(root + pod); found != nil { // the patterns are well-formed
				return true
			}
		}
	}
	return false
}

// stopStatic stops static pods without the kubelet.
func (r *runtimeClient) stopStatic(ctx context.Context, names []string) error {
	list := r.list(ctx)
	errs := make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() {
			if found := list.static(name); found.Running {
				errs[i] = r.stop(ctx, found.id)
			}
			for _, sandbox := range list.sandboxesOf(name) {
				errs[i] = errors.Join(errs[i], r.stopSandbox(ctx, sandbox.GetId()))
			}
		})
	}
	group.Wait()
	return errors.Join(append(errs, list.err)...)
}
