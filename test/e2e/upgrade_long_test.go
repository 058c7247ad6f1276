//go:build e2e && long

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	newest     = "v1.37.3"
	olderPatch = "v1.34.0"
)

// TestLongWayBack takes a cluster from 1.33 to 1.34, through refusals, a hold, a
// rollback and a failure.
func TestLongWayBack(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2, Spares: 1})
	r.Stage("1.33", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) {
			f.Kubernetes = rig.Previous
			f.Components.APIServer.Args = map[string]rig.Arg{"runtime-config": {"admissionregistration.k8s.io/v1beta1=true"}}
		})
		r.Apply().OK()
		r.Kube().StartProbe(r.Host("w2"))
		r.Kube().Replicate(app)
	})
	r.Stage("the checks report together", testUpgradeChecks)
	r.Stage("hold and roll back", testHold)
	r.Stage("a host that fails is reverted", testFailedUpgrade)
	r.Stage("dropping the hold finishes the upgrade", func(r *rig.Rig) {
		withReadsThroughTunnel(r, func() { r.Apply().OK() })
		expectVersions(r, versions{controlPlane: rig.Kubernetes, nodes: rig.Kubernetes, etcd: "3.6"})
		r.Kube().Run("get", "secret", "during-the-hold")
	})
}

// withReadsThroughTunnel expects kubectl to get an answer through slipway tunnel, each time that it asks during some work.
func withReadsThroughTunnel(r *rig.Rig, work func()) {
	kube, tunnel := r.Kube(), r.OnTerminal("tunnel")
	tunnel.Await("Ctrl-C")
	server := "--server=" + regexp.MustCompile(`https://127\.0\.0\.1:\d+`).FindString(tunnel.Shown())
	ctx, cancel := context.WithCancel(r.Context())
	var reading sync.WaitGroup
	defer reading.Wait()
	defer cancel()
	reading.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			if err := kube.Try(server, "get", "--raw=/version").Err(); err != nil {
				r.Errorf("through the tunnel: %v", err)
			}
		}
	})
	work()
}

// TestLongWalk takes a cluster from 1.33 to 1.37.
func TestLongWalk(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2})
	r.Stage("1.33", func(r *rig.Rig) {
		setVersion(r, rig.Previous)
		r.Apply().OK()
		r.Kube().StartProbe(r.Host("w2"))
		r.Kube().Replicate(app)
		r.Kube().Run("create", "secret", "generic", "from-before", "--from-literal=key=value")
	})
	r.Case("to 1.34, killed five times", testKilledUpgrade)
	r.Stage("three hops to 1.37", func(r *rig.Rig) {
		kube := r.Kube()
		setVersion(r, newest)
		var events []rig.Event
		kube.AlwaysAnswering(app, r.Host("w1"), func() {
			kube.WithoutFailedWrite(r.Host("cp1"), func() { events = r.ApplyAsPlanned() })
		})
		var verified []string
		for _, e := range events {
			if e.Kind == "done" && e.Node == "cp1" && strings.HasSuffix(e.Message, "is verified") {
				verified = append(verified, strings.Fields(e.Message)[2][:len("v1.NN")])
			}
		}
		rig.Equal(r, "the hops", verified, []string{"v1.35", "v1.36", "v1.37"})
		expectVersions(r, versions{controlPlane: newest, nodes: newest, etcd: "3.7"})
		rig.Equal(r, "snapshots, one from each minor", len(upgradeSnapshots(r.Host("cp2"))), 4)
		kube.Run("get", "secret", "from-before")
		r.Slipway("status").Exits(rig.Done)
	})
}

