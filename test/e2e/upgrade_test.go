//go:build e2e

package e2e

import (
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const app = "app"

func setVersion(r *rig.Rig, version string) {
	r.Helper()
	r.Edit(func(f *rig.File) { f.Kubernetes = version })
}

func testUpgrade(r *rig.Rig) {
	kube, cp1 := r.Kube(), r.Host("cp1")
	kube.Replicate(app)
	kube.Run("create", "secret", "generic", "from-before", "--from-literal=key=value")
	expectVersions(r, versions{controlPlane: rig.Previous, nodes: rig.Previous, etcd: "3.5"})
	setVersion(r, rig.Kubernetes)
	r.Slipway("status").Exits(rig.Attention, "versions differ")

	var events []rig.Event
	kube.AlwaysAnswering(app, r.Host("w1"), func() {
		kube.WithoutFailedWrite(cp1, func() { events = r.ApplyAsPlanned() })
	})
	expectVersions(r, versions{controlPlane: rig.Kubernetes, nodes: rig.Kubernetes, etcd: "3.6"})
	rig.Equal(r, "a Secret from before", kube.Run("get", "secret", "from-before", "--output=jsonpath={.data.key}"), "dmFsdWU=")
	rig.Equal(r, "the control plane's restarts, one after the other", len(rig.Batches(events, "restart")), 3)
	for _, h := range r.ControlPlanes() {
		expectOneRestart(r, h, events)
	}
	rig.Equal(r, "the nodes that were drained", drained(events), hostNames(nodes(r)))
	firstStop := slices.IndexFunc(events, func(e rig.Event) bool { return strings.HasPrefix(e.Message, "restart") })
	rig.Equal(r, "the hosts whose uploads began before anything stopped, and after",
		[]int{len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(rig.Batches(events[:firstStop], "upload")...))))), len(rig.Batches(events[firstStop:], "upload"))}, []int{5, 0})
	expectSentAtMost(r, events, 1, rig.Kubernetes) // a copy for each host would be about twice the bundle
	for _, h := range r.Workers() {
		expectProxyReplacedUnderDrain(r, h, events)
	}
	r.Slipway("status").Exits(rig.Done)

	for _, h := range r.ControlPlanes() {
		folder := snapshotsDir + "/" + strings.Join(upgradeSnapshots(h), " ")
		rig.Equal(r, "the snapshot's CA key on "+h.Name, h.Read(folder+"/pki/ca.key"), h.Read(pkiDir+"/ca.key"))
		h.Run("grep", "--quiet", "/registry/secrets/default/from-before", folder+"/etcd.db")
	}
	back := r.Elsewhere()
	setVersion(back, rig.Previous)
	back.Apply("--allow=downgrade").Exits(rig.Refused, "oldest rollback version", snapshotsDir+"/"+rig.Previous)
	kube.Run("delete", "deployment,poddisruptionbudget,service", app, "--cascade=foreground")
}

// expectSentAtMost compares what the workstation has uploaded with the size of a version's bundle.
func expectSentAtMost(r *rig.Rig, events []rig.Event, bundles int64, version string) {
	r.Helper()
	byStep := map[int]int64{}
	for _, e := range events {
		byStep[e.Step] = max(byStep[e.Step], e.Bytes)
	}
	var sent int64
	for _, bytes := range byStep {
		sent += bytes
	}
	bundle, err := os.Stat(rig.Bundle(version))
	if err != nil {
		r.Fatal(err)
	}
	if sent == 0 || sent > bundles*bundle.Size() {
		r.Errorf("the workstation has sent %d MiB, of a bundle of %d", sent>>20, bundle.Size()>>20)
	}
}

