package convert

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
)

const k0sctlGroup = "k0sctl.k0sproject.io/"

func isK0sctl(documents []*value) bool {
	return strings.HasPrefix(findKind(documents, "Cluster").get("apiVersion").text(), k0sctlGroup)
}

const (
	reasonK0s       = "it is only about how k0s or k0sctl works"
	reasonK0sImages = "Slipway runs upstream's images; for a mirror, see artifacts.imageRepository"
)

var k0sReasons = map[string]string{
	"storage":                           reasonEtcd,
	"images":                            reasonK0sImages,
	"network.provider":                  reasonCNI,
	"network.calico":                    reasonCNI,
	"network.kuberouter":                reasonCNI,
	"network.controlPlaneLoadBalancing": "Slipway has one virtual address, api.virtualIP",
	"api.address":                       "it follows from the node's address",
	"api.port":                          reasonAPIPort,
	"extensions":                        reasonAddons,
	"workerProfiles":                    "no host has this profile; see components.kubelet.config",
}

var k0sHostReasons = map[string]string{
	"files":            "see files, or addons for manifests",
	"hooks":            "see services, which can run a command once",
	"environment":      "see httpProxy, or a component's env",
	"dataDir":          "each kind of data has a folder of its own; see paths",
	"privateInterface": "Slipway goes by the node's address; check that it is this interface's",
	"installFlags":     "it is a flag of k0s; see components",
}

// k0sIdle and k0sIdleHost are the fields that mean nothing without k0s.
var (
	k0sIdle = []string{
		"telemetry", "konnectivity", "installConfig", "podSecurityPolicy", "api.k0sApiPort", "api.tunneledNetworkingMode",
		"network.nodeLocalLoadBalancing", "storage.etcd.peerAddress", "extensions.helm.concurrencyLevel",
	}
	k0sIdleHost = []string{"uploadBinary", "k0sBinaryPath", "k0sInstallPath", "k0sDownloadURL", "useExistingK0s", "os"}
)

func readK0sctl(c *conversion, documents []*value) error {
	file := findKind(documents, "Cluster")
	file.expands = "$"
	consume(file.get("apiVersion"), file.get("kind"))
	file.dismissKeys(reasonK0s, "metadata.user", "spec.options", "spec.k0s.dynamicConfig", "spec.k0s.versionChannel")
	k0s := file.get("spec", "k0s")
	// k0s's own configuration is in the cluster's document, or in one beside it.
	config := first(k0s.get("config"), findKind(documents, "ClusterConfig"))
	consume(config.get("apiVersion"), config.get("kind"))
	config.get("metadata").dismiss(reasonK0s)
	spec := config.get("spec")
	spec.explainKeys(k0sReasons)
	spec.dismissKeys(reasonK0s, k0sIdle...)

	c.name(file.get("metadata", "name"), "k0s-cluster")
	version, _, _ := strings.Cut(k0s.get("version").text(), "+")
	c.version(k0s.get("version"), version)
	for _, host := range file.get("spec", "hosts").items() {
		c.k0sDisabled(host)
	}
	c.k0sNetwork(spec.get("network"))
	c.k0sAPI(spec)
	c.noteBundled("k0s", "metrics-server")

	c.addNodes(file.get("spec", "hosts"), c.k0sHost)
	if err := c.checkNodes("give one the role controller, controller+worker or single"); err != nil {
		return err
	}
	c.nodeMask(true, nil, "117")
	c.k0sComponents(spec)
	for i, host := range c.hosts {
		c.k0sInstallFlags(c.nodes[i], host, spec.get("workerProfiles"))
	}
	c.k0sCharts(spec.get("extensions", "helm"))
	return nil
}