func testUpgradeChecks(r *rig.Rig) {
	kube := r.Kube()
	kube.Run("get", "--raw=/apis/admissionregistration.k8s.io/v1beta1/validatingadmissionpolicies")
	kube.Run("create", "poddisruptionbudget", "all", "--selector=app="+app, "--max-unavailable=0")
	before, files := pids(nodes(r)...), r.Host("cp1").Run("ls", "-R", "/opt/slipway")

	bad := r.Elsewhere()
	bad.Edit(func(f *rig.File) {
		// Each of these is good for 1.33, and gone by the release that is named below.
		f.Kubernetes = newest
		f.Components.Kubelet.Args = map[string]rig.Arg{"pod-infra-container-image": {"pause"}}
		f.Components.Etcd.Args = map[string]rig.Arg{"experimental-compaction-batch-limit": {"500"}}
		f.Components.ControllerManager.Args = map[string]rig.Arg{"feature-gates": {"DevicePluginCDIDevices=true"}}
		f.Components.Scheduler.Config.PercentageOfNodesToScore = 50
	})
	for _, command := range [][]string{{"plan"}, {"apply", "--yes"}} {
		refused := bad.Slipway(command...).Exits(rig.Refused,
			"kubelet 1.35", "unknown flag: --pod-infra-container-image", "etcd 3.7", "experimental-compaction-batch-limit",
			"kube-controller-manager 1.34", "DevicePluginCDIDevices", "1.34 removes validatingadmissionpolicies.v1beta1")
		r.Lacks("the refusal", refused.Output(), "kubelet 1.34", "etcd 3.6", "kube-scheduler", "kube-proxy", "kube-apiserver 1", "cannot ask")
		r.Log(refused.Output())
	}
	inConfig := r.Elsewhere()
	inConfig.Edit(func(f *rig.File) {
		f.Kubernetes, f.Components.Kubelet.Config.FeatureGates = rig.Kubernetes, map[string]bool{"DevicePluginCDIDevices": true}
	})
	inConfig.Slipway("plan").Exits(rig.Refused, "kubelet 1.34", "DevicePluginCDIDevices")
	rig.Equal(r, "processes", pids(nodes(r)...), before)
	rig.Equal(r, "Slipway's files", r.Host("cp1").Run("ls", "-R", "/opt/slipway"), files)
	rig.Equal(r, "containerd's namespaces", r.Host("cp1").Run("/opt/slipway/bin/ctr", "namespaces", "list", "--quiet"), "k8s.io\n")

	r.Edit(func(f *rig.File) { f.Components.APIServer.Args = nil })
	r.Apply().OK()
	good := r.Elsewhere()
	setVersion(good, rig.Kubernetes)
	good.Slipway("plan").Exits(rig.Done, "budget default/all allows no eviction")
	kube.Run("delete", "poddisruptionbudget", "all")
}

func testHold(r *rig.Rig) {
	kube, cp1 := r.Kube(), r.Host("cp1")
	untouched := func() []int {
		return []int{cp1.Process("etcd").PID, cp1.Process("kubelet").PID, r.Host("w1").Process("kube-proxy").PID}
	}
	before := untouched()
	r.Edit(func(f *rig.File) { f.Kubernetes, f.Upgrade.Hold = rig.Kubernetes, true })
	kube.WithoutFailedWrite(cp1, func() { r.ApplyAsPlanned() })
	addSpares(r, "worker", "spare1")
	r.Apply().Exits(rig.Done, "is held")
	expectVersions(r, versions{controlPlane: rig.Kubernetes, emulated: "1.33", nodes: rig.Previous, etcd: "3.5"})
	r.Slipway("status").Exits(rig.Done, "is held", "emulates 1.33")
	kube.Run("create", "secret", "generic", "during-the-hold", "--from-literal=key=value")
	r.Slipway("remove", "--yes", "spare1").OK()

	r.Edit(func(f *rig.File) { f.Delete(r.Host("spare1")); f.Kubernetes = rig.Previous })
	r.Apply().Exits(rig.Refused, "--allow downgrade")
	kube.WithoutFailedWrite(cp1, func() { r.ApplyAsPlanned("--allow=downgrade") })
	expectVersions(r, versions{controlPlane: rig.Previous, nodes: rig.Previous, etcd: "3.5"})
	rig.Equal(r, "a Secret from the hold", kube.Run("get", "secret", "during-the-hold", "--output=jsonpath={.data.key}"), "dmFsdWU=")
	rig.Equal(r, "etcd, a kubelet and kube-proxy", untouched(), before)

	setVersion(r, rig.Kubernetes)
	r.Apply().Exits(rig.Done, "is held")
	r.Edit(func(f *rig.File) { f.Upgrade.Hold = false })
}

