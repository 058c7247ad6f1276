package adopt

import (
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/draft"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
	"github.com/slipway-k8s/slipway/test/golden"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// site is a cluster of cp1, cp2 and w1 as it is observed.
type site struct {
	api   API
	hosts map[string]*state.Kubeadm
	down  string
}

// newSite has Slipway's defaults, which are no setting to write down.
func newSite() *site {
	c := must(clusterfile.Parse([]byte(`{apiVersion: slipway/v1, kind: Cluster, name: prod, kubernetes: v1.33.4, network: {cni: none}, nodes: [
		{name: cp1, address: 192.0.2.11, role: control-plane}, {name: cp2, address: 192.0.2.12, role: control-plane}, {name: w1, address: 192.0.2.21, role: worker}]}`)))
	var artifacts release.Set
	for _, name := range release.Images() {
		artifacts = append(artifacts, release.Artifact{Name: name, Version: map[bool]string{true: "3.5.21", false: "1.33.4"}[name == release.Etcd], Arch: "amd64"})
	}
	s := &site{hosts: map[string]*state.Kubeadm{}}
	system := state.System{Arch: "amd64", CgroupV2: true, ResolvConf: "/etc/resolv.conf", Legacy: state.Legacy{Runtime: state.Runtime{Endpoint: layout.CRIEndpoint, Name: "containerd"}}}
	for _, n := range c.Nodes {
		s.addHost(component.Host{Cluster: c, Node: n, System: system, Artifacts: artifacts})
	}
	for _, addon := range component.ForAPI(component.API{Cluster: c, Release: release.Release{Kubernetes: c.Kubernetes, Artifacts: artifacts}, APIServers: []netip.Addr{c.Nodes[0].IP()}}) {
		for _, object := range addon.Objects {
			s.addObject(object)
		}
	}
	return s
}

func (s *site) addHost(h component.Host) {
	k := &state.Kubeadm{Node: h.Node.Name, Claimed: state.NewHost(time.Time{}, h.System), Pods: map[string]json.RawMessage{}, Encrypts: true}
	node := corev1.Node{Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
		{Type: corev1.NodeExternalIP, Address: "198.51.100.1"}, {Type: corev1.NodeInternalIP, Address: h.Node.IP().String()},
	}}}
	marks := component.NodeMetadata(h.Cluster, h.Node, h.System)
	node.Name, node.Labels = h.Node.Name, marks.Labels
	for _, t := range marks.Taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: t.Key, Effect: corev1.TaintEffect(t.Effect)})
	}
	for _, c := range component.ForHost(h) {
		for _, cert := range c.Certificates {
			k.Claimed.Credentials[cert.Path] = state.Credential{Certificate: cert}
		}
		for _, f := range c.Files {
			switch f.Path {
			case layout.KubeletConfig:
				k.KubeletConfig, k.KubeletFlags = must(yaml.YAMLToJSON(f.Content)), c.Args
			case layout.Manifest(c.Name):
				var mirror corev1.Pod
				must(0, yaml.Unmarshal(f.Content, &mirror))
				mirror.Name += "-" + h.Node.Name
				k.Pods[c.Name], s.api.MirrorPods = must(yaml.YAMLToJSON(f.Content)), append(s.api.MirrorPods, mirror)
			}
		}
	}
	s.hosts[h.Node.Name], s.api.Nodes = k, append(s.api.Nodes, node)
}

func (s *site) addObject(object apiobject.Object) {
	var configMap corev1.ConfigMap
	_ = json.Unmarshal(object.JSON, &configMap) // not all are one
	switch object.Ref.String() {
	case "ConfigMap/kubeadm-config":
		s.api.ClusterConfiguration = configMap.Data[component.KubeadmConfigKey]
	case "ConfigMap/kubelet-config":
		s.api.KubeletConfig = configMap.Data[component.KubeletConfigKey]
	case "ConfigMap/kube-proxy":
		s.api.KubeProxyConfig = configMap.Data["config.conf"]
	case "ConfigMap/coredns":
		s.api.CoreDNSConfig, s.api.DNSAddress = configMap.Data, "10.96.0.10"
	case "DaemonSet/kube-proxy":
		s.api.KubeProxy = &appsv1.DaemonSet{}
		must(0, json.Unmarshal(object.JSON, s.api.KubeProxy))
	case "Deployment/coredns":
		s.api.CoreDNS = &appsv1.Deployment{}
		must(0, json.Unmarshal(object.JSON, s.api.CoreDNS))
	}
}

