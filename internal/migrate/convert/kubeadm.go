package convert

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

var kubeadmReasons = map[string]string{
	"etcd.external":              reasonEtcd,
	"localAPIEndpoint":           "it follows from the node's address",
	"controlPlane":               "it follows from the node's address",
	"discovery":                  "Slipway joins nodes over SSH",
	"nodeRegistration.criSocket": reasonRuntime,
}

// kubeadm carries over the settings of components from kubeadm's documents, in
// v1beta3 or v1beta4. It needs all the nodes.
func (c *conversion) kubeadm(documents []*value) {
	firstControlPlane := slices.IndexFunc(c.nodes, func(n *clusterfile.Node) bool { return n.Role == clusterfile.ControlPlane })
	for _, document := range documents {
		switch document.get("kind").text() {
		case "ClusterConfiguration":
			c.extraNames(document.get("apiServer", "certSANs").list()...)
			c.imageRepository("", document.get("imageRepository"))
			for _, n := range c.nodes {
				if data := document.get("etcd", "local", "dataDir"); n.Role == clusterfile.ControlPlane && data.wantText() {
					c.dataFolder(only(n), etcdFolder, data.text(), data)
				}
			}
			c.part(etcd, c.everywhere()).kubeadmPod(document.get("etcd", "local"))
			for _, k := range []component{apiServer, controllerManager, scheduler} {
				c.part(k, c.everywhere()).kubeadmPod(document.get(string(k)))
			}
		case "InitConfiguration":
			c.registration(c.nodes[firstControlPlane:firstControlPlane+1], document.get("nodeRegistration"))
		case "JoinConfiguration":
			c.registration(slices.Delete(slices.Clone(c.nodes), firstControlPlane, firstControlPlane+1), document.get("nodeRegistration"))
		case "KubeletConfiguration":
			c.part(kubelet, c.everywhere()).configFrom(document)
		case "KubeProxyConfiguration":
			c.part(kubeProxy, c.everywhere()).configFrom(document)
		default:
			continue
		}
		consume(document.get("apiVersion"), document.get("kind"))
		document.explainKeys(kubeadmReasons)
	}
}

func (c *conversion) registration(nodes []*clusterfile.Node, registration *value) {
	for _, n := range nodes {
		c.part(kubelet, only(n)).kubeadmFlags(registration.get("kubeletExtraArgs"))
		taints := registration.get("taints")
		c.taints(n, taints)
		// A list of taints, even an empty one, replaces the control plane's.
		if taints.is(yaml.SequenceNode) {
			c.setSchedulable(n, true)
		}
	}
}

func (p part) kubeadmPod(pod *value) {
	pod.consumeEmpty()
	p.kubeadmFlags(pod.get("extraArgs"))
	for _, use := range namedValues(pod.get("extraEnvs")) {
		p.variable(use.name, use.text, use.from...)
	}
	p.volumes(pod.get("extraVolumes"), func(*value) (bool, *value) { return false, nil })
}

// kubeadmFlags carries v1beta3's mapping or v1beta4's list.
func (p part) kubeadmFlags(flags *value) {
	if flags.is(yaml.SequenceNode) {
		p.flagUses(namedValues(flags))
	} else {
		p.flagMap(flags)
	}
}

// namedValues reads a list of name and value.
func namedValues(list *value) []flagUse {
	var uses []flagUse
	for _, item := range list.list() {
		if name, text := item.get("name"), item.get("value"); name.text() != "" && text.is(yaml.ScalarNode) {
			uses = append(uses, flagUse{name.text(), text.text(), []*value{name, text}})
		}
	}
	return uses
}

// volumes carries kubeadm's extraVolumes. For one without readOnly, fallback
// says whether it is, and which field said so.
func (p part) volumes(list *value, fallback func(volume *value) (bool, *value)) {
	for _, volume := range list.list() {
		name, host, target, mode := volume.get("name"), volume.get("hostPath"), volume.get("mountPath"), volume.get("readOnly")
		readOnly, ok := mode.boolean()
		if !ok {
			readOnly, mode = fallback(volume)
		}
		volume.get("pathType").explain("a mount has no type")
		mount := clusterfile.Mount{Name: name.text(), HostPath: host.text(), MountPath: target.text(), ReadOnly: readOnly}
		p.mount(mount, name, host, target, mode)
	}
}
