package process

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/podnet"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// stopTimeout is a pod's grace period and a margin.
const stopTimeout = (containerd.StopGraceSeconds + 15) * time.Second

// stopPods takes static pods' manifests away and waits until the kubelet has
// finished with the pods. A successor that appears earlier is delayed by ten
// seconds or more.
func (s *Supervisor) stopPods(ctx context.Context, pods []string, report func(string)) error {
	if len(pods) == 0 {
		return nil
	}
	if !s.units.Inspect(ctx, release.Kubelet).Running || !s.apiAnswers(ctx) {
		return s.stopPodsWithoutKubelet(ctx, pods, report)
	}
	uids := map[string]bool{}
	for _, stage := range stopOrder(pods) {
		running := func(ctx context.Context) (string, error) {
			list := s.runtime.List(ctx)
			if list.Err != nil {
				return list.Err.Error(), nil //nolint:nilerr // containerd may be restarting
			}
			missing := ""
			for _, name := range stage {
				for _, sandbox := range list.SandboxesOf(name) {
					uids[sandbox.GetMetadata().GetUid()] = true
					if sandbox.GetState() == cri.PodSandboxState_SANDBOX_READY {
						missing = "stopping " + name
					}
				}
			}
			return missing, nil
		}
		_, _ = running(ctx) // this notes the pods' UIDs while their sandboxes are still listed
		for _, name := range stage {
			if err := hostfs.RemoveDurably(s.store.Manifest(name)); err != nil {
				return err
			}
		}
		err := s.Slowdown.For(ctx, 100*time.Millisecond, stopTimeout, report, running)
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
func (s *Supervisor) awaitRelease(ctx context.Context, uids []string, report func(string)) error {
	released := map[string]time.Time{}
	err := s.Slowdown.For(ctx, 20*time.Millisecond, 10*time.Second, report, func(context.Context) (missing string, _ error) {
		for _, uid := range uids {
			if released[uid].IsZero() && !hasCgroup(uid) {
				released[uid] = time.Now()
				if !hostfs.Exists(layout.KubeletData + "/pods/" + uid) {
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

// stopPodsWithoutKubelet stops static pods itself, and then restarts the kubelet. A kubelet that has not heard
// from the API since it started never lets go of a static pod.
func (s *Supervisor) stopPodsWithoutKubelet(ctx context.Context, pods []string, report func(string)) error {
	return errors.Join(s.StopKubeletAndPods(ctx, pods, report), s.units.Restart(ctx, release.Kubelet))
}

// StopKubeletAndPods stops the kubelet, takes static pods' manifests away and stops the pods itself. It leaves the
// kubelet stopped.
func (s *Supervisor) StopKubeletAndPods(ctx context.Context, pods []string, report func(string)) error {
	if len(pods) == 0 {
		return nil
	}
	if err := s.units.Stop(ctx, release.Kubelet+".service"); err != nil {
		return err
	}
	var errs []error
	for _, stage := range stopOrder(pods) {
		report("stopping " + strings.Join(stage, ", "))
		for _, name := range stage {
			errs = append(errs, hostfs.RemoveDurably(s.store.Manifest(name)))
		}
		errs = append(errs, s.runtime.StopStatic(ctx, stage))
	}
	return errors.Join(errs...)
}

// apiAnswers says that some API server is ready.
func (s *Supervisor) apiAnswers(ctx context.Context) bool { return len(s.ReadyServers(ctx)) > 0 }

// hasCgroup knows both drivers' names, for a pod of any class, on both versions of cgroups.
func hasCgroup(uid string) bool {
	slice := "*pod" + strings.ReplaceAll(uid, "-", "_") + ".slice"
	for _, pod := range []string{"kubepods.slice/*/" + slice, "kubepods.slice/" + slice, "kubepods/*/pod" + uid, "kubepods/pod" + uid} {
		if hostfs.Glob("/sys/fs/cgroup/"+pod, "/sys/fs/cgroup/*/"+pod) != nil {
			return true
		}
	}
	return false
}

// stopOrder groups pods into stages. etcd is last, because an API server needs it to leave the Service's
// endpoints.
func stopOrder(pods []string) [][]string {
	rest := lists.Without(pods, func(name string) bool { return name == release.Etcd })
	if len(rest) == len(pods) {
		return [][]string{rest}
	}
	return [][]string{rest, {release.Etcd}}
}

// RemovePods stops static pods, and then removes them from the inventory.
func (s *Supervisor) RemovePods(ctx context.Context, pods []string) error {
	inv, err := s.store.Inventory()
	if err != nil {
		return err
	}
	pods = slices.DeleteFunc(pods, func(name string) bool { return !inv.Processes[name].Pod })
	if len(pods) == 0 {
		return nil
	}
	if err := s.stopPods(ctx, pods, func(string) {}); err != nil {
		return err
	}
	return s.store.Update(func(inv *inventory.Inventory) error {
		for _, name := range pods {
			delete(inv.Processes, name)
			delete(inv.Entries, layout.Manifest(name))
		}
		return nil
	}, nil)
}

// Retire stops a process and removes its files. The process leaves the inventory last, so that a call that is cut
// short is made again.
func (s *Supervisor) Retire(ctx context.Context, name string) error {
	p, err := s.store.Process(name)
	if err != nil {
		return err
	}
	if p.Pod {
		return s.RemovePods(ctx, []string{name})
	}
	if err := s.units.Stop(ctx, name+".service"); err != nil {
		return err
	}
	containerd.KillCgroup(layout.ImageNamespace + "/" + name)
	if name == layout.PodNetworkUnit {
		if err := errors.Join(hostfs.RemoveDurably(layout.CNIConfig), podnet.RemoveOwn()); err != nil {
			return err
		}
	}
	if err := errors.Join(s.store.RemoveFiles(ctx, layout.Definitions(name)), s.units.Forget(ctx, name)); err != nil {
		return err
	}
	return s.store.Update(func(inv *inventory.Inventory) error {
		delete(inv.Processes, name)
		return nil
	}, nil)
}

// StopUnit stops an installed unit, and removes the files that the request lists as stale.
func (s *Supervisor) StopUnit(ctx context.Context, req agentapi.StopRequest) error {
	if _, err := s.store.Process(req.Process); err != nil {
		return err
	}
	if err := s.units.Stop(ctx, req.Process+".service"); err != nil {
		return err
	}
	return s.store.PutSide(inventory.Side{}, req.Clear)
}

// Quiesce stops the kubelet and static pods before a reboot, etcd last, so that the API server can hand its
// clients over. A shutdown would stop both at the same moment.
func (s *Supervisor) Quiesce(ctx context.Context, pods []string) error {
	if err := s.units.Stop(ctx, release.Kubelet+".service"); err != nil {
		return err
	}
	for _, stage := range stopOrder(pods) {
		if err := s.runtime.StopStatic(ctx, stage); err != nil {
			return err
		}
	}
	return nil
}
