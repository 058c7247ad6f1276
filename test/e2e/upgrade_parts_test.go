//go:build e2e && long

package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	// oldEtcd may not go straight to 3.6.
	oldEtcd = "3.5.21"
	// oldContainerd is enough for Kubernetes 1.34, and not for 1.35.
	oldContainerd = "2.0.6"
	oldCoreDNS    = "1.12.0"
)

// TestLongOldParts upgrades a cluster that began with an older etcd, containerd
// and CoreDNS than the lab's bundles have.
func TestLongOldParts(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 3})
	old := relabelledBundle(r, rig.Previous, map[string]string{
		"etcd": oldEtcd, "etcdctl": oldEtcd, "coredns": oldCoreDNS,
		"containerd": oldContainerd, "containerd-shim-runc-v2": oldContainerd, "ctr": oldContainerd,
	})
	r.Stage("1.33", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) {
			f.Kubernetes, f.Bundles = rig.Previous, slices.Insert(f.Bundles, 0, old)
			f.Versions, f.Rollout.MaxUnavailable = rig.Versions{Containerd: oldContainerd, CoreDNS: oldCoreDNS}, "67%"
		})
		r.Apply().OK()
		expectParts(r, oldContainerd, oldCoreDNS)
	})
	r.Case("what the hosts and bundles lack is reported together", testUnfitForUpgrade)
	r.Stage("etcd takes a patch step first", testEtcdStep)
	r.Stage("the last member keeps its new etcd when its host fails", testLastMemberFails)
	r.Stage("workers go in batches", func(r *rig.Rig) {
		batches := rig.Batches(r.ApplyAsPlanned(), "drain, and restart")
		rig.Equal(r, "the batches of workers", batches, [][]string{{"w1"}, {"w2", "w3"}})
		expectVersions(r, versions{controlPlane: rig.Kubernetes, nodes: rig.Kubernetes, etcd: "3.6"})
		expectParts(r, oldContainerd, oldCoreDNS)
	})
	r.Stage("containerd and CoreDNS follow once unpinned", func(r *rig.Rig) {
		kube, w1 := r.Kube(), r.Host("w1")
		kube.Serve("steady", w1)
		pod := w1.Process("workload").PID
		r.Edit(func(f *rig.File) { f.Versions = rig.Versions{} })
		rig.Equal(r, "drains", drained(r.ApplyAsPlanned()), nil)
		expectParts(r, bundled(r, rig.Kubernetes, "containerd"), bundled(r, rig.Kubernetes, "coredns"))
		rig.Equal(r, "the pod's process", w1.Process("workload").PID, pod)
		kube.AwaitReach("steady", "steady")
		r.Lacks("what w1 keeps", w1.Run("ls", "/opt/slipway/store")+w1.Run("/opt/slipway/bin/ctr", "-n", "k8s.io", "images", "list", "--quiet"), oldContainerd, oldCoreDNS)
		r.Slipway("status").Exits(rig.Done)
	})
}

func testUnfitForUpgrade(r *rig.Rig) {
	const store, small = "/opt/slipway/store", rig.Scratch + "/small"
	full := r.Host("w2")
	full.Run("mkdir", "-p", small)
	full.Run("mount", "--types=tmpfs", "--options=size=400m", "small", small)
	full.Run("cp", "--archive", store+"/.", small)
	full.Run("mount", "--bind", small, store)
	defer full.Run("umount", "--lazy", store, small)
	before, files := pids(nodes(r)...), r.Host("cp1").Run("ls", "-R", "/opt/slipway")

	bad := r.Elsewhere()
	bad.Edit(func(f *rig.File) {
		f.Kubernetes = newest
		f.Node(r.Host("cp3")).Maintenance, f.Node(r.Host("w3")).Maintenance = true, true
		f.Node(r.Host("w1")).Components.Kubelet.Config.FailCgroupV1 = true
	})
	always := []string{
		"whole control plane, and cp3 is in maintenance", "w3 is skipped with kubelet " + rig.Previous + ", which is more than 3 minors behind",
		"or later, and would get " + oldContainerd, "MiB free for " + store + ";",
	}
	const cgroup = "w1 has cgroup v1"
	onV1 := full.Run("stat", "--file-system", "--format=%T", "/sys/fs/cgroup") != "cgroup2fs\n"
	// A bundle that is missing at the first hop must hide as little as one at a later hop.
	for missing, phrase := range map[string]string{"k8s-1.36.": "leads through 1.36, which no bundle has", "k8s-1.33.": "etcd must run 3.5.32 or a later 3.5"} {
		lacking := bad.Elsewhere()
		lacking.Edit(func(f *rig.File) {
			f.Bundles = slices.DeleteFunc(f.Bundles, func(path string) bool { return strings.Contains(path, missing) })
		})
		refused := lacking.Apply().Exits(rig.Refused, append(always, phrase)...).Output()
		rig.Equal(r, "whether failCgroupV1 is refused", strings.Contains(refused, cgroup), onV1)
		r.Lacks("the refusal", refused, "Kubernetes "+rig.Kubernetes+" needs", "w2 has cgroup", "cannot ask")
		r.Log(refused)
	}
	rig.Equal(r, "processes", pids(nodes(r)...), before)
	rig.Equal(r, "Slipway's files", r.Host("cp1").Run("ls", "-R", "/opt/slipway"), files)
}

