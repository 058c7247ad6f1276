package convert

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// largeFormats has each format's start, with a control-plane host, and the entry of a worker.
// The entry's arguments are the worker's number and its address.
var largeFormats = []struct{ name, head, worker string }{
	{
		"CKE",
		"name: a\nservice_subnet: 192.168.0.0/16\npod_subnet: 10.0.0.0/10\nnodes:\n- {address: 192.0.2.1, control_plane: true}\n",
		"- {hostname: w%d, address: %s, user: ops, labels: {pool: a, serial: s%[1]d}}\n",
	},
	{
		"KubeOne",
		"apiVersion: kubeone.k8c.io/v1beta3\nkind: KubeOneCluster\nname: a\nclusterNetwork: {podSubnet: 10.128.0.0/10}\n" +
			"controlPlane: {hosts: [{privateAddress: 192.0.2.1}]}\nstaticWorkers:\n  hosts:\n",
		"  - {hostname: w%d, privateAddress: %s, sshUsername: ops, sshPrivateKeyFile: ~/key, kubelet: {maxPods: 50}}\n",
	},
	{
		"sealos",
		sealosHead + "spec:\n  ssh: {user: ops, pk: ~/key}\n  hosts:\n  - {ips: [192.0.2.1], roles: [master]}\n",
		"  - {ips: ['%[2]s:22'], roles: [node]}\n",
	},
	{
		"k0sctl",
		"apiVersion: k0sctl.k0sproject.io/v1beta1\nkind: Cluster\nspec:\n  k0s: {config: {spec: {network: {podCIDR: 10.128.0.0/10}}}}\n" +
			"  hosts:\n  - {role: controller, ssh: {address: 192.0.2.1}}\n",
		"  - {role: worker, hostname: w%d, ssh: {address: %s, user: ops, keyPath: ~/key}, installFlags: [--labels=pool=a]}\n",
	},
	{
		"RKE",
		"services: {kube-controller: {cluster_cidr: 10.128.0.0/10}, kubelet: {extra_args: {v: 2}}}\n" +
			"nodes:\n- {address: 192.0.2.1, role: [controlplane, etcd]}\n",
		"- {hostname_override: w%d, address: %s, user: ops, role: [worker], docker_socket: /run/docker.sock}\n",
	},
	{
		"kubespray",
		iniHead + "\n[all:vars]\nkube_pods_subnet=10.0.0.0/10\nansible_user=ops\nkubelet_max_pods=50\nnode_labels={'a': 'b'}\n[kube_node]\n",
		"w%d ansible_host=%s\n",
	},
}

func largeInput(head, worker string, nodes int) Input {
	var text strings.Builder
	text.WriteString(head)
	for i := range nodes - 1 {
		fmt.Fprintf(&text, worker, i, fmt.Sprintf("172.16.%d.%d", i/250, i%250+1))
	}
	return textInput(text.String())
}

func BenchmarkImportOfTheLargestCluster(b *testing.B) {
	for _, f := range largeFormats {
		b.Run(f.name, func(b *testing.B) {
			in := largeInput(f.head, f.worker, clusterfile.MaxNodes)
			for b.Loop() {
				if _, err := Convert(in); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestTooManyNodes(t *testing.T) {
	for _, f := range largeFormats {
		_, err := Convert(largeInput(f.head, f.worker, clusterfile.MaxNodes+1))
		if err == nil || !strings.HasSuffix(err.Error(), "Kubernetes supports at most 5000") || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want only the limit", f.name, err)
		}
	}
	cke := largeFormats[0]
	const want = "in:4: nodes: the file has at least 50000 nodes, and Kubernetes supports at most 5000"
	if _, err := Convert(largeInput(cke.head, cke.worker, 50_000)); err == nil || err.Error() != want {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestAHostsNameHasALimit(t *testing.T) {
	_, err := Convert(textInput(iniHead + "\n" + strings.Repeat("n", 10_000) + "[1:4999] ip=192.0.2.2"))
	const want = `in:3: kube_control_plane.hosts["..."]: a host's name, with its ranges, has at most 253 characters`
	if err == nil || err.Error() != want {
		t.Errorf("got %.300v, want %q", err, want)
	}
}
