package convert

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
)

// isCKE recognises CKE's file by its keys, since it has no kind.
func isCKE(documents []*input.Value) bool {
	file := documents[0]
	return file.Get("nodes") != nil && (file.Get("service_subnet") != nil ||
		slices.ContainsFunc(file.Get("nodes").Items(), func(node *input.Value) bool { return node.Get("control_plane") != nil }))
}

var ckeReasons = map[string]string{
	"reboot":                             "see reboot",
	"repair":                             "see repair",
	"dns_service":                        "give the servers' addresses as dns.upstreams",
	"options.etcd.volume_name":           "etcd keeps its data in a folder; see paths.etcd",
	"options.kube-api.audit_log_enabled": reasonAudit,
	"options.kube-api.audit_log_policy":  reasonAudit,
	"options.kube-api.audit_log_path":    "set audit-log-path in components.apiServer.args",
	"options.kube-proxy.extra_binds":     "kube-proxy takes no mounts",
	"options.kubelet.extra_binds":        "the kubelet runs on the host, and needs no mounts",
	"options.kubelet.boot_taints":        "Slipway would keep these taints on the nodes for good",
	"options.kubelet.cni_conf_file":      reasonCNI,
	"options.kubelet.cri_endpoint":       "Slipway installs its own containerd, unless you set runtime.endpoint",
}

// ckeComponents are the keys of options.
var ckeComponents = []struct {
	key string
	component
	hasConfig bool
}{
	{"etcd", etcd, false},
	{"kube-api", apiServer, false},
	{"kube-controller-manager", controllerManager, false},
	{"kube-scheduler", scheduler, true},
	{"kubelet", kubelet, true},
	{"kube-proxy", kubeProxy, true},
}

func readCKE(c *conversion, documents []*input.Value) error {
	file := documents[0]
	file.ExplainKeys(ckeReasons)
	file.DismissKeys(reasonBalancer, "options.rivers", "options.etcd-rivers")
	c.name(file.Get("name"), "")
	c.version(nil, "")
	c.ckeNetwork(file)

	c.addNodes(file.Get("nodes"), c.ckeNode)
	if err := c.checkNodes("mark one with control_plane: true"); err != nil {
		return err
	}
	if api := file.Get("options", "kube-api"); api.Get("audit_log_enabled").Says(true) {
		input.Consume(api.Get("audit_log_enabled"))
		c.auditPolicy(api.Get("audit_log_policy"))
	}
	tainted := file.Get("taint_control_plane").ReadSwitch()
	for _, n := range c.nodes {
		c.setSchedulable(n, !tainted)
	}

	for _, k := range ckeComponents {
		p, options := c.part(k.component, c.everywhere()), file.Get("options", k.key)
		p.flagUses(slices.DeleteFunc(ckeArguments(options), func(use flagUse) bool { return use.from[0].Carried }))
		p.env(options.Get("extra_env"))
		if k.hasConfig {
			p.configFrom(options.Get("config"))
		}
		if k.isPod() {
			p.ckeBinds(options.Get("extra_binds"))
		}
	}
	return nil
}

func ckeArguments(options *input.Value) []flagUse {
	return readFlags(options.Get("extra_args").List(), func(word string) []string { return []string{word} })
}

// ckeNetwork looks for the pod range wherever a file may happen to have it: CKE
// leaves it to the CNI plugin.
func (c *conversion) ckeNetwork(file *input.Value) {
	pods, fallback := input.First(file.Get("pod_subnet"), file.Get("options", "kube-proxy", "config", "clusterCIDR")), ""
	open := pods == nil && !c.in.PodRange.IsValid()
	for _, use := range ckeArguments(file.Get("options", "kube-controller-manager")) {
		prefix, err := netip.ParsePrefix(use.text)
		if use.name == "cluster-cidr" && open && err == nil && prefix.Addr().Is4() {
			fallback = use.text
			input.Consume(use.from...)
		}
	}
	if open && fallback == "" {
		c.notef("A CKE file has no pod range, so it is Slipway's default, %s. --pod-cidr gives another.", networking.DefaultPodRange)
	}
	c.ranges(rangeFields{{pods, cmp.Or(fallback, networking.DefaultPodRange)}}, rangeFields{{Value: file.Get("service_subnet")}})
	c.dnsDomain(file.Get("options", "kubelet", "config", "clusterDomain"))
	c.dnsUpstreams(file.Get("dns_servers"))
	c.nodeCache(nil)
	proxy := file.Get("options", "kube-proxy")
	if proxy.Get("disable").ReadSwitch() {
		c.proxyMode(networking.None, proxy.Get("disable"))
	}
	c.proxyMode(proxy.Get("config", "mode").Text(), proxy.Get("config", "mode"))
	c.noteNetwork("the CNI plugin that you gave CKE", "the mode that CKE chose")
}

func (c *conversion) ckeNode(node *input.Value) {
	role := clusterfile.Worker
	controlPlane := node.Get("control_plane")
	if controlPlane.ReadSwitch() {
		role = clusterfile.ControlPlane
	} else if _, ok := controlPlane.Boolean(); !ok && controlPlane.Given() {
		c.fail(controlPlane, "must be true or false")
	}
	address := node.Get("address")
	n := c.addNode(role, node, address, address.Text(), "address")
	// CKE names a Node after its address, where Slipway would take the host's name.
	node.Get("hostname").ConsumeEmpty()
	name := input.First(node.Get("hostname"), address)
	c.nodeName(n, name, name.Text())
	c.login(n, login{user: node.Get("user")})
	c.nodeMetadata(n, node.Get("labels"), node.Get("annotations"))
	c.taints(n, node.Get("taints"))
}

// bindMount returns the mount for an item of a list of Docker's binds, which have no names.
func bindMount(index int, source, target string) clusterfile.Mount {
	return clusterfile.Mount{Name: fmt.Sprint("bind-", index+1), HostPath: source, MountPath: target}
}

// dockerPropagation has Kubernetes' name for each of Docker's.
var dockerPropagation = map[string]string{
	"shared": "Bidirectional", "rshared": "Bidirectional",
	"slave": "HostToContainer", "rslave": "HostToContainer",
	"private": "", "rprivate": "", "": "",
}

func (p part) ckeBinds(binds *input.Value) {
	for i, bind := range binds.List() {
		from := []*input.Value{bind.Get("source"), bind.Get("destination")}
		m := bindMount(i, from[0].Text(), from[1].Text())
		var ok bool
		if m.ReadOnly, ok = bind.Get("read_only").Boolean(); ok {
			from = append(from, bind.Get("read_only"))
		}
		if m.Propagation, ok = dockerPropagation[bind.Get("propagation").Text()]; ok {
			from = append(from, bind.Get("propagation"))
		}
		if label := bind.Get("selinux_label"); label.Text() == "z" {
			m.SELinuxLabel, from = "shared", append(from, label)
		} else {
			label.Explain("only z has a counterpart; give selinuxLabel a full context")
		}
		p.mount(m, from...)
	}
}
