package component

import (
	"encoding/json"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/component/encode"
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
func kubeadmObjects(a API) []apiobject.Object {
	server := https(a.APIServers[0], layout.APIServerPort)
	if endpoint := a.Cluster.API.Endpoint; endpoint != "" {
		server = "https://" + endpoint
	} else if virtual := a.Cluster.API.Virtual(); virtual.IsValid() {
		server = https(virtual, layout.APIServerPort)
	}
	discovery := encode.Kubeconfig(pki.Kubeconfig{Cluster: pki.Cluster{Server: server, CAData: []byte(a.CA)}})
	clusterInfo := apiobject.ConfigMap(metav1.ObjectMeta{Name: "cluster-info", Namespace: metav1.NamespacePublic},
		map[string]string{"kubeconfig": string(discovery)})
	kubelets := apiobject.Shared{Key: KubeletConfigKey, Own: sharedKubeletConfig(a.Cluster)}
	getNodes := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get"}}
	joining, nodes := apiobject.Group(joiners), apiobject.Group(nodesGroup)
	const csr = "system:certificates.k8s.io:certificatesigningrequests:"
	return slices.Concat(
		[]apiobject.Object{
			apiobject.ClusterRoleBinding(AdminGroup, "cluster-admin", apiobject.Group(AdminGroup)),
			apiobject.ClusterRoleBinding("kubeadm:apiserver-kubelet-client", "system:kubelet-api-admin", apiobject.User(pki.KubeletClient)),
			apiobject.ClusterRoleBinding("kubeadm:node-autoapprove-certificate-rotation", csr+"selfnodeclient", nodes),
			apiobject.ClusterRoleBinding("kubeadm:node-autoapprove-bootstrap", csr+"nodeclient", joining),
			apiobject.ClusterRoleBinding("kubeadm:kubelet-bootstrap", "system:node-bootstrapper", joining),
			apiobject.ClusterRole("kubeadm:get-nodes", getNodes),
			apiobject.ClusterRoleBinding("kubeadm:get-nodes", "kubeadm:get-nodes", joining),
		},
		apiobject.Readable(clusterConfiguration(a), "kubeadm:nodes-kubeadm-config", joining, nodes),
		apiobject.Readable(apiobject.SharedConfigMap(KubeletConfigMap, kubelets), "kubeadm:kubelet-config", joining, nodes),
		apiobject.Readable(clusterInfo, "kubeadm:bootstrap-signer-clusterinfo", apiobject.User("system:anonymous")),
	)
}

// sharedKubeletConfig also removes the fields with which a kubelet would not serve Slipway's certificate.
func sharedKubeletConfig(c *clusterfile.Cluster) json.RawMessage {
	fields := map[string]json.RawMessage{"serverTLSBootstrap": nil, "tlsCertFile": nil, "tlsPrivateKeyFile": nil}
	config := encode.Layered(kubeletDefaults, c.Components.Kubelet.Config, c.OwnedKubeletConfig())
	must(0, json.Unmarshal(must(yaml.YAMLToJSON(config)), &fields))
	return encode.JSON(fields)
}
