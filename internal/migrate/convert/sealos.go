package convert

import (
	"net"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

const sealosGroup = "apps.sealos.io/"

func isSealos(documents []*input.Value) bool {
	return strings.HasPrefix(input.FindKind(documents, "Cluster").Get("apiVersion").Text(), sealosGroup)
}

var sealosReasons = map[string]string{
	"spec.image": "Slipway cannot run sealos's images; list what this one installs under addons",
	"spec.env":   "it is for the scripts of sealos's images",
}

// sealosImage finds the version in the name of the image that brings Kubernetes.
var sealosImage = regexp.MustCompile(`(?:^|/)kubernetes(?:-[a-z]+)?:(v?\d+\.\d+\.\d+)(?:[-@]|$)`)

func readSealos(c *conversion, documents []*input.Value) error {
	cluster := input.FindKind(documents, "Cluster")
	input.Consume(cluster.Get("apiVersion"), cluster.Get("kind"))
	cluster.ExplainKeys(sealosReasons)
	cluster.DismissKeys("it is sealos's record of past runs", "status", "metadata.creationTimestamp")
	for _, document := range documents {
		document.Expands = "{{"
		if document.Get("kind").Text() == "Config" {
			document.Explain("it changes a file in one of sealos's images")
		}
	}
	c.name(cluster.Get("metadata", "name"), "")

	kubeadm := input.FindKind(documents, "ClusterConfiguration")
	version := kubeadm.Get("kubernetesVersion")
	text := version.Text()
	for _, image := range cluster.Get("spec", "image").Items() {
		if m := sealosImage.FindStringSubmatch(image.Text()); m != nil {
			version, text = image, m[1]
			break
		}
	}
	c.version(version, text)
	if stated := kubeadm.Get("kubernetesVersion"); stated.Text() == c.cluster.Kubernetes.String() {
		input.Consume(stated)
	} else if stated != version {
		stated.Explain("the version of the Kubernetes image counts")
	}

	networking := kubeadm.Get("networking")
	c.ranges(rangeFields{{networking.Get("podSubnet"), "100.64.0.0/10"}}, rangeFields{{networking.Get("serviceSubnet"), "10.96.0.0/22"}})
	c.dnsDomain(networking.Get("dnsDomain"))
	mode := input.FindKind(documents, "KubeProxyConfiguration").Get("mode")
	c.proxyMode(mode.Text(), mode)
	c.noteNetwork("the one from sealos's images", "sealos's default, ipvs")
	if endpoint := kubeadm.Get("controlPlaneEndpoint"); strings.HasPrefix(endpoint.Text(), "apiserver.cluster.local") {
		endpoint.Dismiss(reasonBalancer)
	} else {
		c.endpoint(endpoint, nil)
	}

	for _, hosts := range c.hostList(cluster.Get("spec", "hosts")) {
		c.sealosHosts(hosts, cluster.Get("spec", "ssh"))
	}
	if err := c.checkNodes("give one the role master"); err != nil {
		return err
	}
	c.kubeadm(documents)
	return nil
}

// sealosHosts adds the nodes of one item of hosts.
func (c *conversion) sealosHosts(hosts, ssh *input.Value) {
	roles := hosts.Get("roles")
	c.hostList(roles)
	role, word := clusterfile.ControlPlane, roles.Item("master")
	if word == nil {
		role, word = clusterfile.Worker, roles.Item("node")
	}
	if word == nil {
		hosts.Explain("these hosts have neither the role master nor node")
		return
	}
	input.Consume(word)
	roles.Dismiss("a node has one role, and Slipway finds its architecture")
	hosts.Get("env").Explain(sealosReasons["spec.env"])

	c.addNodes(hosts.Get("ips"), func(ip *input.Value) {
		address, portText, err := net.SplitHostPort(ip.Text())
		port, hasPort := parsePort(portText)
		if err != nil || !hasPort {
			address = ip.Text()
		}
		n := c.addNode(role, ip, ip, address, "ips")
		n.SSH.User = "root"
		for _, given := range []*input.Value{ssh, hosts.Get("ssh")} {
			given.ConsumeEmpty()
			c.login(n, login{port: given.Get("port"), user: given.Get("user"), key: given.Get("pk")})
			c.notePassword(given.Get("passwd"))
			if given.Get("pkPasswd").Given() || given.Get("pkData").Given() {
				c.notef(noteKeyLeftOut)
			}
		}
		if hasPort {
			c.port(only(n), "ssh", port, ownSSH, ip)
		}
	})
}
