//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/wait"
)

// stopTimeout is a pod's grace period and a margin.
const stopTimeout = (stopGraceSeconds + 15) * time.Second

// stopPods takes static pods' manifests away and waits until the kubelet has
// finished with the pods. A successor that appears earlier is put off by ten
// seconds or more.
func (h *host) stopPods(ctx context.Context, pods []string, report func(string)) error {
	uids := map[string]bool{}
	for _, stage := range stopOrder(pods) {
		running := func(ctx context.Context) (string, error) {
			list := h.cri.list(ctx)
			if list.err != nil {
				return list.err.Error(), nil //nolint:nilerr // containerd may be restarting
			}
			missing := ""
			for _, name := range stage {
				for _, sandbox := range list.sandboxes {
					if isStatic(sandbox, name) {
						uids[sandbox.GetMetadata().GetUid()] = true
						if sandbox.GetState() == cri.PodSandboxState_SANDBOX_READY {
							missing = "stopping " + name
						}
					}
				}
			}
			return missing, nil
		}
		if _, err := running(ctx); err != nil {
			return err
		}
		for _, name := range stage {
			if err := withdraw(manifestPath(name), entry{}); err != nil {
				return err
			}
		}
		// A kubelet that is down stops nothing.
		patience := stopTimeout
		if !h.init.inspect(ctx, "kubelet").Running {
			patience = 0
		}
		err := wait.For(ctx, 50*time.Millisecond, patience, report, running)
		if errors.Is(err, wait.ErrTimeout) {
			err, uids = h.cri.stopStatic(ctx, stage), map[string]bool{}
		}
		if err != nil {
			return fmt.Errorf("stop %s: %w", strings.Join(stage, ", "), err)
		}
	}
	// Removing a pod's cgroup is the last thing that the kubelet does for it.
	err := wait.For(ctx, 20*time.Millisecond, 10*time.Second, report, func(context.Context) (string, error) {
		for uid := range uids {
			if hasCgroup(uid) {
				return "the kubelet is finishing with the old pods", nil
			}
		}
		return "", nil
	})
	if errors.Is(err, wait.ErrTimeout) {
		return nil // the successors start late, and that is all
	}
	return err
}

func hasCgroup(uid string) bool {
	slice := "/kubepods.slice/*/*pod" + strings.ReplaceAll(uid, "-", "_") + ".slice"
	v1, _ := filepath.Glob("/sys/fs/cgroup/*" + slice) // the patterns are well-formed
	v2, _ := filepath.Glob("/sys/fs/cgroup" + slice)
	return len(v1)+len(v2) > 0
}

// stopStatic stops static pods without the kubelet.
func (r *runtime) stopStatic(ctx context.Context, names []string) error {
	client, err := r.connect()
	if err != nil {
		return err
	}
	list := r.list(ctx)
	errs := []error{list.err}
	for _, name := range names {
		if found := list.static(name); found.Running {
			errs = append(errs, r.stop(ctx, found.id))
		}
		for _, sandbox := range list.sandboxes {
			if isStatic(sandbox, name) {
				_, err := client.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: sandbox.GetId()})
				errs = append(errs, criError(err))
			}
		}
	}
	return errors.Join(errs...)
}