// k0sDisabled carries over a host's --disable-components, which counts for the whole cluster.
func (c *conversion) k0sDisabled(host *value) {
	for _, use := range commandLine(host.get("installFlags"), shellWords) {
		if use.name != "disable-components" {
			continue
		}
		for name := range strings.SplitSeq(use.text, ",") {
			switch name {
			case "kube-proxy":
				c.proxyMode(networking.None, first(use.from...))
			case "coredns":
				c.ownDNS(first(use.from...))
			case "kube-scheduler", "kube-controller-manager":
				c.warnf("The input disables %s, which Slipway always runs.", name)
			}
		}
	}
}

func (c *conversion) k0sNetwork(network *value) {
	pods, services := rangeFields{{network.get("podCIDR"), "10.244.0.0/16"}}, rangeFields{{network.get("serviceCIDR"), "10.96.0.0/12"}}
	if dual := network.get("dualStack"); dual.get("enabled").readSwitch() {
		pods = append(pods, rangeField{value: dual.get("IPv6podCIDR")})
		services = append(services, rangeField{value: dual.get("IPv6serviceCIDR")})
	}
	c.ranges(pods, services)
	c.dnsDomain(network.get("clusterDomain"))
	if provider := network.get("provider"); provider.text() == "custom" {
		c.ownPodNetwork(provider)
	}
	proxy := network.get("kubeProxy")
	if proxy.get("disabled").readSwitch() {
		c.proxyMode(networking.None, proxy.get("disabled"))
		proxy.dismiss(reasonSwitchedOff)
	}
	c.proxyMode(proxy.get("mode").text(), proxy.get("mode"))
	c.noteNetwork("k0s's, which is kube-router by default", "k0s's default, iptables")
}

func (c *conversion) k0sAPI(spec *value) {
	api, balancing := spec.get("api"), spec.get("network", "controlPlaneLoadBalancing")
	api.get("port").consumeIf("6443")
	c.endpoint(api.get("externalAddress"), api.get("port"))
	c.extraNames(api.get("sans").list()...)
	if !balancing.get("enabled").readSwitch() {
		balancing.dismiss(reasonSwitchedOff)
		return
	}
	address := first(first(balancing.get("keepalived", "vrrpInstances").items()...).get("virtualIPs").items()...)
	if text, _, _ := strings.Cut(address.text(), "/"); text != "" && c.virtualIP(text, address) {
		balancing.get("type").consumeIf("Keepalived")
	}
}

func (c *conversion) k0sHost(host *value) {
	host.explainKeys(k0sHostReasons)
	host.dismissKeys(reasonK0s, k0sIdleHost...)
	if host.get("reset").readSwitch() {
		host.refuse("k0sctl takes this host out of the cluster")
		return
	}
	role := clusterfile.ControlPlane
	switch given := host.get("role"); given.text() {
	case "worker":
		role = clusterfile.Worker
	case "controller":
		c.notef("A k0s controller is no Node. A control-plane host of Slipway's is one, with a taint that keeps workloads off it.")
	case "controller+worker", "single":
	default:
		c.fail(cmp.Or(given, host), "the role must be controller, controller+worker, single or worker")
	}
	consume(host.get("role"))
	if windows := host.get("winRM"); windows.given() {
		c.fail(windows, "Slipway runs only on Linux hosts that it reaches over SSH")
	}

	ssh := first(host.get("ssh"), host.get("openSSH"))
	address := first(host.get("privateAddress"), ssh.get("address"))
	if address.given() && address != host.get("privateAddress") {
		c.notef("A host without privateAddress has the address that SSH connects to. " +
			"k0sctl asks the host for its private one: check that they are the same.")
	}
	n := c.addNode(role, host, address, address.text(), "privateAddress")
	c.nodeName(n, host.get("hostname"), host.get("hostname").text())
	if ssh == host.get("ssh") {
		n.SSH.User = "root"
	}
	c.login(n, k0sLogin(ssh))
	if bastion := ssh.get("bastion"); bastion.get("address").wantText() {
		c.jump(n, "", k0sLogin(bastion))
		jumpUser(n, "root")
	}
	c.dataFolder(only(n), kubeletFolder, host.get("kubeletRootDir").text(), host.get("kubeletRootDir"))
}

