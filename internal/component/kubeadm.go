package component

import (
	"encoding/json"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
)

// The ConfigMaps in which kubeadm looks for the cluster's settings, and their keys.
const (
	KubeadmConfigMap = "kubeadm-config"
	KubeadmConfigKey = "ClusterConfiguration"
	KubeletConfigMap = "kubelet-config"
	KubeletConfigKey = "kubelet"
)

// joiners is the group of kubeadm's bootstrap tokens.
const joiners = "system:bootstrappers:kubeadm:default-node-token"

// kubeadmObjects are the ConfigMaps and bindings of a kubeadm cluster.
func kubeadmObjects(a API) []Object {
	server := https(a.APIServers[0], layout.APIServerPort)
	if endpoint := a.Cluster.API.Endpoint; endpoint != "" {
		server = "https://" + endpoint
	} else if virtual := a.Cluster.API.Virtual(); virtual.IsValid() {
		server = https(virtual, layout.APIServerPort)
	}
	discovery := kubeconfigText(pki.Kubeconfig{Cluster: pki.Cluster{Server: server, CAData: []byte(a.CA)}})
	const csr = "system:certificates.k8s.io:certificatesigningrequests:"
	return slices.Concat(
		[]Object{
			clusterRoleBinding(AdminGroup, "cluster-admin", group(AdminGroup)),
			clusterRoleBinding("kubeadm:apiserver-kubelet-client", "system:kubelet-api-admin", user(kubeletClientName)),
			clusterRoleBinding("kubeadm:node-autoapprove-certificate-rotation", csr+"selfnodeclient", group(nodesGroup)),
			clusterRoleBinding("kubeadm:node-autoapprove-bootstrap", csr+"nodeclient", group(joiners)),
			clusterRoleBinding("kubeadm:kubelet-bootstrap", "system:node-bootstrapper", group(joiners)),
			clusterRole("kubeadm:get-nodes", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get"}}),
			clusterRoleBinding("kubeadm:get-nodes", "kubeadm:get-nodes", group(joiners)),
		},
		readable(clusterConfiguration(a),
			"kubeadm:nodes-kubeadm-config", group(joiners), group(nodesGroup)),
		readable(sharedConfigMap(KubeletConfigMap, Shared{Key: KubeletConfigKey, Own: sharedKubeletConfig(a.Cluster)}),
			"kubeadm:kubelet-config", group(joiners), group(nodesGroup)),
		readable(configMap(metav1.ObjectMeta{Name: "cluster-info", Namespace: metav1.NamespacePublic}, map[string]string{"kubeconfig": string(discovery)}),
			"kubeadm:bootstrap-signer-clusterinfo", user("system:anonymous")),
	)
}

// sharedKubeletConfig also removes the fields with which a kubelet would not serve Slipway's certificate.
func sharedKubeletConfig(c *clusterfile.Cluster) json.RawMessage {
	fields := map[string]json.RawMessage{"serverTLSBootstrap": nil, "tlsCertFile": nil, "tlsPrivateKeyFile": nil}
	must(0, json.Unmarshal(must(yaml.YAMLToJSON(kubeletConfig(c, c.Components.Kubelet.Config))), &fields))
	return toJSON(fields)
}
