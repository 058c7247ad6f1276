//go:build e2e

package e2e

import (
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

func testGet(r *rig.Rig) {
	w1 := r.Host("w1")
	rig.Equal(r, "the Node at w1's address", rig.Decode[corev1.Node](r, r.Slipway("get", "node", w1.Address, "--output=json").OK()).Name, w1.Name)
	r.Contains("the Node as YAML", r.Slipway("get", "node", "w1").OK(), "kind: Node\n", "name: w1\n")
	r.Slipway("get", "node", "nobody").Exits(rig.Failed, "nobody")
	// These started before there was an API, so the kubelet mirrors each only at its next sync.
	for _, pod := range []string{"apiserver", "etcd"} {
		r.Eventually("the mirror pod of "+pod, func() error { return r.Slipway("get", "static-pod", "cp2", pod).Err() })
	}
	r.Contains("the static pod", r.Slipway("get", "static-pod", r.Host("cp2").Address, "etcd").OK(), "name: etcd-cp2", "--name=cp2")
	r.Slipway("get", "static-pod", "w1", "etcd").Exits(rig.Failed, "etcd on w1", "not found")
	r.Slipway("get", "static-pod", "cp1", "kubelet").Exits(rig.BadUsage, "no static pod")
	r.Contains("kubeadm-config", r.Slipway("get", "kubeadm-config", "--output=json").OK(), `"kind": "ClusterConfiguration"`, `"shutdown-delay-duration"`)
	r.Contains("the shared configuration", r.Slipway("get", "kubelet-config").OK(), "kind: KubeletConfiguration")
	r.Contains("w1's configuration", r.Slipway("get", "kubelet-config", "w1").OK(), "tlsCertFile: /var/lib/kubelet/pki/kubelet.crt")
}

// testRebuild expects the rebuilt file to differ from the lost one in nothing but its record.
func testRebuild(r *rig.Rig) {
	r = r.Elsewhere()
	r.NoError(os.Remove(r.Path(rig.ClusterFile)))
	r.Adopt(r.Host("cp2")).Exits(rig.Done, "last applied")
	rig.Equal(r, "the steps with the rebuilt file", slices.DeleteFunc(r.Plan(), func(s rig.Step) bool { return s.Component == "records" }), nil)
}