// edit changes a manifest on each of the hosts. A flag replaces its namesakes, and "--name-" removes them.
func (s *site) edit(hosts, name string, change func(*corev1.Pod), flags ...string) {
	for host := range strings.FieldsSeq(hosts) {
		var pod corev1.Pod
		must(0, json.Unmarshal(s.hosts[host].Pods[name], &pod))
		c := &pod.Spec.Containers[0]
		for _, flag := range flags {
			flagName, _, set := strings.Cut(flag, "=")
			c.Command = slices.DeleteFunc(c.Command, func(word string) bool { return strings.HasPrefix(word, strings.TrimSuffix(flagName, "-")+"=") })
			if set {
				c.Command = append(c.Command, flag)
			}
		}
		if change != nil {
			change(&pod)
		}
		s.hosts[host].Pods[name] = yamltree.ToJSON(pod)
	}
}

func mounting(name, path string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}})
		pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path, ReadOnly: true})
	}
}

func (s *site) configureKubelets(hosts, text string) {
	for host := range strings.FieldsSeq(hosts) {
		for _, l := range leaves(must(yaml.YAMLToJSON([]byte(text)))) {
			s.hosts[host].KubeletConfig = withLeaf(s.hosts[host].KubeletConfig, l)
		}
	}
}

func (s *site) describe() Result {
	hosts := map[netip.Addr]state.Fact[state.Host]{}
	for _, n := range s.api.Nodes {
		if hosts[Address(n)] = state.Observed(&state.Host{Kubeadm: s.hosts[n.Name]}, nil); n.Name == s.down {
			hosts[Address(n)] = state.Observed[state.Host](nil, errors.New("no route to host"))
		}
	}
	return Describe("", s.hosts["cp1"], s.api, hosts)
}

const (
	both = "cp1 cp2"
	all  = "cp1 cp2 w1"
)

