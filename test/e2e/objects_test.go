//go:build e2e

package e2e

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clientcmd "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	workerRole       = "node-role.kubernetes.io/worker"
	// balancerURL is where each host reaches the API.
	balancerURL = "https://127.0.0.1:7445"
)

func testMarks(r *rig.Rig) {
	const zone = corev1.LabelTopologyZone
	type marks struct {
		Labels map[string]string
		Taints []corev1.Taint
	}
	got := map[string]marks{}
	for _, node := range rig.Get[corev1.NodeList](r.Kube(), "nodes").Items {
		maps.DeleteFunc(node.Labels, func(key, _ string) bool {
			return !slices.Contains([]string{controlPlaneRole, workerRole, zone, "site", "tier"}, key)
		})
		// The node controller sets and lifts these at its own pace.
		taints := slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") })
		got[node.Name] = marks{node.Labels, taints}
		if node.Name == "w1" {
			rig.Equal(r, "the annotation of w1", node.Annotations["example.com/note"], awkward)
		}
	}
	reserved := []corev1.Taint{{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
	rig.Equal(r, "labels and taints", got, map[string]marks{
		"cp1": {map[string]string{controlPlaneRole: "", "site": "lab", "tier": "rack", zone: "a"}, reserved},
		"cp2": {map[string]string{controlPlaneRole: "", "site": "lab", "tier": "cluster"}, reserved},
		"cp3": {map[string]string{controlPlaneRole: "", "site": "lab", "tier": "cluster"}, reserved},
		"w1":  {map[string]string{workerRole: "", "site": "lab", "tier": "node", zone: "a"}, nil},
		"w2":  {map[string]string{workerRole: "", "site": "lab", "tier": "gpu", zone: "a"}, []corev1.Taint{gpuTaint}},
	})
}

func testKubeadmObjects(r *rig.Rig) {
	const system = "/api/v1/namespaces/kube-system/configmaps/"
	kube, h := r.Kube(), r.Host("w1")
	anonymous := []string{"--cacert", caCert}
	node := []string{"--cacert", caCert, "--cert", "/var/lib/kubelet/pki/kubelet-client-current.pem"}
	joiner := r.Kube("--user=joiner", "--group=system:bootstrappers:kubeadm:default-node-token").CurlOptions(h)
	read := func(path, key string, as []string) string {
		response := h.Curl(balancerURL+path, as...)
		if response.Status != http.StatusOK {
			r.Fatalf("%s with %v: %+v", path, as, response)
		}
		return rig.Decode[corev1.ConfigMap](r, response.Body).Data[key]
	}

	for _, as := range [][]string{node, joiner} {
		r.Contains("kubeadm-config", read(system+"kubeadm-config", "ClusterConfiguration", as),
			"kind: ClusterConfiguration", "kubernetesVersion: "+rig.Kubernetes, "podSubnet: 10.244.0.0/16", "serviceSubnet: 10.96.0.0/12")
		r.Contains("kubelet-config", read(system+"kubelet-config", "kubelet", as), "kind: KubeletConfiguration", "maxPods: 150", "10.96.0.10")
	}
	rig.Equal(r, "kubeadm-config for anyone", h.Curl(balancerURL+system+"kubeadm-config", anonymous...).Status, http.StatusForbidden)
	rig.Equal(r, "kubelet-config for anyone", h.Curl(balancerURL+system+"kubelet-config", anonymous...).Status, http.StatusForbidden)
	rig.Equal(r, "another ConfigMap for a joiner", h.Curl(balancerURL+system+"coredns", joiner...).Status, http.StatusForbidden)

	var info clientcmd.Config
	r.NoError(yaml.Unmarshal([]byte(read("/api/v1/namespaces/kube-public/configmaps/cluster-info", "kubeconfig", anonymous)), &info))
	if len(info.Clusters) != 1 {
		r.Fatalf("cluster-info has %d clusters", len(info.Clusters))
	}
	rig.Equal(r, "the CA in cluster-info", string(info.Clusters[0].Cluster.CertificateAuthorityData), kube.CA)
	rig.Equal(r, "the server in cluster-info", h.Curl(info.Clusters[0].Cluster.Server+"/version", anonymous...).Status, http.StatusOK)
}

func testSharedFields(r *rig.Rig) {
	kube := r.Kube()
	edit := func(name, key, from, to string) {
		live := rig.Get[corev1.ConfigMap](kube, "configmap", name, "--namespace=kube-system").Data[key]
		r.WriteJSON("patch.json", corev1.ConfigMap{Data: map[string]string{key: strings.Replace(live, from, to, 1), "note": "theirs"}})
		kube.Run("patch", "configmap", name, "--namespace=kube-system", "--patch-file=patch.json")
	}
	edit("kubeadm-config", "ClusterConfiguration", "dnsDomain: cluster.local", "dnsDomain: wrong.local")
	edit("kubeadm-config", "ClusterConfiguration", "kind:", "certificateValidityPeriod: 100h\nkind:")
	edit("kubelet-config", "kubelet", "maxPods: 150", "maxPods: 1\npodPidsLimit: 4096")
	r.ApplyAsPlanned()
	r.Contains("kubeadm-config", r.Slipway("get", "kubeadm-config").OK(), "dnsDomain: cluster.local", "certificateValidityPeriod: 100h")
	r.Contains("kubelet-config", r.Slipway("get", "kubelet-config").OK(), "maxPods: 150", "podPidsLimit: 4096")
	rig.Equal(r, "another key", rig.Get[corev1.ConfigMap](kube, "configmap", "kubelet-config", "--namespace=kube-system").Data["note"], "theirs")
}

func testPodTraffic(r *rig.Rig) {
	kube := r.Kube()
	kube.Serve("client", r.Host("w1"))
	kube.Serve("server", r.Host("w2"), func(pod *corev1.PodSpec) {
		pod.SchedulerName = ownScheduler
		pod.Tolerations = []corev1.Toleration{{Key: gpuTaint.Key, Value: gpuTaint.Value}}
	})
	kube.AwaitReach("client", "server")
	kube.AwaitReach("server", "client")
	r.Contains("a pod's resolv.conf", kube.Run("exec", "client", "--", "/workload", "cat", "/etc/resolv.conf"), "nameserver 10.96.0.10")
	// Traffic between pods keeps its source address.
	client := rig.Get[corev1.Pod](kube, "pod", "client")
	r.Contains("the server's log", kube.Run("logs", "server"), "GET /from-client from "+client.Status.PodIP+":")
}
