package adopt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/migrate/kubeadm"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/security"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// API is what a cluster's API says about its setup. What it lacks is left zero.
type API struct {
	Nodes []corev1.Node
	// MirrorPods are those of the control plane.
	MirrorPods []corev1.Pod
	// ClusterConfiguration, KubeletConfig and KubeProxyConfig are YAML.
	ClusterConfiguration, KubeletConfig, KubeProxyConfig string
	KubeProxy                                            *appsv1.DaemonSet
	CoreDNS                                              *appsv1.Deployment
	CoreDNSConfig                                        map[string]string
	DNSAddress                                           string
	CoreDNSRules                                         []rbacv1.PolicyRule
	// Admins are the subjects of kubeadm's binding for administrators.
	Admins []rbacv1.Subject
}

// Address is a Node's first internal IPv4 address, or the zero value.
func Address(n corev1.Node) netip.Addr {
	for _, a := range n.Status.Addresses {
		if addr, err := netip.ParseAddr(a.Address); err == nil && addr.Is4() && a.Type == corev1.NodeInternalIP {
			return addr
		}
	}
	return netip.Addr{}
}

// Result describes a cluster.
type Result struct {
	// Cluster lacks what belongs to the workstation: bundles and ssh.
	Cluster *clusterfile.Cluster `json:"-"`
	// NotCarried is what the file cannot express, and Obstacles what rules out an adoption.
	NotCarried []Finding `json:"notCarried"`
	Obstacles  []Finding `json:"-"`
	Notes      []string  `json:"notes"`
}

// Finding is a message about some nodes, or about the cluster if it names none.
type Finding struct {
	Nodes   []string `json:"nodes,omitempty"`
	Message string   `json:"message"`
}

func (f Finding) String() string {
	if len(f.Nodes) == 0 {
		return f.Message
	}
	return strings.Join(f.Nodes, ", ") + ": " + f.Message
}

func note(findings *[]Finding, node, message string) {
	i := slices.IndexFunc(*findings, func(f Finding) bool { return f.Message == message })
	if i < 0 {
		i, *findings = len(*findings), append(*findings, Finding{Message: message})
	}
	if f := &(*findings)[i]; node != "" && !slices.Contains(f.Nodes, node) {
		f.Nodes = append(f.Nodes, node)
	}
}

type description struct {
	Result
	api    API
	config clusterConfiguration
	// first is the control-plane host that was named.
	first *state.Kubeadm
	// kept is what stays on hosts although the file does not have it.
	kept []Finding
}

func (d *description) obstacle(node, message string) { note(&d.Obstacles, node, message) }
func (d *description) drop(node, message string)     { note(&d.NotCarried, node, message) }

func (d *description) addFindings(node string, r Reading) {
	for _, message := range r.Obstacles {
		d.obstacle(node, message)
	}
	for _, message := range r.NotCarried {
		d.drop(node, message)
	}
}

// Hindrances says what rules out reading a cluster through a host, before its API is asked.
func Hindrances(k *state.Kubeadm) []string {
	if k.Pods[component.APIServer] != nil && k.Pods[component.Etcd] == nil {
		return []string{externalEtcd}
	}
	return k.Obstacles
}