var described = map[string]func(*site){
	"defaults": func(*site) {},
	"hand-edits": func(s *site) {
		s.edit(both, component.APIServer, mounting("oidc", "/etc/oidc"), "--oidc-ca-file=/etc/oidc/ca.pem", "--enable-bootstrap-token-auth-", "--profiling-")
		s.edit(both, component.APIServer, mounting("cas", "/etc/pki"), "--authorization-config=/etc/pki/authz.yaml", "--audit-log-maxage-", "--audit-log-maxbackup=3")
		s.edit("cp1", component.APIServer, nil, "--kubelet-preferred-address-types=ExternalIP", "--kubelet-certificate-authority-")
		s.hosts["w1"].UnitEdits = map[string][]string{"/etc/systemd/system/kubelet.service": {"ExecStartPre"}}
		s.hosts["cp1"].Claimed.Credentials[layout.PKI+"/etcd/server.crt"] = state.Credential{Certificate: state.Certificate{Subject: state.Subject{DNSNames: []string{"etcd.example"}}}}
		s.edit(both, component.APIServer, mounting("enc", "/etc/enc"), "--encryption-provider-config=/etc/enc/keys.yaml")
		s.edit("cp2", component.APIServer, func(pod *corev1.Pod) {
			c := &pod.Spec.Containers[0]
			c.Env = []corev1.EnvVar{{Name: "GOGC", Value: "50"}, {Name: "HTTPS_PROXY", Value: "http://me:hunter2@proxy.example"}}
			c.Env = append(c.Env, corev1.EnvVar{Name: "CREDENTIALS_FILE", Value: "/etc/oidc/login"})
			s.hosts["w1"].KubeletEnv = map[string]string{"HTTPS_PROXY": "http://me:hunter2@proxy.example"}
			c.LivenessProbe.FailureThreshold, pod.Spec.HostAliases = 30, []corev1.HostAlias{{IP: "192.0.2.1"}}
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "shipper"})
		}, "--v=3")
		s.edit(both, component.ControllerManager, nil, "--cluster-signing-duration=100h", "--bind-address=0.0.0.0")
		s.edit(both, component.Etcd, func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = "mirror.example/etcd:3.5.21-0" }, "--quota-backend-bytes=8589934592")
		s.hosts["cp1"].SchedulerConfig = json.RawMessage(`{"percentageOfNodesToScore": 40, "clientConnection": {"kubeconfig": "/etc/kubernetes/scheduler.conf"}}`)
		s.hosts["cp1"].AuditPolicy = json.RawMessage(`{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Request"}]}`)
		s.hosts["cp1"].OtherPods = []string{"/etc/kubernetes/manifests/vip.yaml"}
		s.configureKubelets(all, `{maxPods: 200, syncFrequency: 0s, goneSinceLong: 0s, serverTLSBootstrap: true, logging: {verbosity: 0}}`)
		s.configureKubelets("w1", `{cpuManagerPolicy: static, reservedSystemCPUs: "0", inventedField: 3}`)
		s.hosts["w1"].KubeletFlags = map[string][]string{"node-labels": {"a=b"}, "pod-infra-container-image": {"pause"}, "cgroup-driver": {"systemd"}}
		s.api.Nodes[2].Labels = map[string]string{"disk": "ssd", corev1.LabelTopologyZone: "b", "csi.example/id": "1", "node-role.kubernetes.io/gpu": ""}
		s.api.Nodes[2].Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: "NoSchedule"}, {Key: corev1.TaintNodeNotReady, Effect: "NoExecute"}}
		s.api.Nodes[1].Spec.Taints = nil
		s.api.CoreDNSConfig["Corefile"] += "corp.example:53 {\n    forward . 192.0.2.53\n}\n"
		s.api.CoreDNS.Spec.Replicas = new(int32(3))
	},
	"v1beta3-and-another-network": func(s *site) {
		s.api.ClusterConfiguration = `{apiVersion: kubeadm.k8s.io/v1beta3, clusterName: prod, controlPlaneEndpoint: 192.0.2.11,
			apiServer: {timeoutForControlPlane: 4m0s, certSANs: [k8s.example], extraArgs: {authorization-mode: "Node,RBAC", never-rolled-out: "1"}}}`
		s.api.KubeProxyConfig = `{mode: "", bindAddress: 0.0.0.0, clusterCIDR: "", conntrack: {maxPerCore: 0, min: null}, iptables: {syncPeriod: 0s}}`
		s.edit(both, component.ControllerManager, nil, "--cluster-cidr-", "--allocate-node-cidrs-", "--service-cluster-ip-range-")
		s.configureKubelets(all, `{clusterDNS: [169.254.25.10]}`)
		s.api.CoreDNS.Spec.Template.Spec.NodeSelector["pool"] = "infra"
		s.hosts["cp1"].Encrypts = false
		s.hosts["w1"].Claimed.System.Runtime = state.Runtime{Endpoint: "unix:///run/crio/crio.sock", Name: "cri-o"}
	},
	"unreachable-and-no-kube-proxy": func(s *site) {
		s.down, s.api.KubeProxy.Spec.Template.Spec.NodeSelector = "cp2", map[string]string{"no-node-has": "this"}
		i := slices.IndexFunc(s.api.MirrorPods, func(p corev1.Pod) bool { return p.Name == "kube-apiserver-cp2" })
		s.api.MirrorPods[i].Spec.Containers[0].Args, s.api.MirrorPods[i].Spec.NodeName = []string{"--v=4"}, "cp2"
		s.api.KubeletConfig += "maxPods: 23\n"
	},
}

func TestDescribe(t *testing.T) {
	for name, change := range described {
		t.Run(name, func(t *testing.T) {
			s := newSite()
			change(s)
			r := s.describe()
			if len(r.Obstacles) > 0 {
				t.Fatal(r.Obstacles)
			}
			text := string(must(draft.Format(r.Cluster)))
			file, err := clusterfile.Parse([]byte(text))
			if err != nil {
				t.Fatalf("%v in\n%s", err, text)
			}
			for _, n := range file.Nodes {
				if read := Read(file, n, s.hosts[n.Name]); n.Name != s.down && len(read.Unmentioned)+len(read.Obstacles) > 0 {
					t.Errorf("the file does not fit %s: %q %q", n.Name, read.Unmentioned, read.Obstacles)
				}
			}
			for _, f := range r.NotCarried {
				text += "not carried: " + f.String() + "\n"
			}
			if text += "note: " + strings.Join(r.Notes, "\nnote: ") + "\n"; strings.Contains(text, "hunter2") {
				t.Error("a password was copied")
			}
			golden.Check(t, "testdata/"+name+".txt", text)
		})
	}
}