// expectProxyReplacedUnderDrain expects a worker's kube-proxy to date from the step that drained and uncordoned it.
func expectProxyReplacedUnderDrain(r *rig.Rig, h rig.Host, events []rig.Event) {
	r.Helper()
	ofDrain := func(kind string) time.Time {
		return events[slices.IndexFunc(events, func(e rig.Event) bool {
			return e.Kind == kind && e.Node == h.Name && strings.HasPrefix(e.Message, "drain")
		})].Time
	}
	pods := rig.Get[corev1.PodList](r.Kube(), "pods", "--namespace=kube-system", "--selector=k8s-app=kube-proxy", "--field-selector=spec.nodeName="+h.Name)
	started := pods.Items[0].Status.ContainerStatuses[0].State.Running.StartedAt.Time
	if from, until := ofDrain("started").Truncate(time.Second), ofDrain("done"); started.Before(from) || started.After(until) {
		r.Errorf("kube-proxy on %s started at %v, and the node was drained from %v to %v", h.Name, started, from, until)
	}
}

// expectOneRestart expects a control-plane host to take its kubelet and all its pods at once, and its balancer
// to lead only to its own API server from before that kubelet's start.
func expectOneRestart(r *rig.Rig, h rig.Host, events []rig.Event) {
	r.Helper()
	var restarts []string
	for _, e := range events {
		if e.Kind == "done" && e.Node == h.Name && strings.HasPrefix(e.Message, "restart") {
			restarts = append(restarts, e.Component)
		}
	}
	rig.Equal(r, "the restarts of "+h.Name, len(restarts), 1)
	r.Contains("what restarted", strings.Join(restarts, ""), "slipway-balancer,kubelet,etcd,kube-apiserver,kube-controller-manager,kube-scheduler")
	log := h.Run("journalctl", "--unit=slipway-balancer", "--unit=kubelet", "--output=cat", "--grep=configuration loaded|Kubelet version")
	before, _, _ := strings.Cut(log, `kubeletVersion="`+rig.Kubernetes)
	r.Contains("the balancer before the new kubelet", before[strings.LastIndex(before, "backends="):], "backends=["+h.Address+":6443]")
}

// drained names a node once for each drain that was begun on it.
func drained(events []rig.Event) []string {
	return slices.Sorted(slices.Values(slices.Concat(rig.Batches(events, "drain")...)))
}

// versions are what should run. etcd is a minor.
type versions struct{ controlPlane, emulated, nodes, etcd string }

// expectVersions asks the running programs, and expects no cordon and, unless an
// upgrade is held, nothing of another Kubernetes version on a host that Slipway set up.
func expectVersions(r *rig.Rig, want versions) {
	r.Helper()
	kube := r.Kube()
	for _, h := range r.ControlPlanes() {
		r.Contains("etcd on "+h.Name, runningVersion(h, "etcd", "/usr/local/bin/etcd"), "etcd Version: "+want.etcd+".")
		for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			r.Contains(name+" on "+h.Name, runningVersion(h, name, "/usr/local/bin/"+name), want.controlPlane)
			rig.Equal(r, "what "+name+" emulates on "+h.Name, strings.Join(h.Process(name).Flag("emulated-version"), ""), want.emulated)
		}
	}
	for _, node := range rig.Get[corev1.NodeList](kube, "nodes").Items {
		h := r.Host(node.Name)
		rig.Equal(r, "the kubelet on "+h.Name, node.Status.NodeInfo.KubeletVersion, want.nodes)
		rig.Equal(r, "whether "+h.Name+" is cordoned", node.Spec.Unschedulable, false)
		r.Contains("kube-proxy on "+h.Name, runningVersion(h, "kube-proxy", "/usr/local/bin/kube-proxy"), want.nodes)
		for line := range strings.Lines(h.Run("ls", "/opt/slipway/store") + h.Images()) {
			if strings.Contains(line, "kube") && !strings.Contains(line, want.nodes[1:]) && want.emulated == "" && !h.Exists(rig.OwnSocket) {
				r.Errorf("%s still has %s", h.Name, line)
			}
		}
	}
	r.Contains("kubeadm-config", kube.Run("get", "configmap", "kubeadm-config", "--namespace=kube-system", "--output=yaml"), "kubernetesVersion: "+want.nodes)
}

// runningVersion asks the program in the image of a running pod.
func runningVersion(h rig.Host, name, program string) string {
	return h.Run("chroot", h.Process(name).Path("/"), program, "--version")
}
