package convert

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// The groups that kubespray knows, each with its older name.
var (
	controlPlaneGroups = []string{"kube_control_plane", "kube-master"}
	workerGroups       = []string{"kube_node", "kube-node"}
	reflectorGroups    = []string{"calico_rr", "calico-rr"}
)

func isKubespray(documents []*value) (found bool) {
	for _, document := range documents {
		document.walk(func(v *value) { found = found || slices.Contains(controlPlaneGroups, v.key) })
	}
	return found
}

func readKubespray(c *conversion, documents []*value) error {
	root := c.joinInventories(documents)
	inv, err := readInventory(root)
	if err != nil {
		return err
	}
	var members []*host
	for _, h := range inv.hosts {
		inv.joinKubesprayGroups(h)
		if h.isNode() {
			members = append(members, h)
		}
		if h.In("etcd") != h.In(controlPlaneGroups...) {
			c.notef("The etcd group differs from the control plane. Slipway runs etcd on every control-plane node, and only there.")
		}
	}
	firstControlPlane := slices.IndexFunc(members, func(h *host) bool { return h.In(controlPlaneGroups...) })
	switch {
	case firstControlPlane < 0:
		return root.errorf("no host is in the group kube_control_plane or kube-master")
	case len(members) > clusterfile.MaxNodes:
		return root.errorf("the inventory has %d nodes, and Kubernetes supports at most %d", len(members), clusterfile.MaxNodes)
	}
	if err := c.readVariableFiles(inv); err != nil {
		return err
	}

	for _, h := range inv.hosts {
		if !h.isNode() {
			h.explain("the host is in neither kube_control_plane nor kube_node")
		}
	}
	// As in kubespray, the first control-plane host speaks for the cluster.
	vars, bastion := members[firstControlPlane].variables(), inv.bastion()
	c.kubesprayCluster(vars)
	for _, h := range members {
		c.kubesprayNode(h, bastion)
	}
	c.fitFamilies()
	c.nodeMask(false, vars.get("kube_network_node_prefix"), "")
	c.nodeMask(true, vars.get("kube_network_node_prefix_ipv6"), "120")
	c.kubesprayDownloads(vars)
	for i, h := range members {
		c.setSchedulable(c.nodes[i], h.In(workerGroups...))
	}
	return nil
}

func (h *host) isNode() bool { return h.In(controlPlaneGroups...) || h.In(workerGroups...) }

// joinKubesprayGroups adds a host to the groups that kubespray derives from others.
func (inv *inventory) joinKubesprayGroups(h *host) {
	for _, names := range [][]string{controlPlaneGroups, workerGroups, reflectorGroups} {
		if h.In(names...) {
			h.Join(inv.Group(names[0]))
			h.Join(inv.Group("k8s_cluster"))
		}
	}
}

// explain gives the reason for all that the input has about a host. An entry
// without variables is listed even if its range has other hosts that are carried over.
func (h *host) explain(reason string) {
	for _, v := range h.values.of(slices.Concat(h.Inline, h.Files)) {
		v.choose(reason)
		if strings.Contains(v.key, "[") {
			v.refuse("not every host of the range is in kube_control_plane or kube_node")
		}
	}
}

func (c *conversion) kubesprayNode(h, bastion *host) {
	vars := h.variables()
	vars.explain()
	role := clusterfile.Worker
	if h.In(controlPlaneGroups...) {
		role = clusterfile.ControlPlane
	}
	l := vars.login()
	ip, accessIP := "ip", "access_ip"
	if c.firstFamily() == "IPv6" {
		ip, accessIP = "ip6", "access_ip6"
	}
	address, text := first(vars.get(ip), vars.get(accessIP)), cmp.Or(l.host.text(), h.name)
	if address != nil {
		text = address.text()
	} else if _, err := netip.ParseAddr(text); err == nil || l.host.given() {
		c.notef("A host without ip has the address that Ansible connects to. " +
			"kubespray takes that of the default route: check that they are the same.")
	}
	place := "the variable " + ip
	if address == nil && strings.Contains(h.mentions[0].key, "[") {
		place += " of host_vars/" + showKey(h.name) + ".yml" // One in the range's entry would be that of all its hosts.
	}
	n := c.addNode(role, h.mentions[0].value, first(address, l.host), text, place)
	vars.get(accessIP).consumeIf(text)
	c.secondAddress(n, vars.get("ip6"))
	c.kubesprayFolders(n, vars)

	name := vars.get("kube_override_hostname")
	if !c.nodeName(n, name, cmp.Or(name.text(), h.name)) && name.text() == "" {
		c.notef("%s is not a valid name for a node, which takes its host's own name instead.", showKey(h.name))
	}
	for _, m := range h.mentions {
		switch {
		case slices.Contains(reflectorGroups, m.group.Name):
			m.choose(reasonCNI)
		case m.group.Name == "etcd" && role == clusterfile.Worker && len(m.children) == 0:
			m.refuse("Slipway runs etcd only on control-plane nodes")
		default:
			m.consumeEmpty()
		}
	}

	if !l.host.given() && !c.set(only(n), func(s *clusterfile.Settings) { s.SSH.Host = h.name }) {
		c.notef("%s is not a name to connect to, so SSH goes to the node's address.", showKey(h.name))
	}
	c.login(n, l)
	c.notePassword(vars.get("ansible_password", "ansible_ssh_pass", "ansible_become_password", "ansible_become_pass"))
	if arguments := vars.get("ansible_ssh_common_args", "ansible_ssh_extra_args"); arguments.wantText() {
		c.sshArguments(n, arguments)
	}
	if bastion != nil && bastion != h && n.SSH.Jump == nil {
		c.kubesprayBastion(n, bastion)
	}
	c.nodeMetadata(n, vars.get("node_labels"), nil)
	c.taints(n, vars.get("node_taints"))
	c.part(kubelet, only(n)).kubesprayKubelet(vars)
	if role == clusterfile.ControlPlane {
		c.kubesprayControlPlane(only(n), vars)
	}
}
