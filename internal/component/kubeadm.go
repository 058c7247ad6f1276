package component

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/release"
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

// These mirror the parts of kubeadm's v1beta4 types that Slipway owns. What is empty
// is written as null, which removes it from the live document.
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
	kubeadmProcess struct {
		ExtraArgs []kubeadmArg `json:"extraArgs"`
		ExtraEnvs []kubeadmArg `json:"extraEnvs"`
	}
	kubeadmComponent struct {
		kubeadmProcess
		ExtraVolumes []kubeadmVolume `json:"extraVolumes"`
	}
	kubeadmConfig struct {
		metav1.TypeMeta
		ClusterName       string          `json:"clusterName"`
		KubernetesVersion release.Version `json:"kubernetesVersion"`
		Endpoint          *string         `json:"controlPlaneEndpoint"`
		CertificatesDir   string          `json:"certificatesDir"`
		Networking        struct {
			DNSDomain     string  `json:"dnsDomain"`
			PodSubnet     *string `json:"podSubnet"`
			ServiceSubnet string  `json:"serviceSubnet"`
		} `json:"networking"`
		Etcd struct {
			Local struct {
				kubeadmProcess
				DataDir  string `json:"dataDir"`
				ImageTag string `json:"imageTag"`
			} `json:"local"`
		} `json:"etcd"`
		APIServer struct {
			kubeadmComponent
			CertSANs []string `json:"certSANs"`
			// Timeout is v1beta3's, and an error in v1beta4.
			Timeout *string `json:"timeoutForControlPlane"`
		} `json:"apiServer"`
		ControllerManager kubeadmComponent `json:"controllerManager"`
		Scheduler         kubeadmComponent `json:"scheduler"`
		DNS               struct {
			ImageTag string `json:"imageTag"`
		} `json:"dns,omitzero"`
		Proxy struct {
			Disabled bool `json:"disabled"`
		} `json:"proxy,omitzero"`
	}
)

// StockFlags lists those of a component's flags that kubeadm sets by itself, to the same values.
func StockFlags(h Host, name string) []string {
	delegating := []string{"authentication-kubeconfig", "authorization-kubeconfig", "bind-address"}
	switch name {
	case Etcd:
		return slices.Collect(maps.Keys(etcdFlags(h)))
	case APIServer:
		return slices.Collect(maps.Keys(apiServerFlags(h)))
	case ControllerManager:
		return append(delegating, "allocate-node-cidrs", "client-ca-file", "cluster-cidr", "cluster-name", "cluster-signing-cert-file",
			"cluster-signing-key-file", "controllers", "kubeconfig", "leader-elect", "requestheader-client-ca-file", "root-ca-file",
			"service-account-private-key-file", "service-cluster-ip-range", "use-service-account-credentials")
	}
	return delegating
}

