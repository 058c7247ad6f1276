package adopt

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/migrate/kubeadm"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/draft"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Reading is the result of comparing one of kubeadm's hosts with a cluster file.
type Reading struct {
	// Components are the settings in which it differs from Slipway's defaults.
	Components clusterfile.Components
	// ExtraNames are those in its API server's certificate that the file lacks.
	ExtraNames []string
	// Unmentioned are the flags, fields, variables, mounts and names that the file would silently drop.
	Unmentioned []string
	// NotCarried is what no file can express, and Obstacles what rules out an adoption.
	NotCarried, Obstacles []string
}

type reader struct {
	Reading
	cluster *clusterfile.Cluster
	node    clusterfile.Node
	found   *state.Kubeadm
	// bare is the host with no settings of its own, and defaults its components.
	bare     component.Host
	defaults map[string]component.Component
}

// Read compares a host with its node in a file.
func Read(c *clusterfile.Cluster, n clusterfile.Node, k *state.Kubeadm) Reading {
	r := &reader{cluster: c, node: n, found: k, defaults: map[string]component.Component{}}
	r.Obstacles = slices.Clone(k.Obstacles)
	if k.ControlPlane() != (n.Role == clusterfile.ControlPlane) {
		r.obstacle("the file gives it the role %s, which it does not have", n.Role)
		return r.Reading
	}
	etcd, _ := kubeadm.ParsePod(component.Etcd, k.Pods[component.Etcd]) // readPod reports any error
	r.bare = component.Host{
		Cluster: c, Node: clusterfile.Node{Name: n.Name, Address: n.Address, Role: n.Role}, System: k.Claimed.System,
		Artifacts: release.Set{
			{Name: release.Etcd, Version: etcd.Version(), Arch: k.Claimed.System.Arch},
			{Name: release.APIServer, Version: c.Kubernetes.String(), Arch: k.Claimed.System.Arch},
		},
	}
	for _, rendered := range component.ForHost(r.bare) {
		r.defaults[rendered.Name] = rendered
	}
	r.readKubelet()
	if k.ControlPlane() {
		r.readControlPlane()
	}
	return r.Reading
}

func (r *reader) obstacle(format string, args ...any) {
	r.Obstacles = append(r.Obstacles, fmt.Sprintf(format, args...))
}

func (r *reader) drop(format string, args ...any) {
	r.NotCarried = append(r.NotCarried, fmt.Sprintf(format, args...))
}

// harmless matches the settings, as COMPONENT NAME, that Slipway may change without harm to a running
// cluster. Any other setting that Slipway manages must already have the value that it needs.
var harmless = regexp.MustCompile(`^(` +
	`etcd --(listen-client-urls|listen-peer-urls|advertise-client-urls)|kube-apiserver --etcd-servers|` +
	`etcd ETCD_INITIAL_CLUSTER(_STATE|_TOKEN)?|` +
	`kube-(controller-manager|scheduler) --(tls-.*|cluster-signing-duration|leader-elect)|` +
	`kubelet (--(tls-.*|cert-dir|rotate-.*|healthz-bind-address)|` +
	`tls.*File|serverTLSBootstrap|rotateCertificates|healthzBindAddress|registerWithTaints)|` +
	`kube-proxy .*)$`)

// accepts reports whether a cluster file can have a setting. If not, it records why.
func (r *reader) accepts(name, setting string, edit clusterfile.Components) bool {
	switch objection := objectionTo(r.cluster, edit); {
	case objection.Message == "":
		return true
	case objection.Kind == yamltree.Reserved && !harmless.MatchString(name+" "+setting):
		r.obstacle("%s has another %s than Slipway would give it: %s", name, setting, objection.Message)
	default:
		r.drop("%s %s: %s", name, setting, objection.Message)
	}
	return false
}