// Describe writes down a cluster. hosts has what was observed at each Node's address. name
// may be empty.
func Describe(name string, first *state.Kubeadm, api API, hosts map[netip.Addr]state.Fact[state.Host]) Result {
	d := &description{Result: Result{Cluster: &clusterfile.Cluster{}, NotCarried: []Finding{}}, api: api, first: first}
	var err error
	if d.config, err = parseClusterConfiguration(api.ClusterConfiguration); err != nil {
		d.obstacle("", err.Error())
	} else if d.config.Etcd.External != nil {
		d.obstacle("", externalEtcd)
	}
	c := d.Cluster
	c.Name, c.API.Endpoint = cmp.Or(name, d.config.ClusterName, "kubernetes"), d.config.ControlPlaneEndpoint
	if _, _, err := net.SplitHostPort(c.API.Endpoint); err != nil && c.API.Endpoint != "" {
		c.API.Endpoint += fmt.Sprint(":", layout.APIServerPort)
	}
	nameserver := d.readBasics()
	d.listNodes()
	if len(d.Obstacles) > 0 {
		return d.Result
	}
	d.readDNS(nameserver)
	d.readKubeProxy()
	d.readAccess()
	for i := range c.Nodes {
		d.readHost(&c.Nodes[i], hosts[c.Nodes[i].IP()])
	}
	d.readSecurity()
	d.compareConfigs()
	for _, f := range d.kept {
		d.Notes = append(d.Notes, f.String())
	}
	host, _, _ := net.SplitHostPort(c.API.Endpoint)
	endpointIsNode := slices.ContainsFunc(c.Nodes, func(n clusterfile.Node) bool { return n.IP().String() == host || n.Name == host })
	if endpointIsNode && len(c.Nodes) > 1 {
		d.Notes = append(d.Notes, "api.endpoint is a single host, on which every kube-proxy depends. "+
			"Without it they use their node's balancer, and kubeadm can join no node")
	}
	d.Notes = append(d.Notes, "Slipway adds its own defaults, such as an audit log and verified kubelet certificates. "+
		"slipway plan --adopt shows each")
	return d.Result
}

func (d *description) pod(name string) kubeadm.Pod {
	pod, _ := kubeadm.ParsePod(name, d.first.Pods[name]) // Read reports any error
	return pod
}

// readBasics reads the version and the network from the first host, and returns the pods' name server.
func (d *description) readBasics() (nameserver netip.Addr) {
	c := d.Cluster
	var err error
	if c.Kubernetes, err = release.ParseVersion(d.pod(component.APIServer).Version()); err != nil {
		d.obstacle("", "the API server's image "+d.pod(component.APIServer).Image+": "+err.Error())
	}
	ranges := func(name, flag string) []netip.Prefix {
		text := d.pod(name).Flags.Last(flag)
		prefix, err := netip.ParsePrefix(text)
		if text == "" {
			return []netip.Prefix{}
		} else if err != nil || !prefix.Addr().Is4() {
			d.obstacle("", fmt.Sprintf("%s has --%s=%s, and Slipway manages only one IPv4 range", name, flag, text))
		}
		return []netip.Prefix{prefix}
	}
	c.Network = networking.Network{
		PodCIDRs:     ranges(component.ControllerManager, "cluster-cidr"),
		ServiceCIDRs: ranges(component.APIServer, "service-cluster-ip-range"),
		CNI:          networking.None,
		KubeProxy:    "nftables",
	}
	if _, released := d.first.Claimed.Processes[component.PodNetwork]; released {
		c.Network.CNI = "builtin"
	}
	var kubelet struct {
		ClusterDomain string
		ClusterDNS    []string
	}
	_ = json.Unmarshal(d.first.KubeletConfig, &kubelet) // what it lacks is reported below
	flags := kubeadm.Flags(d.first.KubeletFlags)
	c.Network.DNSDomain = cmp.Or(flags.Last("cluster-domain"), kubelet.ClusterDomain, "cluster.local")
	servers := cmp.Or(flags.Last("cluster-dns"), strings.Join(kubelet.ClusterDNS, ","))
	if nameserver, err = netip.ParseAddr(servers); err != nil {
		d.obstacle(d.first.Node, fmt.Sprintf("its kubelet gives pods the name servers %q, and Slipway gives them exactly one", servers))
	}
	return nameserver
}

// mirrorPods returns a Node's control-plane pods as manifests, by component.
func (d *description) mirrorPods(node string) map[string]json.RawMessage {
	pods := map[string]json.RawMessage{}
	for _, p := range d.api.MirrorPods {
		if name := p.Labels["component"]; p.Name == name+"-"+node && d.first.Pods[name] != nil {
			// Copy only the fields that are read, since the API's defaults would look like the user's edits.
			var manifest corev1.Pod
			manifest.Spec.Volumes = p.Spec.Volumes
			for _, c := range p.Spec.Containers {
				manifest.Spec.Containers = append(manifest.Spec.Containers, corev1.Container{
					Name: c.Name, Image: c.Image, Command: c.Command, Args: c.Args, Env: c.Env, VolumeMounts: c.VolumeMounts,
				})
			}
			pods[name] = yamltree.ToJSON(manifest)
		}
	}
	return pods
}

