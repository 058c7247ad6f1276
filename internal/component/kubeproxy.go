package component

import (
	"cmp"
	"encoding/json"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

const (
	kubeProxyProgram = "/usr/local/bin/kube-proxy"
	proxyKubeconfig  = "kubeconfig.conf"
)

// proxyServer is the URL at which kube-proxy reaches the API.
func proxyServer(c *clusterfile.Cluster) string {
	if c.API.Endpoint != "" {
		return "https://" + c.API.Endpoint
	}
	return balancerURL
}

// ProxyEndpoint returns the name by which the live kube-proxy reaches the API, if the file gives it
// another server, and otherwise "". It also says whether the file still has the API servers answer to that name.
func ProxyEndpoint(c *clusterfile.Cluster, live map[state.ObjectRef]json.RawMessage) (name string, staysInFile bool) {
	var config corev1.ConfigMap
	if json.Unmarshal(live[state.ObjectRef{Kind: "ConfigMap", Namespace: "kube-system", Name: KubeProxy}], &config) != nil {
		return "", false
	}
	kubeconfig, err := pki.ParseKubeconfig([]byte(config.Data[proxyKubeconfig]))
	if err != nil || kubeconfig.Cluster.Server == proxyServer(c) {
		return "", false
	}
	server, err := url.Parse(kubeconfig.Cluster.Server)
	if err != nil {
		return "", false
	}
	return server.Hostname(), slices.Contains(append(apiNames(c), loopback.String()), server.Hostname())
}

func kubeProxy(a API) Addon {
	const (
		dir   = "/var/lib/kube-proxy"
		token = "/var/run/secrets/kubernetes.io/serviceaccount"
	)
	user := a.Cluster.Components.KubeProxy
	config := map[string]string{
		"config.conf": string(encode.Layered(user.Config, a.Cluster.OwnedKubeProxyConfig())),
		proxyKubeconfig: string(encode.Kubeconfig(pki.Kubeconfig{
			ClusterName: "default", UserName: "default",
			Cluster: pki.Cluster{Server: proxyServer(a.Cluster), CAFile: token + "/ca.crt"}, User: pki.User{TokenFile: token + "/token"},
		})),
	}
	volumes := []corev1.Volume{exactVolume(KubeProxy, config)}
	nodeName := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}
	container := corev1.Container{
		Name: KubeProxy, Image: cmp.Or(user.Image, a.image(KubeProxy).Ref()), ImagePullPolicy: corev1.PullIfNotPresent,
		Command: append(lists.Map(commandLine(kubeProxyProgram, flags{"config": dir + "/config.conf"}.with(user.Args)), literal),
			"--hostname-override=$(NODE_NAME)"),
		Env:             []corev1.EnvVar{{Name: "NODE_NAME", ValueFrom: nodeName}},
		SecurityContext: &corev1.SecurityContext{Privileged: new(true)},
		VolumeMounts:    []corev1.VolumeMount{{Name: KubeProxy, MountPath: dir}},
		// Without a probe, one that exits at once would still count as ready.
		StartupProbe: httpProbe(kubeProxyHealthURL(user.Config), 1, 600),
	}
	for _, key := range slices.Sorted(maps.Keys(user.Env)) {
		container.Env = append(container.Env, corev1.EnvVar{Name: key, Value: literal(user.Env[key])})
	}
	share := func(name, path string, kind corev1.HostPathType, readOnly bool) {
		volumes = append(volumes, hostVolume(name, path, kind))
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path, ReadOnly: readOnly})
	}
	if a.Cluster.Network.KubeProxy != "nftables" {
		share("xtables-lock", "/run/xtables.lock", corev1.HostPathFileOrCreate, false)
	}
	// Only this mode runs modprobe. The runtime would make the folder on a host without it, or fail to.
	if a.Cluster.Network.KubeProxy == "ipvs" {
		share("lib-modules", "/lib/modules", corev1.HostPathUnset, true)
	}
	template, selector := podTemplate(KubeProxy, corev1.PodSpec{
		Containers: []corev1.Container{container}, HostNetwork: true,
		ServiceAccountName: KubeProxy, PriorityClassName: "system-node-critical",
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		Volumes:     volumes,
	}, a.Keys.inputs(KubeProxy, string(encode.JSON(config)), a.image(KubeProxy).Digest)...)
	meta := apiobject.InSystem(KubeProxy)
	meta.Labels = selector.MatchLabels
	account, subject := apiobject.ServiceAccount(KubeProxy)
	return Addon{
		Name: KubeProxy,
		Objects: append(apiobject.Readable(apiobject.ConfigMap(apiobject.InSystem(KubeProxy), config), KubeProxy, apiobject.Group(joiners)),
			account, apiobject.ClusterRoleBinding("kubeadm:node-proxier", "system:node-proxier", subject),
			daemonSet(meta, selector, template)),
		Workload: &Workload{App: KubeProxy, Fingerprint: template.Annotations[state.FingerprintAnnotation]},
	}
}

// exactVolume adds a key to a ConfigMap's data that is named after the rest, and
// returns a volume that cannot be mounted without it. A kubelet serves ConfigMaps
// from a cache, which lags after its API server has restarted: a new pod would
// otherwise start with the old files, and keep them.
func exactVolume(name string, data map[string]string) corev1.Volume {
	data["revision-"+encode.ShortDigest(data)] = "kube-proxy's pods need this key.\n"
	volume := configMapVolume(name)
	for _, key := range slices.Sorted(maps.Keys(data)) {
		volume.ConfigMap.Items = append(volume.ConfigMap.Items, corev1.KeyToPath{Key: key, Path: key})
	}
	return volume
}

// KubeProxyHealth is the URL at which a node's kube-proxy answers.
func KubeProxyHealth(c *clusterfile.Cluster, node netip.Addr) string {
	health := must(url.Parse(kubeProxyHealthURL(c.Components.KubeProxy.Config)))
	health.Host = net.JoinHostPort(cmp.Or(health.Hostname(), node.String()), health.Port())
	return health.String()
}

// kubeProxyHealthURL follows the user's healthzBindAddress. With no host in it,
// the kubelet probes the node's address.
func kubeProxyHealthURL(config json.RawMessage) string {
	var fields struct {
		Address string `json:"healthzBindAddress"`
	}
	_ = json.Unmarshal(config, &fields) // no config means the defaults
	host, port := fields.Address, layout.KubeProxyHealthPort
	if listen, err := netip.ParseAddrPort(host); err == nil {
		host, port = listen.Addr().String(), int(listen.Port())
	}
	if host != loopback.String() {
		host = ""
	}
	return "http://" + host + ":" + strconv.Itoa(port) + "/livez"
}
