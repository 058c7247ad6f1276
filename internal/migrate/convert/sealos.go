package convert

import (
	"net"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

const sealosGroup = "apps.sealos.io/"

func isSealos(documents []*value) bool {
	return strings.HasPrefix(findKind(documents, "Cluster").get("apiVersion").text(), sealosGroup)
}

var sealosReasons = map[string]string{
	"spec.image": "Slipway cannot run sealos's images; list what this one installs under addons",
	"spec.env":   "it is for the scripts of sealos's images",
}

// sealosImage finds the version in the name of the image that brings Kubernetes.
var sealosImage = regexp.MustCompile(`(?:^|/)kubernetes(?:-[a-z]+)?:(v?\d+\.\d+\.\d+)(?:[-@]|$)`)

func readSealos(c *conversion, documents []*value) error {
	cluster := findKind(documents, "Cluster")
	consume(cluster.get("apiVersion"), cluster.get("kind"))
	cluster.explainKeys(sealosReasons)
	cluster.dismissKeys("it is sealos's record of past runs", "status", "metadata.creationTimestamp")
	for _, document := range documents {
		document.expands = "{{"
		if document.get("kind").text() == "Config" {
			document.explain("it changes a file in one of sealos's images")
		}
	}
	c.name(cluster.get("metadata", "name"), "")

	kubeadm := findKind(documents, "ClusterConfiguration")
	version := kubeadm.get("kubernetesVersion")
	text := version.text()
	for _, image := range cluster.get("spec", "image").items() {
		if m := sealosImage.FindStringSubmatch(image.text()); m != nil {
			version, text = image, m[1]
			break
		}
	}
	c.version(version, text)
	if stated := kubeadm.get("kubernetesVersion"); stated.text() == c.cluster.Kubernetes.String() {
		consume(stated)
	} else if stated != version {
		stated.explain("the version of the Kubernetes image counts")
	}

	networking := kubeadm.get("networking")
	c.ranges(rangeFields{{networking.get("podSubnet"), "100.64.0.0/10"}}, rangeFields{{networking.get("serviceSubnet"), "10.96.0.0/22"}})
	c.dnsDomain(networking.get("dnsDomain"))
	mode := findKind(documents, "KubeProxyConfiguration").get("mode")
	c.proxyMode(mode.text(), mode)
	c.noteNetwork("the one from sealos's images", "sealos's default, ipvs")
	if endpoint := kubeadm.get("controlPlaneEndpoint"); strings.HasPrefix(endpoint.text(), "apiserver.cluster.local") {
		endpoint.dismiss(reasonBalancer)
	} else {
		c.endpoint(endpoint, nil)
	}

	for _, hosts := range c.hostList(cluster.get("spec", "hosts")) {
		c.sealosHosts(hosts, cluster.get("spec", "ssh"))
	}
	if err := c.checkNodes("give one the role master"); err != nil {
		return err
	}
	c.kubeadm(documents)
	return nil
}

// sealosHosts adds the nodes of one item of hosts.
func (c *conversion) sealosHosts(hosts, ssh *value) {
	roles := hosts.get("roles")
	c.hostList(roles)
	role, word := clusterfile.ControlPlane, roles.item("master")
	if word == nil {
		role, word = clusterfile.Worker, roles.item("node")
	}
	if word == nil {
		hosts.explain("these hosts have neither the role master nor node")
		return
	}
	consume(word)
	roles.dismiss("a node has one role, and Slipway finds its architecture")
	hosts.get("env").explain(sealosReasons["spec.env"])

	c.addNodes(hosts.get("ips"), func(ip *value) {
		address, portText, err := net.SplitHostPort(ip.text())
		port, hasPort := parsePort(portText)
		if err != nil || !hasPort {
			address = ip.text()
		}
		n := c.addNode(role, ip, ip, address, "ips")
		n.SSH.User = "root"
		for _, given := range []*value{ssh, hosts.get("ssh")} {
			given.consumeEmpty()
			c.login(n, login{port: given.get("port"), user: given.get("user"), key: given.get("pk")})
			c.notePassword(given.get("passwd"))
			if given.get("pkPasswd").given() || given.get("pkData").given() {
				c.notef(noteKeyLeftOut)
			}
		}
		if hasPort {
			c.port(only(n), "ssh", port, ownSSH, ip)
		}
	})
}