// testEtcdStep stops the upgrade when one member is left on 3.5.
func testEtcdStep(r *rig.Rig) {
	step := bundled(r, rig.Previous, "etcd")
	setVersion(r, rig.Kubernetes)
	var swaps []string
	r.KillApply(func(e rig.Event) bool {
		if _, versions, found := strings.Cut(e.Message, " etcd "); found && e.Kind == "done" && strings.HasPrefix(e.Message, "restart") {
			swap, _, _ := strings.Cut(versions, ",")
			swaps = append(swaps, swap)
		}
		return len(swaps) == 5
	})
	patch, minor := oldEtcd+" → "+step, step+" → "+bundled(r, rig.Kubernetes, "etcd")
	rig.Equal(r, "etcd's restarts", swaps, []string{patch, patch, patch, minor, minor})
}

func testLastMemberFails(r *rig.Rig) {
	behind := slices.DeleteFunc(r.ControlPlanes(), func(h rig.Host) bool {
		return strings.Contains(runningVersion(h, "etcd", "/usr/local/bin/etcd"), "etcd Version: 3.6.")
	})
	if len(behind) != 1 {
		r.Fatalf("%v are left on etcd 3.5, want one host", hostNames(behind))
	}
	last, bad := behind[0], r.Elsewhere()
	bad.Edit(func(f *rig.File) {
		f.Node(last).Components.APIServer.Args = map[string]rig.Arg{"enable-admission-plugins": {"NoSuchPlugin"}}
	})
	bad.Apply().Exits(rig.Failed, "NoSuchPlugin", "etcd cannot go back", "reverted, and the host is healthy again")
	r.Contains("its etcd", runningVersion(last, "etcd", "/usr/local/bin/etcd"), "etcd Version: 3.6.")
	r.Contains("its API server", runningVersion(last, "kube-apiserver", "/usr/local/bin/kube-apiserver"), rig.Previous)
	last.Etcdctl("endpoint", "health", "--cluster").OK()
}

// expectParts asks every kubelet for its runtime, and each running CoreDNS.
func expectParts(r *rig.Rig, containerd, coreDNS string) {
	r.Helper()
	for _, node := range rig.Get[corev1.NodeList](r.Kube(), "nodes").Items {
		r.Eventually("containerd "+containerd+" on "+node.Name, func() error {
			return r.Kube().Try("wait", "node", node.Name, "--timeout=30s", "--for=jsonpath={.status.nodeInfo.containerRuntimeVersion}=containerd://"+containerd).Err()
		})
	}
	r.Eventually("CoreDNS "+coreDNS+" alone", func() error {
		var running []string
		for _, h := range nodes(r) {
			for _, pid := range h.Processes()["coredns"] {
				name, _, _ := strings.Cut(h.Try(fmt.Sprintf("/proc/%d/exe", pid), "--version").Stdout, "\n")
				running = append(running, name)
			}
		}
		if want := "CoreDNS-" + coreDNS; !slices.Equal(running, []string{want, want}) {
			return fmt.Errorf("these run: %q", running)
		}
		return nil
	})
}

// bundled returns the version of a part in the lab's bundle of a Kubernetes version.
func bundled(r *rig.Rig, version, name string) string {
	r.Helper()
	b, err := bundle.Open(rig.Bundle(version))
	r.NoError(err)
	defer b.Close()
	return b.Artifacts.Version(strings.TrimSuffix(name, "ctl")) // etcdctl is in etcd's image
}

// relabelledBundle makes a bundle in which the named programs report other
// versions. Their code stays the same, which spares a second build of each.
func relabelledBundle(r *rig.Rig, version string, labels map[string]string) string {
	return rebuiltBundle(r, version, func(name string, program []byte) []byte {
		label, wanted := labels[name]
		if !wanted {
			return nil
		}
		was := bundled(r, version, name)
		if len(label) != len(was) {
			r.Fatalf("%s %s needs a label of the same length, not %s", name, was, label)
		}
		return bytes.ReplaceAll(program, []byte(was), []byte(label))
	})
}
