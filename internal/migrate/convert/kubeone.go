package convert

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func isKubeOne(documents []*value) bool { return findKind(documents, "KubeOneCluster") != nil }

const reasonMachines = "Slipway creates no machines; list the hosts under nodes"

var kubeOneReasons = map[string]string{
	"cloudProvider":                reasonCloud,
	"dynamicWorkers":               reasonMachines,
	"controlPlane.nodeSets":        reasonMachines,
	"containerRuntime":             reasonRuntime,
	"addons":                       reasonAddons,
	"helmReleases":                 reasonAddons,
	"certificateAuthority":         "see trust.caBundle and pki",
	"assetConfiguration":           "see artifacts",
	"features.openidConnect":       "see security.oidc",
	"features.staticAuditLog":      reasonAudit,
	"features.encryptionProviders": reasonEncrypts,
	"features.metricsServer":       reasonAddons,
	"clusterNetwork.cni":           reasonCNI,
	"clusterNetwork.kubeProxy":     reasonProxyMode,
}

var kubeOneHostReasons = map[string]string{
	"ipv6Addresses":  "a node has one address of each family",
	"sshAgentSocket": "Slipway uses the agent at SSH_AUTH_SOCK",
	"sshCertFile":    reasonSSHCertificate,
}

// kubeOneVersions agree on all that is carried over.
var kubeOneVersions = []string{"kubeone.io/v1beta1", "kubeone.k8c.io/v1beta2", "kubeone.k8c.io/v1beta3"}

func readKubeOne(c *conversion, documents []*value) error {
	file := findKind(documents, "KubeOneCluster")
	if !slices.Contains(kubeOneVersions, file.get("apiVersion").text()) {
		return file.errorf(`apiVersion must be kubeone.io/v1beta1, or kubeone.k8c.io/v1beta2 or v1beta3; ` +
			`"kubeone config migrate" converts an older file`)
	}
	consume(file.get("apiVersion"), file.get("kind"))
	file.explainKeys(kubeOneReasons)
	file.dismissKeys("it is only about how KubeOne works", "machineController", "operatingSystemManager", "systemPackages")
	for _, provider := range file.get("cloudProvider").keys() {
		provider.choose(reasonCloud)
	}
	file.get("cloudProvider", "none").consumeEmpty()
	outputs, err := c.readTerraform()
	if err != nil {
		return err
	}
	// As in KubeOne, the manifest wins over Terraform.
	api := outputs.get("kubeone_api", "value")
	c.name(first(file.get("name"), outputs.get("kubeone_hosts", "value", "control_plane", "cluster_name")), "")
	c.version(file.get("versions", "kubernetes"), file.get("versions", "kubernetes").text())
	c.endpoint(first(file.get("apiEndpoint", "host"), api.get("endpoint")), file.get("apiEndpoint", "port"))
	c.extraNames(file.get("apiEndpoint", "alternativeNames").list()...)
	c.extraNames(api.get("apiserver_alternative_names").list()...)

	network := file.get("clusterNetwork")
	c.kubeOneNetwork(network)

	if outputs != nil {
		c.terraformHosts(outputs, file)
	} else {
		c.addNodes(file.get("controlPlane", "hosts"), func(host *value) { c.kubeOneHost(clusterfile.ControlPlane, host) })
		c.addNodes(file.get("staticWorkers", "hosts"), func(host *value) { c.kubeOneHost(clusterfile.Worker, host) })
	}
	if err := c.checkNodes(`if the hosts come from Terraform, give what "terraform output -json" prints as --tfjson`); err != nil {
		return err
	}
	c.nodeMask(false, network.get("nodeCIDRMaskSizeIPv4"), "")
	c.nodeMask(true, network.get("nodeCIDRMaskSizeIPv6"), "")
	c.kubeOneFeatures(file.get("features"))
	c.kubeOneDownloads(file)
	c.kubeOneAddons(file)
	c.kubeOneComponents(file)
	if outputs != nil {
		return nil
	}
	for i, host := range c.hosts {
		c.part(kubelet, only(c.nodes[i])).kubeOneKubelet(host.get("kubelet"))
		// A list of taints, even an empty one, replaces the control plane's.
		c.setSchedulable(c.nodes[i], host.get("taints").is(yaml.SequenceNode))
	}
	return nil
}