func (d *description) listNodes() {
	roles := map[string]clusterfile.Role{}
	for _, n := range d.api.Nodes {
		if _, labelled := n.Labels[controlPlaneRole]; labelled || n.Name == d.first.Node || len(d.mirrorPods(n.Name)) > 0 {
			roles[n.Name] = clusterfile.ControlPlane
		}
	}
	hasWorkers := len(roles) < len(d.api.Nodes)
	for _, n := range d.api.Nodes {
		if !Address(n).IsValid() {
			d.obstacle(n.Name, "its Node has no internal IPv4 address")
		} else if os := n.Status.NodeInfo.OperatingSystem; os != "" && os != "linux" {
			d.obstacle(n.Name, "it runs "+os+", and Slipway manages only Linux")
		}
		role := cmp.Or(roles[n.Name], clusterfile.Worker)
		d.Cluster.Nodes = append(d.Cluster.Nodes, clusterfile.Node{
			Name:     n.Name,
			Address:  networking.Addresses{Address(n)},
			Role:     role,
			Settings: nodeMetadata(n, role, hasWorkers),
		})
	}
	if !slices.ContainsFunc(d.api.Nodes, func(n corev1.Node) bool { return n.Name == d.first.Node }) {
		d.obstacle(d.first.Node, "it has no Node")
	}
	slices.SortFunc(d.Cluster.Nodes, func(a, b clusterfile.Node) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Name, b.Name))
	})
}

// fromAPI describes an unreachable host from its mirror pods and the cluster's kubelet configuration.
func (d *description) fromAPI(n *clusterfile.Node) *state.Kubeadm {
	k := &state.Kubeadm{
		Node:            n.Name,
		Pods:            d.mirrorPods(n.Name),
		SchedulerConfig: d.first.SchedulerConfig,
		KubeletConfig:   d.sharedKubeletConfig(),
		Claimed:         state.NewHost(d.first.Claimed.Now, d.first.Claimed.System),
	}
	if k.KubeletConfig == nil {
		k.KubeletConfig = d.first.KubeletConfig
	}
	return k
}

// sharedKubeletConfig is nil if the cluster has none that can be read.
func (d *description) sharedKubeletConfig() json.RawMessage {
	if config, err := yaml.YAMLToJSON([]byte(d.api.KubeletConfig)); err == nil && config[0] == '{' {
		return config
	}
	return nil
}

func (d *description) readHost(n *clusterfile.Node, fact state.Fact[state.Host]) {
	var k *state.Kubeadm
	switch h := fact.Get(); {
	case h == nil:
		k = d.fromAPI(n)
		d.drop(n.Name, fmt.Sprintf("it is described from the API alone, without its kubelet's own flags and edits, "+
			"since it cannot be reached: %v", fact.Cause()))
	case h.Identity != nil:
		d.obstacle(n.Name, "it belongs to Slipway's cluster "+h.Identity.Cluster+
			"; finish that adoption, or name one of its control-plane hosts")
		return
	case h.Kubeadm == nil || h.Kubeadm.Node != n.Name:
		d.obstacle(n.Name, "the host at "+n.IP().String()+" is not that node of kubeadm's")
		return
	default:
		k = h.Kubeadm
		d.noteKept(n.Name, k)
	}
	r := Read(d.Cluster, *n, k)
	d.addFindings(n.Name, r)
	n.Components = r.Components
	d.Cluster.API.ExtraNames = slices.Compact(slices.Sorted(slices.Values(append(d.Cluster.API.ExtraNames, r.ExtraNames...))))
	api, _ := kubeadm.ParsePod(component.APIServer, k.Pods[component.APIServer])
	if api.Image != "" && "v"+api.Version() != d.Cluster.Kubernetes.String() {
		d.obstacle(n.Name, fmt.Sprintf("it runs v%s and %s runs %s; finish that upgrade with kubeadm",
			api.Version(), d.first.Node, d.Cluster.Kubernetes))
	}
	parts := r.Components
	for _, m := range slices.Concat(parts.Etcd.Mounts, parts.APIServer.Mounts, parts.ControllerManager.Mounts, parts.Scheduler.Mounts) {
		note(&d.kept, n.Name,
			"what is at "+m.HostPath+" stays on the host and is not in the file, so a new control-plane host needs a copy")
	}
}

