//go:build e2e

package e2e

import (
	"slices"
	"strings"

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
	rig.Equal(r, "the hosts whose etcd and control plane were swapped together", len(rig.Batches(events, "restart: etcd 3.5")), 3)
	rig.Equal(r, "the nodes that were drained", drained(events), hostNames(nodes(r)))
	firstStop := slices.IndexFunc(events, func(e rig.Event) bool { return strings.HasPrefix(e.Message, "restart") })
	rig.Equal(r, "the hosts that had uploads before anything stopped, and after",
		[]int{len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(rig.Batches(events[:firstStop], "upload")...))))), len(rig.Batches(events[firstStop:], "upload"))}, []int{5, 0})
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
