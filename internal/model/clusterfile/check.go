package clusterfile

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/upstream"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// check applies the rules that hold for each part of the file as it is written.
func (c *Cluster) check(root *yamltree.Element) {
	validate.Name(root.Get("name"))
	c.Versions.check(root.Get("versions"))
	c.checkArtifacts(root.Get("artifacts"))
	c.HTTPProxy.check(root.Get("httpProxy"))
	c.API.check(root.Get("api"))
	c.Network.Check(root, c.nodeAddresses(), c.API.VirtualIP)
	c.DNS.Check(root.Get("dns"), c.Network.DNSDomain, c.Kubernetes)
	validate.Certificates(root.Get("trust", "caBundle"), &c.Trust.CABundle)
	c.PKI.check(root.Get("pki"))
	c.Security.Check(root.Get("security"), c.Kubernetes)
	c.checkSettings(root)
	c.checkUserWorkloads(root)
	validate.Addons(root.Get("addons"))
	c.checkOperations(root)
	c.checkPools(root)
	for _, group := range root.Get("groups").Keys() {
		if group.Name() == "" || len(validation.IsValidLabelValue(group.Name())) > 0 {
			group.FailKey("a group's name has " + validate.LabelValueRule)
		}
		c.checkSettings(group)
	}

	nodes := root.Get("nodes")
	rolesKnown := true
	for _, node := range nodes.Items() {
		validate.Name(node.Get("name"))
		c.checkSettings(node)
		role := Role(node.Get("role").Text())
		rolesKnown = rolesKnown && (role == ControlPlane || role == Worker || role == "" && len(c.pools) > 0)
		for _, key := range []string{keyEtcd, keyAPIServer, keyControllerManager, keyScheduler} {
			if component := node.Get("components", key); role == Worker && component.Given() {
				component.FailKey("a worker does not run %s; set it on control-plane nodes or for the cluster", key)
			}
		}
	}
	if rolesKnown && c.Size(ControlPlane) == 0 && !slices.ContainsFunc(c.pools, func(p Pool) bool { return p.Role != Worker }) {
		nodes.Fail("at least one node must have the role control-plane")
	}
}

// check checks the api section, and gives Endpoint its default port.
func (a *API) check(e *yamltree.Element) {
	if a.Endpoint != "" {
		host, port, ok := validate.SplitHostPort(a.Endpoint, layout.APIServerPort)
		if !ok || !validate.IsHost(host) {
			e.Get("endpoint").Fail("must be HOST:PORT, such as lb.example.com:6443")
		}
		a.Endpoint = net.JoinHostPort(host, strconv.Itoa(port))
	}
	if a.ExternalURL != "" && !validate.IsServerURL(a.ExternalURL) {
		e.Get("externalURL").Fail("must be an https URL with no user or query, such as https://k8s.example.com:6443")
	}
	for _, item := range e.Get("extraNames").Items() {
		if !validate.IsHost(item.Text()) && len(validation.IsWildcardDNS1123Subdomain(strings.ToLower(item.Text()))) > 0 {
			item.Fail("%s is not a DNS name or an IP address", yamltree.Quote(item.Text()))
		}
	}
}

// CheckSettings returns the problems of a mapping of Settings, apart from any cluster.
func CheckSettings(settings *yaml.Node) Problems {
	root := yamltree.NewRoot(settings, fileSchema)
	root.DecodeStruct(new(Settings))
	new(Cluster).checkSettings(root)
	return root.Problems()
}

// checkSettings checks the Settings of the cluster, a group or a node.
func (c *Cluster) checkSettings(e *yamltree.Element) {
	validate.SSH(e.Get("ssh"))
	validate.LabelValue(e.Get("zone"))
	nodemeta.CheckLabels(e.Get("labels"))
	nodemeta.CheckAnnotations(e.Get("annotations"))
	c.Trust.checkEnv(e.Get("components"))
	c.Security.CheckComponents(e.Get("components"))

	for _, component := range e.Get("components").Keys() {
		if component.Name() == keyKubeProxy && e.Parent != nil {
			component.FailKey("misplaced key %q: it is one for the whole cluster, and belongs under the top-level components", keyKubeProxy)
		}
		if component.Is(yaml.MappingNode) && !component.Failed {
			c.checkComponent(component)
		}
	}
}

// checkComponent checks one key of a components mapping.
func (c *Cluster) checkComponent(e *yamltree.Element) {
	owned.CheckFlags(e, c.Network.CNI != networking.None)
	validate.EnvNames(e.Get("env"))
	validate.Image(e.Get("image"))
	upstream.CheckGates(e)
	for _, item := range e.Get("waitFor").Items() {
		validate.HostPath(item, item.Text())
	}
	if e.Name() == keyKubelet {
		validate.ContainerMounts(e.Get("mounts"))
	} else {
		validate.Mounts(e.Get("mounts"), e.Name() == keyEtcd)
		refuseSecrets(e.Get("env").Keys(), AdvicePodSecret)
		validate.NoPrivateKey(e.Get("args"))
	}
	validate.Files(e.Get("files"))

	switch config := e.Get("config"); {
	case !config.Given():
	case e.Name() == keyKubelet:
		c.ownedKubeletFields().Check(config)
	case e.Name() == keyScheduler:
		owned.Scheduler().Check(config)
	case e.Name() == keyKubeProxy:
		c.ownedKubeProxyFields().Check(config)
	}
}

// checkKubelets checks the settings that each kubelet gets from all layers. Nodes with the same
// settings cost one check.
func (c *Cluster) checkKubelets(root *yamltree.Element, sources []yamltree.Layers, given coverage) {
	passed := map[string]bool{}
	for i := range c.Nodes {
		kubelet := &c.Nodes[i].Components.Kubelet
		key := string(yamltree.ToJSON(kubelet.Args)) + string(kubelet.Config)
		if passed[key] {
			continue
		}
		before := len(root.Problems())
		upstream.CheckKubelet(kubelet.Config, kubelet.Args, sources[i], given == wholeFile)
		passed[key] = len(root.Problems()) == before
	}
}

// checkEnv reports the variables of one components mapping that would hide the bundle.
func (t Trust) checkEnv(components *yamltree.Element) {
	for _, key := range []string{keyAPIServer, keyControllerManager} {
		if variable := components.Get(key, "env", "SSL_CERT_FILE"); t.CABundle != "" && variable.Present() {
			variable.FailKeyAs(yamltree.Reserved,
				"Slipway sets this for trust.caBundle; remove it, and add its certificates to that bundle")
		}
	}
}