// testFailedUpgrade uses a mistake that the API server finds only once it starts.
func testFailedUpgrade(r *rig.Rig) {
	bad := r.Elsewhere()
	bad.Edit(func(f *rig.File) {
		f.Components.APIServer.Args = map[string]rig.Arg{"enable-admission-plugins": {"NoSuchPlugin"}}
	})
	r.Kube().WithoutFailedWrite(r.Host("cp1"), func() {
		failed := bad.Apply("--output=json").Exits(rig.Failed, "NoSuchPlugin", "reverted, and the host is healthy again")
		rig.Equal(r, "the hosts that it reached", len(rig.Batches(failed.Events(), "restart")), 1)
	})
	expectVersions(r, versions{controlPlane: rig.Kubernetes, emulated: "1.33", nodes: rig.Previous, etcd: "3.5"})
	bad.Slipway("status").Exits(rig.Attention, "halted")
}

func testKilledUpgrade(r *rig.Rig) {
	kube := r.Kube()
	setVersion(r, rig.Kubernetes)
	finished := map[string]bool{}
	watch := func(at func(rig.Event) bool) func(rig.Event) bool {
		return func(e rig.Event) bool {
			if e.Kind == "started" && strings.HasPrefix(e.Message, "drain") && finished[e.Node] {
				r.Errorf("%s is drained again", e.Node)
			}
			// A swap that has come this far ends by itself.
			if e.Kind == "waiting" && strings.Contains(e.Component, "kubelet") && strings.HasPrefix(e.Message, "starting") {
				finished[e.Node] = true
			}
			return at(e)
		}
	}
	waiting := func(component, message string) func(rig.Event) bool {
		return func(e rig.Event) bool {
			return e.Kind == "waiting" && strings.Contains(e.Component, component) && strings.Contains(e.Message, message)
		}
	}
	kube.AlwaysAnswering(app, r.Host("w1"), func() {
		kube.WithoutFailedWrite(r.Host("cp1"), func() {
			for _, at := range []func(rig.Event) bool{
				waiting("etcd", "stopping kube-"),
				waiting("kubelet,etcd", "starting"),
				func(e rig.Event) bool { return e.Node == "w1" && waiting("kubelet", "pod")(e) },
				func(e rig.Event) bool { return e.Node == "w2" && waiting("kubelet", "starting")(e) },
				waiting("kube-proxy", "pod"),
			} {
				r.KillApply(watch(at))
				r.Slipway("status").Exits(rig.Attention, "slipway apply finishes it")
			}
			rig.Equal(r, "drains in the last run", drained(r.Apply("--output=json").Exits(rig.Done).Events()), nil)
		})
	})
	expectVersions(r, versions{controlPlane: rig.Kubernetes, nodes: rig.Kubernetes, etcd: "3.6"})
}

// TestLongNewest installs the newest release that the lab has of each minor. The other tests install 1.34.
func TestLongNewest(t *testing.T) {
	for version, etcd := range map[string]string{"v1.33.13": "3.5", "v1.35.12": "3.6", "v1.36.8": "3.6", newest: "3.7"} {
		t.Run(version, func(t *testing.T) { testInstallOf(t, versions{controlPlane: version, nodes: version, etcd: etcd}) })
	}
}

func testInstallOf(t *testing.T, want versions) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 1})
	setVersion(r, want.nodes)
	r.ApplyAsPlanned()
	expectVersions(r, want)
	kube := r.Kube()
	kube.Serve("first", r.Host("w1"))
	kube.Serve("second", r.Host("cp1"), func(pod *corev1.PodSpec) {
		pod.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	kube.AwaitReach("first", "second")
}

// TestLongOneHostUpgrade has a drain that leaves CoreDNS no node, and a restart that leaves no API server.
func TestLongOneHostUpgrade(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1})
	setVersion(r, rig.Previous)
	r.Apply().OK()
	setVersion(r, rig.Kubernetes)
	rig.Equal(r, "restarts", rig.Batches(r.ApplyAsPlanned("--allow=outage"), "restart"), [][]string{{"cp1"}})
	expectVersions(r, versions{controlPlane: rig.Kubernetes, nodes: rig.Kubernetes, etcd: "3.6"})
	r.Slipway("status").Exits(rig.Done)
}

