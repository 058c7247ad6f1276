package convert

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func isKubeOne(documents []*value) bool { return findKind(documents, "KubeOneCluster") != nil }

var kubeOneReasons = map[string]string{
	"cloudProvider":                       "Slipway sets up no cloud provider",
	"dynamicWorkers":                      "Slipway creates no machines; list the hosts under nodes",
	"controlPlane.nodeSets":               "Slipway creates no machines; list the hosts under nodes",
	"containerRuntime":                    reasonRuntime,
	"addons":                              reasonAddons,
	"helmReleases":                        reasonAddons,
	"caBundle":                            "see trust.caBundle",
	"certificateAuthority":                "see trust.caBundle and pki",
	"features.openidConnect":              reasonOIDC,
	"features.staticAuditLog":             reasonAudit,
	"features.encryptionProviders":        reasonEncrypts,
	"clusterNetwork.cni":                  reasonCNI,
	"clusterNetwork.kubeProxy":            reasonProxyMode,
	"clusterNetwork.ipFamily":             reasonIPv6,
	"clusterNetwork.podSubnetIPv6":        reasonIPv6,
	"clusterNetwork.serviceSubnetIPv6":    reasonIPv6,
	"clusterNetwork.nodeCIDRMaskSizeIPv6": reasonIPv6,
}

var kubeOneHostReasons = map[string]string{
	"isLeader":             "no node is special",
	"ipv6Addresses":        reasonIPv6,
	"sshAgentSocket":       "Slipway uses the agent at SSH_AUTH_SOCK",
	"sshCertFile":          "load the certificate into your SSH agent",
	"sshHostPublicKey":     "add the key to known_hosts",
	"bastionHostPublicKey": "add the key to known_hosts",
}

// readKubeOne reads v1beta2 and v1beta3, which agree on all that is carried over.
func readKubeOne(c *conversion, documents []*value) error {
	file := findKind(documents, "KubeOneCluster")
	if version := file.get("apiVersion").text(); version != "kubeone.k8c.io/v1beta2" && version != "kubeone.k8c.io/v1beta3" {
		return file.errorf("apiVersion must be kubeone.k8c.io/v1beta2 or v1beta3; \"kubeone config migrate\" converts an older file")
	}
	consume(file.get("apiVersion"), file.get("kind"))
	file.explainKeys(kubeOneReasons)
	file.get("cloudProvider", "none").consumeEmpty()
	c.name(file.get("name"), "")
	c.version(file.get("versions", "kubernetes"), file.get("versions", "kubernetes").text())
	c.endpoint(file.get("apiEndpoint", "host"), file.get("apiEndpoint", "port"))
	c.extraNames(file.get("apiEndpoint", "alternativeNames").list()...)

	network := file.get("clusterNetwork")
	c.ranges(network.get("podSubnet"), "10.244.0.0/16", network.get("serviceSubnet"), "10.96.0.0/12")
	c.dnsDomain(network.get("serviceDomainName"))
	if family := network.get("ipFamily"); family.text() == "IPv4" {
		consume(family)
	}
	c.noteNetwork("KubeOne's, which is Canal by default", "KubeOne's default, iptables")

	c.addNodes(file.get("controlPlane", "hosts"), func(host *value) { c.kubeOneHost(clusterfile.ControlPlane, host) })
	c.addNodes(file.get("staticWorkers", "hosts"), func(host *value) { c.kubeOneHost(clusterfile.Worker, host) })
	if err := c.checkNodes(`if the hosts come from Terraform, import what "kubeone config dump" prints`); err != nil {
		return err
	}
	c.kubeOneComponents(file)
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
	c.nodeName(n, host.get("hostname"), host.get("hostname").text())

	n.SSH.User = "root"
	public.consumeEmpty()
	c.login(n, login{first(public, private), host.get("sshPort"), host.get("sshUsername"), host.get("sshPrivateKeyFile")})
	if bastion := host.get("bastion"); bastion.wantText() {
		c.jump(n, "", login{bastion, host.get("bastionPort"), host.get("bastionUser"), host.get("bastionPrivateKeyFile")})
	}
	c.nodeMetadata(n, host.get("labels"), host.get("annotations"))
	c.taints(n, host.get("taints"))
}

func (c *conversion) kubeOneComponents(file *value) {
	all := c.everywhere()
	network, components, ciphers := file.get("clusterNetwork"), file.get("controlPlaneComponents"), file.get("tlsCipherSuites")
	c.part(apiServer, all).flagUnless(usualNodePorts, "service-node-port-range", network.get("nodePortRange"))
	c.part(apiServer, all).flagFrom("tls-cipher-suites", ciphers.get("apiServer"))
	c.part(controllerManager, all).flagUnless(usualNodeMask, "node-cidr-mask-size", network.get("nodeCIDRMaskSizeIPv4"))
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
