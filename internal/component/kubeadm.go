package component

import (
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
)

// joiners is the group of kubeadm's bootstrap tokens.
const joiners = "system:bootstrappers:kubeadm:default-node-token"

// kubeadmObjects are the ConfigMaps and bindings of a kubeadm cluster.
func kubeadmObjects(a API) []Object {
	server := https(a.APIServers[0], layout.APIServerPort)
	if endpoint := a.Cluster.API.Endpoint; endpoint != "" {
		server = "https://" + endpoint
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
		readable(configMap(inSystem("kubeadm-config"), map[string]string{"ClusterConfiguration": string(clusterConfiguration(a))}),
			"kubeadm:nodes-kubeadm-config", group(joiners), group(nodesGroup)),
		readable(configMap(inSystem("kubelet-config"), map[string]string{"kubelet": string(kubeletConfig(a.Cluster, a.Cluster.Components.Kubelet.Config))}),
			"kubeadm:kubelet-config", group(joiners), group(nodesGroup)),
		readable(configMap(metav1.ObjectMeta{Name: "cluster-info", Namespace: metav1.NamespacePublic}, map[string]string{"kubeconfig": string(discovery)}),
			"kubeadm:bootstrap-signer-clusterinfo", user("system:anonymous")),
	)
}

// These mirror the parts of kubeadm's v1beta4 types that Slipway fills in.
type (
	kubeadmArg struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	kubeadmVolume struct {
		Name      string `json:"name"`
		HostPath  string `json:"hostPath"`
		MountPath string `json:"mountPath"`
		ReadOnly  bool   `json:"readOnly,omitempty"`
		PathType  string `json:"pathType,omitempty"`
	}
	kubeadmComponent struct {
		CertSANs     []string        `json:"certSANs,omitempty"`
		DataDir      string          `json:"dataDir,omitempty"`
		ImageTag     string          `json:"imageTag,omitempty"`
		ExtraArgs    []kubeadmArg    `json:"extraArgs,omitempty"`
		ExtraVolumes []kubeadmVolume `json:"extraVolumes,omitempty"`
	}
	kubeadmNetworking struct {
		DNSDomain     string `json:"dnsDomain"`
		PodSubnet     string `json:"podSubnet"`
		ServiceSubnet string `json:"serviceSubnet"`
	}
)

func kubeadmExtras(args spec.Args, mounts []mount) kubeadmComponent {
	var c kubeadmComponent
	for _, name := range slices.Sorted(maps.Keys(args)) {
		for _, value := range args[name] {
			c.ExtraArgs = append(c.ExtraArgs, kubeadmArg{name, value})
		}
	}
	for _, m := range mounts {
		c.ExtraVolumes = append(c.ExtraVolumes, kubeadmVolume{m.Name, m.HostPath, m.MountPath, m.ReadOnly, string(m.kind)})
	}
	return c
}

// clusterConfiguration describes the cluster-wide settings in kubeadm's terms.
func clusterConfiguration(a API) []byte {
	c, parts := a.Cluster, a.Cluster.Components
	api := kubeadmExtras(apiServerAdditions().secured(c.Security).with(parts.APIServer.Args), append(securityMounts(c.Security), userMounts(parts.APIServer)...))
	api.CertSANs = slices.DeleteFunc(append(apiNames(c), "localhost", loopback.String()), func(name string) bool { return name == "" })
	etcd := kubeadmExtras(parts.Etcd.Args, nil)
	etcd.DataDir, etcd.ImageTag = layout.EtcdData, a.image(Etcd).Version+"-0"
	return toYAML(struct {
		metav1.TypeMeta
		ClusterName         string                      `json:"clusterName"`
		KubernetesVersion   release.Version             `json:"kubernetesVersion"`
		Endpoint            string                      `json:"controlPlaneEndpoint,omitempty"`
		CertificatesDir     string                      `json:"certificatesDir"`
		EncryptionAlgorithm string                      `json:"encryptionAlgorithm"`
		ImageRepository     string                      `json:"imageRepository"`
		Networking          kubeadmNetworking           `json:"networking"`
		Etcd                map[string]kubeadmComponent `json:"etcd"`
		APIServer           kubeadmComponent            `json:"apiServer"`
		ControllerManager   kubeadmComponent            `json:"controllerManager"`
		Scheduler           kubeadmComponent            `json:"scheduler"`
	}{
		metav1.TypeMeta{APIVersion: "kubeadm.k8s.io/v1beta4", Kind: "ClusterConfiguration"},
		c.Name, a.Kubernetes, c.API.Endpoint, layout.PKI, "ECDSA-P256", release.ImageRepository,
		kubeadmNetworking{c.Network.DNSDomain, c.Network.PodCIDRs[0].String(), c.Network.ServiceCIDRs[0].String()},
		map[string]kubeadmComponent{"local": etcd},
		api,
		kubeadmExtras(parts.ControllerManager.Args, userMounts(parts.ControllerManager)),
		kubeadmExtras(flags{"config": schedulerConfigPath}.with(parts.Scheduler.Args),
			append([]mount{fileMount("config", schedulerConfigPath)}, userMounts(parts.Scheduler.StaticPod)...)),
	})
}