// TestLongInPlace makes the changes of version that leave pods running.
func TestLongInPlace(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 1})
	w1 := r.Host("w1")
	r.Edit(func(f *rig.File) { f.Kubernetes, f.Versions.Etcd = olderPatch, "3.5.37" })
	r.Apply().OK()
	kube := r.Kube()
	kube.Serve("steady", w1)
	pod := w1.Process("workload").PID
	inPlace := func(r *rig.Rig, want versions, flags ...string) {
		r.Helper()
		rig.Equal(r, "drains", drained(r.ApplyAsPlanned(flags...)), nil)
		expectVersions(r, want)
		rig.Equal(r, "the pod's process", w1.Process("workload").PID, pod)
	}
	r.Stage("a patch release, with etcd pinned", func(r *rig.Rig) {
		setVersion(r, rig.Kubernetes)
		r.Apply().Exits(rig.Refused, "--allow outage")
		inPlace(r, versions{controlPlane: rig.Kubernetes, nodes: rig.Kubernetes, etcd: "3.5"}, "--allow=outage")
	})
	r.Stage("its rollback, without the pin", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.Kubernetes, f.Versions.Etcd = olderPatch, "" })
		inPlace(r, versions{controlPlane: olderPatch, nodes: olderPatch, etcd: "3.6"}, "--allow=outage,downgrade")
		rig.Equal(r, "the snapshots that two changes within a minor leave", len(upgradeSnapshots(r.Host("cp1"))), 1)
	})
	r.Stage("a new containerd and runc", func(r *rig.Rig) {
		runtime, store := w1.Process("containerd").PID, w1.Run("ls", "/opt/slipway/store")
		bundle := rebuiltBundle(r, olderPatch, func(name string, program []byte) []byte {
			if !slices.Contains([]string{"containerd", "containerd-shim-runc-v2", "runc"}, name) {
				return nil
			}
			return append(program, 0)
		})
		r.Edit(func(f *rig.File) { f.Bundles = slices.Insert(f.Bundles, 0, bundle) })
		inPlace(r, versions{controlPlane: olderPatch, nodes: olderPatch, etcd: "3.6"})
		now := w1.Run("ls", "/opt/slipway/store")
		if w1.Process("containerd").PID == runtime || now == store || len(now) != len(store) {
			r.Errorf("containerd was not replaced, or the old one not pruned: the store had\n%s\nand has\n%s", store, now)
		}
		// The pod's shim runs from a binary that is gone.
		r.Contains("exec", kube.Run("exec", "steady", "--", "/workload", "cat", "/etc/hostname"), "steady")
		kube.Run("delete", "pod", "steady")
		w1.AwaitGone("workload")
	})
}

// rebuiltBundle makes a bundle of a version whose programs have passed through
// rebuild, which returns nil for one that stays as it is.
func rebuiltBundle(r *rig.Rig, version string, rebuild func(name string, program []byte) []byte) string {
	from, to := rig.Binaries(version), r.Path("rebuilt")
	entries, err := os.ReadDir(from)
	r.NoError(err)
	r.NoError(os.Mkdir(to, 0o700))
	for _, entry := range entries {
		source, target := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		program, err := os.ReadFile(source)
		r.NoError(err)
		if program = rebuild(entry.Name(), program); program == nil {
			r.NoError(os.Symlink(source, target))
		} else {
			r.NoError(os.WriteFile(target, program, 0o700))
		}
	}
	// Not in the working folder, which Elsewhere copies.
	bundle := filepath.Join(r.TempDir(), "rebuilt-bundle")
	r.Slipway("bundle", "create", "--from-binaries="+to, "--to="+bundle).OK()
	r.NoError(os.RemoveAll(to))
	return bundle
}
