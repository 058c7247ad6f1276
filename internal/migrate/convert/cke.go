package convert

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
)

// isCKE recognises CKE's file by its keys, since it has no kind.
func isCKE(documents []*value) bool {
	file := documents[0]
	return file.get("nodes") != nil && (file.get("service_subnet") != nil ||
		slices.ContainsFunc(file.get("nodes").items(), func(node *value) bool { return node.get("control_plane") != nil }))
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

func readCKE(c *conversion, documents []*value) error {
	file := documents[0]
	file.explainKeys(ckeReasons)
	file.dismissKeys(reasonBalancer, "options.rivers", "options.etcd-rivers")
	c.name(file.get("name"), "")
	c.version(nil, "")
	c.ckeNetwork(file)

	c.addNodes(file.get("nodes"), c.ckeNode)
	if err := c.checkNodes("mark one with control_plane: true"); err != nil {
		return err
	}
	if api := file.get("options", "kube-api"); api.get("audit_log_enabled").says(true) {
		consume(api.get("audit_log_enabled"))
		c.auditPolicy(api.get("audit_log_policy"))
	}
	tainted := file.get("taint_control_plane").readSwitch()
	for _, n := range c.nodes {
		c.setSchedulable(n, !tainted)
	}

	for _, k := range ckeComponents {
		p, options := c.part(k.component, c.everywhere()), file.get("options", k.key)
		p.flagUses(slices.DeleteFunc(ckeArguments(options), func(use flagUse) bool { return use.from[0].carried }))
		p.env(options.get("extra_env"))
		if k.hasConfig {
			p.configFrom(options.get("config"))
		}
		if k.isPod() {
			p.ckeBinds(options.get("extra_binds"))
		}
	}
	return nil
}

func ckeArguments(options *value) []flagUse {
	return commandLine(options.get("extra_args"), func(word string) []string { return []string{word} })
}

// ckeNetwork looks for the pod range wherever a file may happen to have it: CKE
// leaves it to the CNI plugin.
func (c *conversion) ckeNetwork(file *value) {
	pods, fallback := first(file.get("pod_subnet"), file.get("options", "kube-proxy", "config", "clusterCIDR")), ""
	open := pods == nil && !c.in.PodRange.IsValid()
	for _, use := range ckeArguments(file.get("options", "kube-controller-manager")) {
		prefix, err := netip.ParsePrefix(use.text)
		if use.name == "cluster-cidr" && open && err == nil && prefix.Addr().Is4() {
			fallback = use.text
			consume(use.from...)
		}
	}
	if open && fallback == "" {
		c.notef("A CKE file has no pod range, so it is Slipway's default, %s. --pod-cidr gives another.", networking.DefaultPodRange)
	}
	c.ranges(rangeFields{{pods, cmp.Or(fallback, networking.DefaultPodRange)}}, rangeFields{{value: file.get("service_subnet")}})
	c.dnsDomain(file.get("options", "kubelet", "config", "clusterDomain"))
	c.dnsUpstreams(file.get("dns_servers"))
	c.nodeCache(nil)
	proxy := file.get("options", "kube-proxy")
	if proxy.get("disable").readSwitch() {
		c.proxyMode(networking.None, proxy.get("disable"))
	}
	c.proxyMode(proxy.get("config", "mode").text(), proxy.get("config", "mode"))
	c.noteNetwork("the CNI plugin that you gave CKE", "the mode that CKE chose")
}

func (c *conversion) ckeNode(node *value) {
	role := clusterfile.Worker
	controlPlane := node.get("control_plane")
	if controlPlane.readSwitch() {
		role = clusterfile.ControlPlane
	} else if _, ok := controlPlane.boolean(); !ok && controlPlane.given() {
		c.fail(controlPlane, "must be true or false")
	}
	address := node.get("address")
	n := c.addNode(role, node, address, address.text(), "address")
	// CKE names a Node after its address, where Slipway would take the host's name.
	node.get("hostname").consumeEmpty()
	name := first(node.get("hostname"), address)
	c.nodeName(n, name, name.text())
	c.login(n, login{user: node.get("user")})
	c.nodeMetadata(n, node.get("labels"), node.get("annotations"))
	c.taints(n, node.get("taints"))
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

func (p part) ckeBinds(binds *value) {
	for i, bind := range binds.list() {
		from := []*value{bind.get("source"), bind.get("destination")}
		m := bindMount(i, from[0].text(), from[1].text())
		var ok bool
		if m.ReadOnly, ok = bind.get("read_only").boolean(); ok {
			from = append(from, bind.get("read_only"))
		}
		if m.Propagation, ok = dockerPropagation[bind.get("propagation").text()]; ok {
			from = append(from, bind.get("propagation"))
		}
		if label := bind.get("selinux_label"); label.text() == "z" {
			m.SELinuxLabel, from = "shared", append(from, label)
		} else {
			label.explain("only z has a counterpart; give selinuxLabel a full context")
		}
		p.mount(m, from...)
	}
}
