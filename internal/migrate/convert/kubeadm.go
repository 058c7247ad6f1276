package convert

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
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
func (c *conversion) kubeadm(documents []*input.Value) {
	firstControlPlane := slices.IndexFunc(c.nodes, func(n *clusterfile.Node) bool { return n.Role == clusterfile.ControlPlane })
	for _, document := range documents {
		switch document.Get("kind").Text() {
		case "ClusterConfiguration":
			c.extraNames(document.Get("apiServer", "certSANs").List()...)
			c.imageRepository("", document.Get("imageRepository"))
			for _, n := range c.nodes {
				if data := document.Get("etcd", "local", "dataDir"); n.Role == clusterfile.ControlPlane && data.WantText() {
					c.dataFolder(only(n), etcdFolder, data.Text(), data)
				}
			}
			c.part(etcd, c.everywhere()).kubeadmPod(document.Get("etcd", "local"))
			for _, k := range []component{apiServer, controllerManager, scheduler} {
				c.part(k, c.everywhere()).kubeadmPod(document.Get(string(k)))
			}
		case "InitConfiguration":
			c.registration(c.nodes[firstControlPlane:firstControlPlane+1], document.Get("nodeRegistration"))
		case "JoinConfiguration":
			c.registration(slices.Delete(slices.Clone(c.nodes), firstControlPlane, firstControlPlane+1), document.Get("nodeRegistration"))
		case "KubeletConfiguration":
			c.part(kubelet, c.everywhere()).configFrom(document)
		case "KubeProxyConfiguration":
			c.part(kubeProxy, c.everywhere()).configFrom(document)
		default:
			continue
		}
		input.Consume(document.Get("apiVersion"), document.Get("kind"))
		document.ExplainKeys(kubeadmReasons)
	}
}

func (c *conversion) registration(nodes []*clusterfile.Node, registration *input.Value) {
	for _, n := range nodes {
		c.part(kubelet, only(n)).kubeadmFlags(registration.Get("kubeletExtraArgs"))
		taints := registration.Get("taints")
		c.taints(n, taints)
		// A list of taints, even an empty one, replaces the control plane's.
		if taints.Is(yaml.SequenceNode) {
			c.setSchedulable(n, true)
		}
	}
}

func (p part) kubeadmPod(pod *input.Value) {
	pod.ConsumeEmpty()
	p.kubeadmFlags(pod.Get("extraArgs"))
	for _, use := range namedValues(pod.Get("extraEnvs")) {
		p.variable(use.name, use.text, use.from...)
	}
	p.volumes(pod.Get("extraVolumes"), func(*input.Value) (bool, *input.Value) { return false, nil })
}

// kubeadmFlags carries v1beta3's mapping or v1beta4's list.
func (p part) kubeadmFlags(flags *input.Value) {
	if flags.Is(yaml.SequenceNode) {
		p.flagUses(namedValues(flags))
	} else {
		p.flagMap(flags)
	}
}

// namedValues reads a list of name and value.
func namedValues(list *input.Value) []flagUse {
	var uses []flagUse
	for _, item := range list.List() {
		if name, text := item.Get("name"), item.Get("value"); name.Text() != "" && text.Is(yaml.ScalarNode) {
			uses = append(uses, flagUse{name.Text(), text.Text(), []*input.Value{name, text}})
		}
	}
	return uses
}

// volumes carries kubeadm's extraVolumes. For one without readOnly, fallback
// says whether it is, and which field said so.
func (p part) volumes(list *input.Value, fallback func(volume *input.Value) (bool, *input.Value)) {
	for _, volume := range list.List() {
		name, host, target, mode := volume.Get("name"), volume.Get("hostPath"), volume.Get("mountPath"), volume.Get("readOnly")
		readOnly, ok := mode.Boolean()
		if !ok {
			readOnly, mode = fallback(volume)
		}
		volume.Get("pathType").Explain("a mount has no type")
		mount := clusterfile.Mount{Name: name.Text(), HostPath: host.Text(), MountPath: target.Text(), ReadOnly: readOnly}
		p.mount(mount, name, host, target, mode)
	}
}