// objectionTo tries settings on a cluster of one node, and returns the parser's problem with them, if any.
func objectionTo(c *clusterfile.Cluster, edit clusterfile.Components) yamltree.Problem {
	trial := clusterfile.Cluster{
		Name:       c.Name,
		Kubernetes: c.Kubernetes,
		Network:    c.Network,
		DNS:        networking.DNS{PodNameserver: c.DNS.PodNameserver},
	}
	trial.Components.KubeProxy = edit.KubeProxy
	trial.Nodes = []clusterfile.Node{{
		Role:     clusterfile.ControlPlane,
		Address:  c.Nodes[0].Address,
		Settings: clusterfile.Settings{Components: edit},
	}}
	trial.Nodes[0].Components.KubeProxy = clusterfile.KubeProxy{}
	return draft.Objection(&trial, func(path string) bool { return strings.Contains(path, "components") })
}

// part is one component, with the place of its settings in a cluster file.
type part struct {
	name string
	// set puts settings there.
	set func(*clusterfile.Components, clusterfile.StaticPod, json.RawMessage)
	// listed is what the file has there.
	listed clusterfile.StaticPod
	config json.RawMessage
}

// asComponents returns Components that hold only these settings of this component.
func (p part) asComponents(pod clusterfile.StaticPod, config json.RawMessage) (c clusterfile.Components) {
	p.set(&c, pod, config)
	return c
}

// anyValue stands for a flag whose job Slipway does in its own way.
const anyValue = "\x00"

// readFlags returns the live flags that differ from Slipway's defaults. It skips those that have their
// value in implied, which Slipway achieves without the flag.
func (r *reader) readFlags(p part, live kubeadm.Flags, implied map[string]string) clusterfile.Args {
	args := clusterfile.Args{}
	for _, name := range slices.Sorted(maps.Keys(live)) {
		value, known := implied[name]
		isImplied := known && (value == anyValue || value == live.Last(name))
		isDefault := slices.Equal(live[name], r.defaults[p.name].Args[name])
		if isImplied || isDefault {
			continue
		}
		if r.accepts(p.name, "--"+name, p.asComponents(clusterfile.StaticPod{Args: clusterfile.Args{name: live[name]}}, nil)) {
			args[name] = live[name]
			if _, mentioned := p.listed.Args[name]; !mentioned {
				r.Unmentioned = append(r.Unmentioned, p.name+" --"+name)
			}
		}
	}
	return args
}

var secretLooking = regexp.MustCompile(`(?i)^[^=]*(secret|token|passw|credential|key)[^=]*=|://[^/\s]*@`)

// readEnv returns a component's variables, without any value that looks secret. For the kubelet such a
// value becomes a reference. A static pod cannot have one, so there it is left out.
func (r *reader) readEnv(p part, live map[string]string) map[string]clusterfile.Value {
	env := map[string]clusterfile.Value{}
	for _, name := range slices.Sorted(maps.Keys(live)) {
		value := clusterfile.Value{Text: live[name]}
		_, listed := p.listed.Env[name]
		switch {
		case !secretLooking.MatchString(name + "=" + live[name]):
		case p.name != component.Kubelet && (listed || path.IsAbs(live[name])):
			// The path of a file is how a static pod is safely given a secret.
		case p.name != component.Kubelet:
			r.drop("the value of %s's %s looks secret, and is left out: %s", p.name, name, clusterfile.AdvicePodSecret)
			continue
		default:
			// The name gets a prefix, or it could pick up the workstation's own variable, such as a proxy.
			value = clusterfile.Value{Secret: &clusterfile.Secret{Env: strings.ToUpper(strings.ReplaceAll(p.name, "-", "_")) + "_" + name}}
			if !listed {
				r.drop("the value of %s's %s looks secret, so the file reads it from $%s", p.name, name, value.Secret.Env)
			}
		}
		if r.accepts(p.name, name, p.asComponents(clusterfile.StaticPod{Env: map[string]clusterfile.Value{name: value}}, nil)) {
			env[name] = value
			setByCABundle := name == "SSL_CERT_FILE" && live[name] == layout.ExtraCAs && r.cluster.Trust.CABundle != ""
			if !listed && !setByCABundle {
				r.Unmentioned = append(r.Unmentioned, p.name+" $"+name)
			}
		}
	}
	return env
}