func (d *description) noteKept(node string, k *state.Kubeadm) {
	if runtime := k.Claimed.System.Runtime; runtime.Foreign() && runtime.TakesImages() {
		note(&d.kept, node, "containerd at "+runtime.Socket()+" stays, and is yours to configure and upgrade")
	} else if runtime.Foreign() {
		note(&d.kept, node,
			runtime.Name+" at "+runtime.Socket()+" stays, is yours to configure and upgrade, and must pull its images itself")
	}
	for _, path := range k.Networks {
		note(&d.kept, node, "the pod network of "+path+" stays, and is yours to upgrade")
	}
	for _, path := range k.OtherPods {
		note(&d.kept, node, path+" stays, and is not in the file")
	}
	api, _ := kubeadm.ParsePod(component.APIServer, k.Pods[component.APIServer]) // a worker has none
	if path := api.OnHost("encryption-provider-config"); path != "" && path != layout.EncryptionConfig {
		note(&d.kept, node, "the keys in "+path+" move to "+layout.EncryptionConfig+"; delete the old file after the adoption")
	}
	if _, has := k.Claimed.Files[layout.Config+"/containerd.env"]; has {
		d.drop(node, "containerd trusts the CAs in "+layout.ExtraCAs+"; name them as trust.caBundle")
	}
}

func (d *description) readSecurity() {
	s := &d.Cluster.Security
	if !d.first.Encrypts {
		s.EncryptSecrets = new(false)
	}
	n := d.Cluster.Nodes[slices.IndexFunc(d.Cluster.Nodes, func(n clusterfile.Node) bool { return n.Name == d.first.Node })]
	if slices.Contains(Read(d.Cluster, n, d.first).Unmentioned, "security.auditPolicy") {
		s.AuditPolicy = &security.AuditPolicy{}
		if err := yaml.UnmarshalStrict(d.first.AuditPolicy, s.AuditPolicy); err != nil {
			d.obstacle(n.Name, fmt.Sprintf("%s cannot be carried over, and Slipway's own has that path: %v", layout.AuditPolicy, err))
		}
	}
}

// compareConfigs lists the settings in kubeadm's ConfigMaps that the running components do not have.
func (d *description) compareConfigs() {
	for _, name := range slices.Sorted(maps.Keys(d.first.Pods)) {
		for _, flag := range d.config.unused(name, d.pod(name).Flags) {
			d.drop("", fmt.Sprintf("kubeadm-config gives %s another --%s than it runs with on %s", name, flag, d.first.Node))
		}
	}
	served := d.first.Claimed.Credentials[layout.PKI+"/apiserver.crt"]
	for _, name := range d.config.APIServer.CertSANs {
		addr, _ := netip.ParseAddr(name) // the zero value matches nothing
		certified := slices.Contains(served.DNSNames, name) || slices.Contains(served.IPs, addr)
		if !certified && !slices.Contains(d.Cluster.API.ExtraNames, name) {
			d.Cluster.API.ExtraNames = append(d.Cluster.API.ExtraNames, name)
		}
	}
	for _, l := range leavesNotIn(d.sharedKubeletConfig(), d.first.KubeletConfig, yamltree.ToJSON(kubeletv1beta1.KubeletConfiguration{})) {
		if !l.isZero() && l.path() != "containerRuntimeEndpoint" && l.path() != "resolvConf" {
			d.drop("", fmt.Sprintf("the ConfigMap of the kubelets has another %s than %s runs with", l.path(), d.first.Node))
		}
	}
}

func isUpstream(image string) bool { return strings.HasPrefix(image, release.ImageRepository+"/") }
