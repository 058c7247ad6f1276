//go:build e2e && long

package e2e

import (
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// cloudController stands in for one: once its add-on is there, it takes the kubelets' taint off the Nodes.
const cloudController = `kubectl="/opt/slipway/bin/kubectl --kubeconfig=/etc/kubernetes/admin.conf"
until $kubectl get configmap cloud-controller --namespace=kube-system; do sleep 1; done
$kubectl get nodes --output=yaml >/root/nodes.yaml
$kubectl taint nodes --all node.cloudprovider.kubernetes.io/uninitialized-`

// TestLongExternalCloud installs a cluster whose CoreDNS can run only after an add-on.
func TestLongExternalCloud(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 1})
	cp := r.Host("cp1")
	cp.Write("/root/cloud-controller", cloudController)
	cp.Run("systemd-run", "--unit=e2e-cloud", "sh", "/root/cloud-controller")
	r.WriteFile("cloud.yaml", "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: cloud-controller, namespace: kube-system}}\n")
	r.Edit(func(f *rig.File) {
		f.Components.Kubelet.Args = map[string]rig.Arg{"cloud-provider": {"external"}}
		f.Addons = []rig.Addon{{Name: "cloud", Manifests: "cloud.yaml"}}
	})
	r.Apply().OK()
	r.Contains("the Nodes before the add-on", cp.Read("/root/nodes.yaml"), "node.cloudprovider.kubernetes.io/uninitialized")
	r.Slipway("status").Exits(rig.Done, "cluster DNS from 2 of 2")
}