// readConfig returns the fields of a configuration that none of the implied ones has.
func (r *reader) readConfig(p part, live json.RawMessage, implied ...json.RawMessage) (config json.RawMessage) {
	for _, l := range leavesNotIn(live, implied...) {
		edit := p.asComponents(clusterfile.StaticPod{}, l.document())
		if l.isZero() && objectionTo(r.cluster, edit).Kind == yamltree.UnknownKey {
			continue // another release's type wrote it out, unset
		}
		if r.accepts(p.name, l.path(), edit) {
			config = withLeaf(config, l)
			if !slices.ContainsFunc(leaves(p.config), func(other leaf) bool { return other.path() == l.path() }) {
				r.Unmentioned = append(r.Unmentioned, p.name+" "+l.path())
			}
		}
	}
	return config
}

// defaultFile returns, as JSON, a file that Slipway would write for a component.
func (r *reader) defaultFile(name, path string) json.RawMessage {
	for _, f := range r.defaults[name].Files {
		if text, err := yaml.YAMLToJSON(f.Content); f.Path == path && err == nil {
			return text
		}
	}
	return nil
}

func (r *reader) readKubelet() {
	listed := r.node.Components.Kubelet
	p := part{component.Kubelet, func(c *clusterfile.Components, pod clusterfile.StaticPod, config json.RawMessage) {
		c.Kubelet = clusterfile.Kubelet{Args: pod.Args, Env: pod.Env, Config: config}
	}, clusterfile.StaticPod{Args: listed.Args, Env: listed.Env}, listed.Config}
	args := r.readFlags(p, r.found.KubeletFlags, map[string]string{
		"config": anyValue, "kubeconfig": anyValue, "bootstrap-kubeconfig": anyValue, "hostname-override": anyValue,
		"container-runtime-endpoint": anyValue, "register-with-taints": anyValue, "pod-infra-container-image": anyValue,
		"cgroup-driver": "systemd", "cluster-dns": r.cluster.Nameservers()[0].String(), "cluster-domain": r.cluster.Network.DNSDomain,
		"pod-manifest-path": layout.Manifests, "root-dir": layout.KubeletData,
		"cert-dir": layout.KubeletPKI, "client-ca-file": layout.CACert,
		"healthz-port": strconv.Itoa(layout.KubeletHealthPort), "register-node": "true", "rotate-certificates": "true",
		"node-ip": r.node.IP().String(), // it may stand twice, in kubeadm's file and the operator's; the last counts
	})
	for _, path := range slices.Sorted(maps.Keys(r.found.UnitEdits)) {
		r.drop("%s sets %s, and Slipway's unit takes its place; move that to a drop-in of its own",
			path, strings.Join(r.found.UnitEdits[path], ", "))
	}
	// Where the configuration is silent the kubelet's default holds, which is not always Slipway's.
	upstream := json.RawMessage(`{"volumePluginDir": "/usr/libexec/kubernetes/kubelet-plugins/volume/exec/", "cgroupDriver": "cgroupfs"}`)
	for _, l := range leavesNotIn(r.found.KubeletConfig) {
		upstream = withLeaf(upstream, l)
	}
	if flag := kubeadm.Flags(r.found.KubeletFlags).Last("cgroup-driver"); flag != "" {
		upstream = withLeaf(upstream, leaf{[]string{"cgroupDriver"}, yamltree.ToJSON("systemd")}) // the flag wins, and has been judged
	}
	own := r.defaultFile(component.Kubelet, layout.KubeletConfig)
	for _, l := range leaves(own) {
		if l.path() == "containerRuntimeEndpoint" {
			upstream = withLeaf(upstream, l) // the host keeps whichever it has
		}
	}
	config := r.readConfig(p, upstream, own, yamltree.ToJSON(kubeletv1beta1.KubeletConfiguration{}))
	p.set(&r.Components, clusterfile.StaticPod{Args: args, Env: r.readEnv(p, r.found.KubeletEnv)}, config)
}
