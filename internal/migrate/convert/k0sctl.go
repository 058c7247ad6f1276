package convert

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
)

const k0sctlGroup = "k0sctl.k0sproject.io/"

func isK0sctl(documents []*input.Value) bool {
	return strings.HasPrefix(input.FindKind(documents, "Cluster").Get("apiVersion").Text(), k0sctlGroup)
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

func readK0sctl(c *conversion, documents []*input.Value) error {
	file := input.FindKind(documents, "Cluster")
	file.Expands = "$"
	input.Consume(file.Get("apiVersion"), file.Get("kind"))
	file.DismissKeys(reasonK0s, "metadata.user", "spec.options", "spec.k0s.dynamicConfig", "spec.k0s.versionChannel")
	k0s := file.Get("spec", "k0s")
	// k0s's own configuration is in the cluster's document, or in one beside it.
	config := input.First(k0s.Get("config"), input.FindKind(documents, "ClusterConfig"))
	input.Consume(config.Get("apiVersion"), config.Get("kind"))
	config.Get("metadata").Dismiss(reasonK0s)
	spec := config.Get("spec")
	spec.ExplainKeys(k0sReasons)
	spec.DismissKeys(reasonK0s, k0sIdle...)

	c.name(file.Get("metadata", "name"), "k0s-cluster")
	version, _, _ := strings.Cut(k0s.Get("version").Text(), "+")
	c.version(k0s.Get("version"), version)
	for _, host := range file.Get("spec", "hosts").Items() {
		c.k0sDisabled(host)
	}
	c.k0sNetwork(spec.Get("network"))
	c.k0sAPI(spec)
	c.noteBundled("k0s", "metrics-server")

	c.addNodes(file.Get("spec", "hosts"), c.k0sHost)
	if err := c.checkNodes("give one the role controller, controller+worker or single"); err != nil {
		return err
	}
	c.nodeMask(true, nil, "117")
	c.k0sComponents(spec)
	for i, host := range c.hosts {
		c.k0sInstallFlags(c.nodes[i], host, spec.Get("workerProfiles"))
	}
	c.k0sCharts(spec.Get("extensions", "helm"))
	return nil
}

// k0sDisabled carries over a host's --disable-components, which counts for the whole cluster.
func (c *conversion) k0sDisabled(host *input.Value) {
	for _, use := range readFlags(host.Get("installFlags").List(), shellWords) {
		if use.name != "disable-components" {
			continue
		}
		for name := range strings.SplitSeq(use.text, ",") {
			switch name {
			case "kube-proxy":
				c.proxyMode(networking.None, input.First(use.from...))
			case "coredns":
				c.ownDNS(input.First(use.from...))
			case "kube-scheduler", "kube-controller-manager":
				c.warnf("The input disables %s, which Slipway always runs.", name)
			}
		}
	}
}

func (c *conversion) k0sNetwork(network *input.Value) {
	pods, services := rangeFields{{network.Get("podCIDR"), "10.244.0.0/16"}}, rangeFields{{network.Get("serviceCIDR"), "10.96.0.0/12"}}
	if dual := network.Get("dualStack"); dual.Get("enabled").ReadSwitch() {
		pods = append(pods, rangeField{Value: dual.Get("IPv6podCIDR")})
		services = append(services, rangeField{Value: dual.Get("IPv6serviceCIDR")})
	}
	c.ranges(pods, services)
	c.dnsDomain(network.Get("clusterDomain"))
	if provider := network.Get("provider"); provider.Text() == "custom" {
		c.ownPodNetwork(provider)
	}
	proxy := network.Get("kubeProxy")
	if proxy.Get("disabled").ReadSwitch() {
		c.proxyMode(networking.None, proxy.Get("disabled"))
		proxy.Dismiss(input.ReasonSwitchedOff)
	}
	c.proxyMode(proxy.Get("mode").Text(), proxy.Get("mode"))
	c.noteNetwork("k0s's, which is kube-router by default", "k0s's default, iptables")
}

func (c *conversion) k0sAPI(spec *input.Value) {
	api, balancing := spec.Get("api"), spec.Get("network", "controlPlaneLoadBalancing")
	api.Get("port").ConsumeIf("6443")
	c.endpoint(api.Get("externalAddress"), api.Get("port"))
	c.extraNames(api.Get("sans").List()...)
	if !balancing.Get("enabled").ReadSwitch() {
		balancing.Dismiss(input.ReasonSwitchedOff)
		return
	}
	address := input.First(input.First(balancing.Get("keepalived", "vrrpInstances").Items()...).Get("virtualIPs").Items()...)
	if text, _, _ := strings.Cut(address.Text(), "/"); text != "" && c.virtualIP(text, address) {
		balancing.Get("type").ConsumeIf("Keepalived")
	}
}

func (c *conversion) k0sHost(host *input.Value) {
	host.ExplainKeys(k0sHostReasons)
	host.DismissKeys(reasonK0s, k0sIdleHost...)
	if host.Get("reset").ReadSwitch() {
		host.Refuse("k0sctl takes this host out of the cluster")
		return
	}
	role := clusterfile.ControlPlane
	switch given := host.Get("role"); given.Text() {
	case "worker":
		role = clusterfile.Worker
	case "controller":
		c.notef("A k0s controller is no Node. A control-plane host of Slipway's is one, with a taint that keeps workloads off it.")
	case "controller+worker", "single":
	default:
		c.fail(cmp.Or(given, host), "the role must be controller, controller+worker, single or worker")
	}
	input.Consume(host.Get("role"))
	if windows := host.Get("winRM"); windows.Given() {
		c.fail(windows, "Slipway runs only on Linux hosts that it reaches over SSH")
	}

	ssh := input.First(host.Get("ssh"), host.Get("openSSH"))
	address := input.First(host.Get("privateAddress"), ssh.Get("address"))
	if address.Given() && address != host.Get("privateAddress") {
		c.notef("A host without privateAddress has the address that SSH connects to. " +
			"k0sctl asks the host for its private one: check that they are the same.")
	}
	n := c.addNode(role, host, address, address.Text(), "privateAddress")
	c.nodeName(n, host.Get("hostname"), host.Get("hostname").Text())
	if ssh == host.Get("ssh") {
		n.SSH.User = "root"
	}
	c.login(n, k0sLogin(ssh))
	if bastion := ssh.Get("bastion"); bastion.Get("address").WantText() {
		c.jump(n, "", k0sLogin(bastion))
		jumpUser(n, "root")
	}
	c.dataFolder(only(n), kubeletFolder, host.Get("kubeletRootDir").Text(), host.Get("kubeletRootDir"))
}

func k0sLogin(ssh *input.Value) login {
	return login{ssh.Get("address"), ssh.Get("port"), ssh.Get("user"), ssh.Get("keyPath"), ssh.Get("hostKey")}
}

func (c *conversion) k0sComponents(spec *input.Value) {
	all := c.everywhere()
	spec.Get("storage", "type").ConsumeIf("etcd")
	if spec.Get("storage", "type").Text() == "kine" || spec.Get("storage", "etcd", "externalCluster").Given() {
		c.notef("The cluster's data goes into etcd on the control-plane nodes, in place of the storage that the input names.")
	}
	c.part(etcd, all).flagMap(spec.Get("storage", "etcd", "extraArgs"))
	c.part(apiServer, all).flagMap(spec.Get("api", "extraArgs"))
	c.part(controllerManager, all).flagMap(spec.Get("controllerManager", "extraArgs"))
	c.part(scheduler, all).flagMap(spec.Get("scheduler", "extraArgs"))
	if c.cluster.Network.KubeProxy != networking.None {
		p, proxy := c.part(kubeProxy, all), spec.Get("network", "kubeProxy")
		p.flagMap(proxy.Get("extraArgs"))
		for _, key := range []string{"metricsBindAddress", "nodePortAddresses", "iptables", "ipvs", "nftables"} {
			p.field(proxy.Get(key), key)
		}
	}
	spec.Get("featureGates").Explain("give each component its gates, under components")
}

// k0sInstallFlags carries over those flags of "k0s install" that are settings of the Node or its kubelet.
func (c *conversion) k0sInstallFlags(n *clusterfile.Node, host, profiles *input.Value) {
	p, profile := c.part(kubelet, only(n)), "default"
	untainted := host.Get("noTaints").ReadSwitch() || host.Get("role").Text() == "single"
	for _, use := range readFlags(host.Get("installFlags").List(), shellWords) {
		switch use.name {
		case "no-taints":
			untainted = untainted || use.text == "true"
			input.Consume(use.from...)
		case "profile":
			profile = use.text
			input.Consume(use.from...)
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
	if chosen := lists.Find(profiles.List(), func(v *input.Value) bool { return v.Get("name").Text() == profile }); chosen != nil {
		input.Consume(chosen.Get("name"))
		p.configFrom(chosen.Get("values"))
	}
	c.setSchedulable(n, untainted && host.Get("role").Text() != "controller")
}

func (c *conversion) k0sCharts(helm *input.Value) {
	order := func(chart *input.Value) int {
		n, _ := strconv.Atoi(chart.Get("order").Text()) // k0s's default is 0
		return n
	}
	charts := slices.Clone(helm.Get("charts").List())
	slices.SortStableFunc(charts, func(a, b *input.Value) int { return cmp.Compare(order(a), order(b)) })
	for _, chart := range charts {
		full := chart.Get("chartname")
		place, name := path.Split(full.Text())
		place = strings.TrimSuffix(place, "/")
		repository := lists.Find(helm.Get("repositories").List(), func(v *input.Value) bool { return v.Get("name").Text() == place })
		if repository.Get("username").Given() {
			repository.Explain("see artifacts.credentials")
		}
		r := helmRelease{
			entry: chart, name: chart.Get("name"), namespace: chart.Get("namespace"), version: chart.Get("version"),
			timeout: chart.Get("timeout"), repository: repository.Get("url").Text(), chart: name,
			values: []*input.Value{chart.Get("values")},
			from:   []*input.Value{full, chart.Get("order"), repository.Get("name"), repository.Get("url")},
		}
		if strings.HasPrefix(place, "oci://") {
			r.repository = place
		}
		c.release(r)
	}
}