func TestWhatCannotBeManagedIsRefused(t *testing.T) {
	for want, change := range map[string]func(*site){
		"its etcd is external": func(s *site) {
			s.api.ClusterConfiguration = "{apiVersion: kubeadm.k8s.io/v1beta4, etcd: {external: {}}}"
		},
		"cp2: its etcd is external":   func(s *site) { s.edit("cp2", component.APIServer, nil, "--etcd-servers=https://192.0.2.99:2379") },
		"cp2: ca.key is missing":      func(s *site) { s.hosts["cp2"].Obstacles = []string{"ca.key is missing"} },
		"no ConfigMap kubeadm-config": func(s *site) { s.api.ClusterConfiguration = "" },
		"reads v1beta3 and v1beta4":   func(s *site) { s.api.ClusterConfiguration = "apiVersion: kubeadm.k8s.io/v1beta2" },
		"only one IPv4 range": func(s *site) {
			s.edit(both, component.APIServer, nil, "--service-cluster-ip-range=10.96.0.0/12,fd00::/108")
		},
		"another --secure-port":                func(s *site) { s.edit(both, component.APIServer, nil, "--secure-port=8443") },
		"another --data-dir":                   func(s *site) { s.edit(both, component.Etcd, nil, "--data-dir=/data") },
		"another --anonymous-auth":             func(s *site) { s.edit(both, component.APIServer, nil, "--anonymous-auth=false") },
		"w1: kubelet has another cgroupDriver": func(s *site) { s.configureKubelets("w1", "{cgroupDriver: cgroupfs}") },
		"another --root-dir":                   func(s *site) { s.hosts["w1"].KubeletFlags["root-dir"] = []string{"/data"} },
		"w1: its Node has no internal":         func(s *site) { s.api.Nodes[2].Status.Addresses = nil },
		"is not that node":                     func(s *site) { s.hosts["w1"].Node = "w9" },
		"also has oidc:admins":                 func(s *site) { s.api.Admins = []rbacv1.Subject{{Name: component.AdminGroup}, {Name: "oidc:admins"}} },
		"on every node or on none": func(s *site) {
			s.api.KubeProxy.Spec.Template.Spec.NodeSelector["pool"], s.api.KubeProxy.Status.DesiredNumberScheduled = "a", 1
		},
		"another ETCD_WAL_DIR": func(s *site) { s.edit("cp1", component.Etcd, withVariable("ETCD_WAL_DIR", "/wal")) },
		"has /var/lib/etcd from /data": func(s *site) {
			s.edit("cp1", component.Etcd, func(pod *corev1.Pod) { pod.Spec.Volumes[0].HostPath.Path = "/data" })
		},
		"finish that upgrade": func(s *site) {
			s.edit("cp2", component.APIServer, func(pod *corev1.Pod) {
				pod.Spec.Containers[0].Image = release.ImageRepository + "/kube-apiserver:v1.34.1"
			})
		},
	} {
		s := newSite()
		change(s)
		if found := s.describe().Obstacles; !slices.ContainsFunc(found, func(f Finding) bool { return strings.Contains(f.String(), want) }) {
			t.Errorf("got %q, want %q", found, want)
		}
	}
}

func withVariable(name, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: name, Value: value}} }
}

func TestAVariableThatOnlyFoundsEtcdIsNoObstacle(t *testing.T) {
	s := newSite()
	s.edit("cp1", component.Etcd, withVariable("ETCD_INITIAL_CLUSTER_TOKEN", "first"))
	if found := s.describe().Obstacles; len(found) > 0 {
		t.Errorf("got %q, want no obstacle", found)
	}
}

func TestOfRepeatedNodeIPsTheLastCounts(t *testing.T) {
	s := newSite()
	own := s.hosts["w1"].KubeletFlags["node-ip"][0]
	s.hosts["w1"].KubeletFlags["node-ip"] = []string{own, own}
	if found := s.describe().Obstacles; len(found) > 0 {
		t.Errorf("the node's address twice: got %q, want no obstacle", found)
	}
	s.hosts["w1"].KubeletFlags["node-ip"] = []string{own, "192.0.2.99"}
	if found := s.describe().Obstacles; len(found) != 1 || !strings.Contains(found[0].String(), "another --node-ip") {
		t.Errorf("another address last: got %q, want that refused", found)
	}
}
