package convert

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func isKubeOne(documents []*input.Value) bool {
	return input.FindKind(documents, "KubeOneCluster") != nil
}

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

func readKubeOne(c *conversion, documents []*input.Value) error {
	file := input.FindKind(documents, "KubeOneCluster")
	if !slices.Contains(kubeOneVersions, file.Get("apiVersion").Text()) {
		return file.Errorf(`apiVersion must be kubeone.io/v1beta1, or kubeone.k8c.io/v1beta2 or v1beta3; ` +
			`"kubeone config migrate" converts an older file`)
	}
	input.Consume(file.Get("apiVersion"), file.Get("kind"))
	file.ExplainKeys(kubeOneReasons)
	file.DismissKeys("it is only about how KubeOne works", "machineController", "operatingSystemManager", "systemPackages")
	for _, provider := range file.Get("cloudProvider").Keys() {
		provider.Choose(reasonCloud)
	}
	file.Get("cloudProvider", "none").ConsumeEmpty()
	outputs, err := c.readTerraform()
	if err != nil {
		return err
	}
	// As in KubeOne, the manifest wins over Terraform.
	api := outputs.Get("kubeone_api", "value")
	c.name(input.First(file.Get("name"), outputs.Get("kubeone_hosts", "value", "control_plane", "cluster_name")), "")
	c.version(file.Get("versions", "kubernetes"), file.Get("versions", "kubernetes").Text())
	c.endpoint(input.First(file.Get("apiEndpoint", "host"), api.Get("endpoint")), file.Get("apiEndpoint", "port"))
	c.extraNames(file.Get("apiEndpoint", "alternativeNames").List()...)
	c.extraNames(api.Get("apiserver_alternative_names").List()...)

	network := file.Get("clusterNetwork")
	c.kubeOneNetwork(network)

	if outputs != nil {
		c.terraformHosts(outputs, file)
	} else {
		c.addNodes(file.Get("controlPlane", "hosts"), func(host *input.Value) { c.kubeOneHost(clusterfile.ControlPlane, host) })
		c.addNodes(file.Get("staticWorkers", "hosts"), func(host *input.Value) { c.kubeOneHost(clusterfile.Worker, host) })
	}
	if err := c.checkNodes(`if the hosts come from Terraform, give what "terraform output -json" prints as --tfjson`); err != nil {
		return err
	}
	c.nodeMask(false, network.Get("nodeCIDRMaskSizeIPv4"), "")
	c.nodeMask(true, network.Get("nodeCIDRMaskSizeIPv6"), "")
	c.kubeOneFeatures(file.Get("features"))
	c.kubeOneDownloads(file)
	c.kubeOneAddons(file)
	c.kubeOneComponents(file)
	if outputs != nil {
		return nil
	}
	for i, host := range c.hosts {
		c.part(kubelet, only(c.nodes[i])).kubeOneKubelet(host.Get("kubelet"))
		// A list of taints, even an empty one, replaces the control plane's.
		c.setSchedulable(c.nodes[i], host.Get("taints").Is(yaml.SequenceNode))
	}
	return nil
}

func (c *conversion) kubeOneHost(role clusterfile.Role, host *input.Value) {
	host.ExplainKeys(kubeOneHostReasons)
	public, private := host.Get("publicAddress"), host.Get("privateAddress")
	private.ConsumeEmpty()
	address := input.First(private, public)
	n := c.addNode(role, host, address, address.Text(), "privateAddress")
	c.secondAddress(n, input.First(host.Get("ipv6Addresses").List()...))
	host.Get("isLeader").Dismiss("no node is special")
	c.nodeName(n, host.Get("hostname"), host.Get("hostname").Text())

	n.SSH.User = "root"
	public.ConsumeEmpty()
	c.login(n, login{
		input.First(public, private), host.Get("sshPort"), host.Get("sshUsername"),
		host.Get("sshPrivateKeyFile"), host.Get("sshHostPublicKey"),
	})
	if bastion := host.Get("bastion"); bastion.WantText() {
		c.jump(n, "", login{
			bastion, host.Get("bastionPort"), host.Get("bastionUser"), host.Get("bastionPrivateKeyFile"), host.Get("bastionHostPublicKey"),
		})
	}
	c.nodeMetadata(n, host.Get("labels"), host.Get("annotations"))
	c.taints(n, host.Get("taints"))
}

func (c *conversion) kubeOneComponents(file *input.Value) {
	all := c.everywhere()
	network, components, ciphers := file.Get("clusterNetwork"), file.Get("controlPlaneComponents"), file.Get("tlsCipherSuites")
	c.part(apiServer, all).flagUnless(usualNodePorts, "service-node-port-range", network.Get("nodePortRange"))
	c.part(apiServer, all).flagFrom("tls-cipher-suites", ciphers.Get("apiServer"))
	if ipvs := network.Get("kubeProxy", "ipvs"); c.cluster.Network.KubeProxy == "ipvs" {
		c.part(kubeProxy, all).field(ipvs, "ipvs")
	}
	for _, k := range []component{apiServer, controllerManager, scheduler} {
		c.part(k, all).flagMap(components.Get(string(k), "flags"))
		c.part(k, all).kubeOneGates(components.Get(string(k), "featureGates"), components.Get(string(k), "flags", "feature-gates"))
	}

	p := c.part(etcd, all)
	p.flagFrom("cipher-suites", ciphers.Get("etcd"))
	p.flagUnless("0", "quota-backend-bytes", components.Get("etcd", "quotaBackendBytes"))
	p.flagFrom("auto-compaction-retention", components.Get("etcd", "autoCompactionRetention"))
	p.flagFrom("auto-compaction-mode", components.Get("etcd", "autoCompactionMode"))

	p = c.part(kubelet, all)
	p.field(ciphers.Get("kubelet"), "tlsCipherSuites")
	p.field(file.Get("loggingConfig", "containerLogMaxSize"), "containerLogMaxSize")
	p.field(file.Get("loggingConfig", "containerLogMaxFiles"), "containerLogMaxFiles")
	p.kubeOneKubelet(file.Get("kubeletConfig"))
}

// kubeOneGates adds gates to those of the flag. The later of two with one name counts.
func (p part) kubeOneGates(gates, flag *input.Value) {
	var pairs []string
	var from []*input.Value
	gates.EachText(func(gate *input.Value) {
		if on, ok := gate.Boolean(); ok {
			pairs, from = append(pairs, gate.Key+"="+strconv.FormatBool(on)), append(from, gate)
		} else {
			gate.Refuse(input.ReasonNotBoolean)
		}
	})
	if len(pairs) == 0 {
		return
	}
	if flag.Text() != "" && flag.Carried {
		pairs, from = slices.Insert(pairs, 0, flag.Text()), append(from, flag)
	}
	p.flag("feature-gates", []string{strings.Join(pairs, ",")}, from...)
}

// kubeOneKubelet carries KubeOne's settings of the kubelet, which have upstream's names.
func (p part) kubeOneKubelet(config *input.Value) {
	config.ConsumeEmpty()
	for _, key := range []string{
		"systemReserved", "kubeReserved", "evictionHard", "maxPods", "podPidsLimit",
		"imageGCHighThresholdPercent", "imageGCLowThresholdPercent", "imageMinimumGCAge", "imageMaximumGCAge",
	} {
		p.field(config.Get(key), key)
	}
}
