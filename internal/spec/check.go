package spec

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/layout"
)

// check applies the rules that hold for each part of the file as it is written.
func (c *Cluster) check(root *element) {
	checkName(root.get("name"))
	c.Versions.check(root.get("versions"))
	c.checkArtifacts(root.get("artifacts"))
	c.HTTPProxy.check(root.get("httpProxy"))
	c.API.check(root.get("api"))
	c.checkNetwork(root)
	c.DNS.check(root.get("dns"), c.Network.DNSDomain)
	checkCertificates(root.get("trust", "caBundle"), &c.Trust.CABundle)
	c.PKI.check(root.get("pki"))
	c.checkSecurity(root.get("security"))
	c.checkSettings(root)
	c.checkOwn(root)
	checkAddons(root.get("addons"))
	c.checkCare(root)
	for _, group := range root.get("groups").keys() {
		if group.name() == "" || len(validation.IsValidLabelValue(group.name())) > 0 {
			group.failKey("a group's name has " + labelValueRule)
		}
		c.checkSettings(group)
	}

	nodes := root.get("nodes")
	rolesKnown := true
	for _, node := range nodes.items() {
		checkName(node.get("name"))
		c.checkSettings(node)
		role := Role(node.get("role").text())
		rolesKnown = rolesKnown && (role == ControlPlane || role == Worker)
		for _, key := range []string{keyEtcd, keyAPIServer, keyControllerManager, keyScheduler} {
			if component := node.get("components", key); role == Worker && component.given() {
				component.failKey("a worker does not run %s; set it on control-plane nodes or for the cluster", key)
			}
		}
	}
	if rolesKnown && !slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Role == ControlPlane }) {
		nodes.fail("at least one node must have the role control-plane")
	}
}

// checkName checks the name of the cluster or a node, which must also do as a label's value.
func checkName(e *element) {
	valid := func(name string) bool {
		return len(name) <= validation.LabelValueMaxLength && len(validation.IsDNS1123Subdomain(name)) == 0
	}
	name := e.text()
	if name == "" || valid(name) {
		return
	}
	if usual := strings.ToLower(strings.NewReplacer("_", "-", " ", "-").Replace(name)); valid(usual) {
		e.fail("%s is not a valid name; did you mean %q?", quote(name), usual)
	}
	e.fail("%s is not a valid name: use up to 63 lower-case letters, digits, - and ., with a letter or digit at each end", quote(name))
}

// check also gives Endpoint its default port.
func (a *API) check(e *element) {
	if a.Endpoint != "" {
		host, port, ok := splitHostPort(a.Endpoint, layout.APIServerPort)
		if !ok || !validHost(host) {
			e.get("endpoint").fail("must be HOST:PORT, such as lb.example.com:6443")
		}
		a.Endpoint = net.JoinHostPort(host, strconv.Itoa(port))
	}
	if a.ExternalURL != "" && !validServerURL(a.ExternalURL) {
		e.get("externalURL").fail("must be an https URL with no user or query, such as https://k8s.example.com:6443")
	}
	for _, item := range e.get("extraNames").items() {
		if !validHost(item.text()) && len(validation.IsWildcardDNS1123Subdomain(strings.ToLower(item.text()))) > 0 {
			item.fail("%s is not a DNS name or an IP address", quote(item.text()))
		}
	}
}

func validServerURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil {
		return false
	}
	host, _, ok := splitHostPort(u.Host, 0)
	return ok && validHost(host) && u.Scheme == "https" && u.User == nil && !strings.ContainsAny(text, "?# ")
}

// validHost reports whether a certificate can name the host.
func validHost(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Zone() == ""
	}
	return !looksNumeric(host) && len(validation.IsDNS1123Subdomain(strings.ToLower(host))) == 0
}

const (
	labelValueRule = "up to 63 letters, digits, -, _ and ., with a letter or digit at each end"
	labelKeyRule   = "an optional DNS name and /, then " + labelValueRule
)

// checkSettings checks the Settings of the cluster, a group or a node.
func (c *Cluster) checkSettings(e *element) {
	checkSSH(e.get("ssh"))
	checkLabelValue(e.get("zone"))
	checkLabels(e.get("labels"))
	checkAnnotations(e.get("annotations"))
	c.Trust.checkEnv(e.get("components"))
	c.Security.checkComponents(e.get("components"))

	for _, component := range e.get("components").keys() {
		if component.name() == keyKubeProxy && e.parent != nil {
			component.failKey("misplaced key %q: it is one for the whole cluster, and belongs under the top-level components", keyKubeProxy)
		}
		if component.is(yaml.MappingNode) && !component.failed {
			c.checkComponent(component)
		}
	}
}

func checkLabelValue(e *element) { checkLabelText(e, e.text()) }

// checkLabelText is checkLabelValue for a part of the value.
func checkLabelText(e *element, text string) {
	if len(validation.IsValidLabelValue(text)) > 0 {
		e.fail("%s is not a valid value: use "+labelValueRule, quote(text))
	}
}