func (c *conversion) kubeOneHost(role clusterfile.Role, host *value) {
	host.explainKeys(kubeOneHostReasons)
	public, private := host.get("publicAddress"), host.get("privateAddress")
	private.consumeEmpty()
	address := first(private, public)
	n := c.addNode(role, host, address, address.text(), "privateAddress")
	c.secondAddress(n, first(host.get("ipv6Addresses").list()...))
	host.get("isLeader").dismiss("no node is special")
	c.nodeName(n, host.get("hostname"), host.get("hostname").text())

	n.SSH.User = "root"
	public.consumeEmpty()
	c.login(n, login{
		first(public, private), host.get("sshPort"), host.get("sshUsername"), host.get("sshPrivateKeyFile"), host.get("sshHostPublicKey"),
	})
	if bastion := host.get("bastion"); bastion.wantText() {
		c.jump(n, "", login{
			bastion, host.get("bastionPort"), host.get("bastionUser"), host.get("bastionPrivateKeyFile"), host.get("bastionHostPublicKey"),
		})
	}
	c.nodeMetadata(n, host.get("labels"), host.get("annotations"))
	c.taints(n, host.get("taints"))
}

func (c *conversion) kubeOneComponents(file *value) {
	all := c.everywhere()
	network, components, ciphers := file.get("clusterNetwork"), file.get("controlPlaneComponents"), file.get("tlsCipherSuites")
	c.part(apiServer, all).flagUnless(usualNodePorts, "service-node-port-range", network.get("nodePortRange"))
	c.part(apiServer, all).flagFrom("tls-cipher-suites", ciphers.get("apiServer"))
	if ipvs := network.get("kubeProxy", "ipvs"); c.cluster.Network.KubeProxy == "ipvs" {
		c.part(kubeProxy, all).field(ipvs, "ipvs")
	}
	for _, k := range []component{apiServer, controllerManager, scheduler} {
		c.part(k, all).flagMap(components.get(string(k), "flags"))
		c.part(k, all).kubeOneGates(components.get(string(k), "featureGates"), components.get(string(k), "flags", "feature-gates"))
	}

	p := c.part(etcd, all)
	p.flagFrom("cipher-suites", ciphers.get("etcd"))
	p.flagUnless("0", "quota-backend-bytes", components.get("etcd", "quotaBackendBytes"))
	p.flagFrom("auto-compaction-retention", components.get("etcd", "autoCompactionRetention"))
	p.flagFrom("auto-compaction-mode", components.get("etcd", "autoCompactionMode"))

	p = c.part(kubelet, all)
	p.field(ciphers.get("kubelet"), "tlsCipherSuites")
	p.field(file.get("loggingConfig", "containerLogMaxSize"), "containerLogMaxSize")
	p.field(file.get("loggingConfig", "containerLogMaxFiles"), "containerLogMaxFiles")
	p.kubeOneKubelet(file.get("kubeletConfig"))
}

// kubeOneGates adds gates to those of the flag. The later of two with one name counts.
func (p part) kubeOneGates(gates, flag *value) {
	var pairs []string
	var from []*value
	gates.eachText(func(gate *value) {
		if on, ok := gate.boolean(); ok {
			pairs, from = append(pairs, gate.key+"="+strconv.FormatBool(on)), append(from, gate)
		} else {
			gate.refuse(reasonNotBoolean)
		}
	})
	if len(pairs) == 0 {
		return
	}
	if flag.text() != "" && flag.carried {
		pairs, from = slices.Insert(pairs, 0, flag.text()), append(from, flag)
	}
	p.flag("feature-gates", []string{strings.Join(pairs, ",")}, from...)
}

// kubeOneKubelet carries KubeOne's settings of the kubelet, which have upstream's names.
func (p part) kubeOneKubelet(config *value) {
	config.consumeEmpty()
	for _, key := range []string{
		"systemReserved", "kubeReserved", "evictionHard", "maxPods", "podPidsLimit",
		"imageGCHighThresholdPercent", "imageGCLowThresholdPercent", "imageMinimumGCAge", "imageMaximumGCAge",
	} {
		p.field(config.get(key), key)
	}
}