// kubeadmExtras is what kubeadm must be told, to render the component as Slipway does.
func kubeadmExtras(h Host, c Component, user clusterfile.StaticPod) kubeadmComponent {
	var extras kubeadmComponent
	stock := StockFlags(h, c.Name)
	for _, name := range slices.Sorted(maps.Keys(c.Args)) {
		for _, value := range c.Args[name] {
			if user.Args[name] != nil || !slices.Contains(stock, name) {
				extras.ExtraArgs = append(extras.ExtraArgs, kubeadmArg{name, value})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(user.Env)) {
		if !user.Env[name].IsSecret() { // every node may read this
			extras.ExtraEnvs = append(extras.ExtraEnvs, kubeadmArg{name, literal(user.Env[name].Text)})
		}
	}
	for _, m := range c.mounts {
		if m.Name != "k8s-certs" && m.Name != "kubeconfig" {
			extras.ExtraVolumes = append(extras.ExtraVolumes, kubeadmVolume{m.Name, m.HostPath, m.MountPath, m.ReadOnly, string(m.kind)})
		}
	}
	return extras
}

// clusterConfiguration describes, in kubeadm's terms, what all control-plane nodes share.
func clusterConfiguration(a API) apiobject.Object {
	c, parts := a.Cluster, commonComponents(a.Cluster)
	h := Host{Cluster: c, Node: clusterfile.Node{Address: networking.Addresses{loopback}}, Artifacts: a.Artifacts, Keys: a.Keys}
	h.Node.Components, h.System.Arch = parts, a.image(Etcd).Arch

	config := kubeadmConfig{
		TypeMeta:    metav1.TypeMeta{APIVersion: "kubeadm.k8s.io/v1beta4", Kind: KubeadmConfigKey},
		ClusterName: c.Name, KubernetesVersion: a.Kubernetes, CertificatesDir: layout.PKI,
		ControllerManager: kubeadmExtras(h, controllerManager(h), h.trusting(parts.ControllerManager)),
		Scheduler:         kubeadmExtras(h, scheduler(h), parts.Scheduler.StaticPod),
	}
	if c.API.Endpoint != "" {
		config.Endpoint = &c.API.Endpoint
	}
	config.Networking.DNSDomain, config.Networking.ServiceSubnet = c.Network.DNSDomain, networking.Commas(c.Network.ServiceCIDRs)
	if pods := c.Network.PodCIDRs; len(pods) > 0 {
		config.Networking.PodSubnet = new(networking.Commas(pods))
	}
	local := &config.Etcd.Local
	local.kubeadmProcess = kubeadmExtras(h, etcd(h), parts.Etcd).kubeadmProcess
	local.DataDir, local.ImageTag = layout.EtcdData, a.image(Etcd).Version+"-0"
	server := apiServer(h)
	// Slipway's own gate is for one minor, and kubeadm would keep it until it is unknown.
	server.Args["feature-gates"] = parts.APIServer.Args["feature-gates"]
	config.APIServer.kubeadmComponent = kubeadmExtras(h, server, h.trusting(parts.APIServer))
	names := append(apiNames(c), "localhost", loopback.String())
	config.APIServer.CertSANs = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	config.Proxy.Disabled = c.Network.KubeProxy == networking.None
	if c.DNS.Runs() {
		config.DNS.ImageTag = "v" + a.image(CoreDNS).Version
	}
	defaults := encode.JSON(map[string]string{"encryptionAlgorithm": "ECDSA-P256", "imageRepository": release.ImageRepository})
	shared := apiobject.Shared{Key: KubeadmConfigKey, Own: encode.JSON(config), Defaults: defaults}
	return apiobject.SharedConfigMap(KubeadmConfigMap, shared)
}

// pods has the settings of each static pod, by name.
func pods(c *clusterfile.Components) map[string]*clusterfile.StaticPod {
	return map[string]*clusterfile.StaticPod{
		Etcd: &c.Etcd, APIServer: &c.APIServer, ControllerManager: &c.ControllerManager, Scheduler: &c.Scheduler.StaticPod,
	}
}

// commonComponents has the settings of static pods that every control-plane node has.
func commonComponents(c *clusterfile.Cluster) clusterfile.Components {
	var common *clusterfile.Components
	for _, n := range c.Nodes {
		if n.Role != clusterfile.ControlPlane {
			continue
		}
		if common == nil {
			common = new(n.Components)
		}
		own := pods(&n.Components)
		for name, p := range pods(common) {
			p.Args, p.Env = commonKeys(p.Args, own[name].Args), commonKeys(p.Env, own[name].Env)
			p.Mounts, p.Files = commonItems(p.Mounts, own[name].Mounts), commonItems(p.Files, own[name].Files)
		}
	}
	if common == nil {
		return c.Components
	}
	return *common
}

func commonKeys[M ~map[string]V, V any](a, b M) M {
	a = maps.Clone(a)
	maps.DeleteFunc(a, func(key string, value V) bool {
		other, has := b[key]
		return !has || !reflect.DeepEqual(value, other)
	})
	return a
}

func commonItems[T any](a, b []T) []T {
	return slices.DeleteFunc(slices.Clone(a), func(item T) bool {
		return !slices.ContainsFunc(b, func(other T) bool { return reflect.DeepEqual(item, other) })
	})
}

// BeyondKubeadm names the components with settings that kubeadm's ConfigMaps cannot hold.
func BeyondKubeadm(c *clusterfile.Cluster) []string {
	var names []string
	common := commonComponents(c)
	shared := pods(&common)
	for _, n := range c.Nodes {
		if string(n.Components.Kubelet.Config) != string(c.Components.Kubelet.Config) || n.Components.Kubelet.Image != "" {
			names = append(names, Kubelet)
		}
		for name, p := range pods(&n.Components) {
			s := shared[name]
			dropsFlag := slices.ContainsFunc(slices.Collect(maps.Values(p.Args)), func(values []string) bool { return len(values) == 0 })
			differs := len(p.Args)+len(p.Env)+len(p.Mounts)+len(p.Files) > len(s.Args)+len(s.Env)+len(s.Mounts)+len(s.Files)
			mountsInEtcd := name == Etcd && len(p.Mounts)+len(p.Files) > 0
			if dropsFlag || differs || mountsInEtcd || hasSecret(p.Env) || p.Image != "" {
				names = append(names, name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