func k0sLogin(ssh *value) login {
	return login{ssh.get("address"), ssh.get("port"), ssh.get("user"), ssh.get("keyPath"), ssh.get("hostKey")}
}

func (c *conversion) k0sComponents(spec *value) {
	all := c.everywhere()
	spec.get("storage", "type").consumeIf("etcd")
	if spec.get("storage", "type").text() == "kine" || spec.get("storage", "etcd", "externalCluster").given() {
		c.notef("The cluster's data goes into etcd on the control-plane nodes, in place of the storage that the input names.")
	}
	c.part(etcd, all).flagMap(spec.get("storage", "etcd", "extraArgs"))
	c.part(apiServer, all).flagMap(spec.get("api", "extraArgs"))
	c.part(controllerManager, all).flagMap(spec.get("controllerManager", "extraArgs"))
	c.part(scheduler, all).flagMap(spec.get("scheduler", "extraArgs"))
	if c.cluster.Network.KubeProxy != networking.None {
		p, proxy := c.part(kubeProxy, all), spec.get("network", "kubeProxy")
		p.flagMap(proxy.get("extraArgs"))
		for _, key := range []string{"metricsBindAddress", "nodePortAddresses", "iptables", "ipvs", "nftables"} {
			p.field(proxy.get(key), key)
		}
	}
	spec.get("featureGates").explain("give each component its gates, under components")
}

// k0sInstallFlags carries over those flags of "k0s install" that are settings of the Node or its kubelet.
func (c *conversion) k0sInstallFlags(n *clusterfile.Node, host, profiles *value) {
	p, profile := c.part(kubelet, only(n)), "default"
	untainted := host.get("noTaints").readSwitch() || host.get("role").text() == "single"
	for _, use := range commandLine(host.get("installFlags"), shellWords) {
		switch use.name {
		case "no-taints":
			untainted = untainted || use.text == "true"
			consume(use.from...)
		case "profile":
			profile = use.text
			consume(use.from...)
		case "labels":
			c.labelList(n, use)
		case "taints":
			c.taintList(n, use)
		case "kubelet-root-dir":
			c.dataFolder(only(n), kubeletFolder, use.text, use.from...)
		case "kubelet-extra-args":
			p.flagUses(use.nested())
		}
	}
	if chosen := find(profiles.list(), func(v *value) bool { return v.get("name").text() == profile }); chosen != nil {
		consume(chosen.get("name"))
		p.configFrom(chosen.get("values"))
	}
	c.setSchedulable(n, untainted && host.get("role").text() != "controller")
}

func (c *conversion) k0sCharts(helm *value) {
	order := func(chart *value) int {
		n, _ := strconv.Atoi(chart.get("order").text()) // k0s's default is 0
		return n
	}
	charts := slices.Clone(helm.get("charts").list())
	slices.SortStableFunc(charts, func(a, b *value) int { return cmp.Compare(order(a), order(b)) })
	for _, chart := range charts {
		full := chart.get("chartname")
		place, name := path.Split(full.text())
		place = strings.TrimSuffix(place, "/")
		repository := find(helm.get("repositories").list(), func(v *value) bool { return v.get("name").text() == place })
		if repository.get("username").given() {
			repository.explain("see artifacts.credentials")
		}
		r := helmRelease{
			entry: chart, name: chart.get("name"), namespace: chart.get("namespace"), version: chart.get("version"),
			timeout: chart.get("timeout"), repository: repository.get("url").text(), chart: name, values: []*value{chart.get("values")},
			from: []*value{full, chart.get("order"), repository.get("name"), repository.get("url")},
		}
		if strings.HasPrefix(place, "oci://") {
			r.repository = place
		}
		c.release(r)
	}
}
