package convert

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// The groups that kubespray knows, each with its older name.
var (
	controlPlaneGroups = []string{"kube_control_plane", "kube-master"}
	workerGroups       = []string{"kube_node", "kube-node"}
	reflectorGroups    = []string{"calico_rr", "calico-rr"}
)

func isKubespray(documents []*input.Value) (found bool) {
	for _, document := range documents {
		document.Walk(func(v *input.Value) { found = found || slices.Contains(controlPlaneGroups, v.Key) })
	}
	return found
}

func readKubespray(c *conversion, documents []*input.Value) error {
	root, files := documents[0], []string{}
	if c.in.File == input.WholeFolder {
		root, files = input.JoinInventories(documents)
	}
	if len(files) > 1 {
		c.notef("The hosts are those of %s together. Import one file to have only its hosts.", strings.Join(files, " and "))
	}
	inv, err := input.ReadInventory(root)
	if err != nil {
		return err
	}
	var members []*input.Host
	for _, h := range inv.Hosts {
		joinKubesprayGroups(inv, h)
		if isNode(h) {
			members = append(members, h)
		}
		if h.In("etcd") != h.In(controlPlaneGroups...) {
			c.notef("The etcd group differs from the control plane. Slipway runs etcd on every control-plane node, and only there.")
		}
	}
	firstControlPlane := slices.IndexFunc(members, func(h *input.Host) bool { return h.In(controlPlaneGroups...) })
	switch {
	case firstControlPlane < 0:
		return root.Errorf("no host is in the group kube_control_plane or kube-master")
	case len(members) > clusterfile.MaxNodes:
		return root.Errorf("the inventory has %d nodes, and Kubernetes supports at most %d", len(members), clusterfile.MaxNodes)
	}
	read, err := inv.ReadVariableFiles(c.in.Folder)
	if err != nil {
		return err
	}
	c.roots = append(c.roots, read...)

	for _, h := range inv.Hosts {
		if !isNode(h) {
			explainHost(h, "the host is in neither kube_control_plane nor kube_node")
		}
	}
	// As in kubespray, the first control-plane host speaks for the cluster.
	vars, bastion := members[firstControlPlane].Variables(), findBastion(inv.Hosts)
	c.kubesprayCluster(vars)
	for _, h := range members {
		c.kubesprayNode(h, bastion)
	}
	c.fitFamilies()
	c.nodeMask(false, vars.Get("kube_network_node_prefix"), "")
	c.nodeMask(true, vars.Get("kube_network_node_prefix_ipv6"), "120")
	c.kubesprayDownloads(vars)
	for i, h := range members {
		c.setSchedulable(c.nodes[i], h.In(workerGroups...))
	}
	return nil
}

func isNode(h *input.Host) bool { return h.In(controlPlaneGroups...) || h.In(workerGroups...) }

// joinKubesprayGroups adds a host to the groups that kubespray derives from others.
func joinKubesprayGroups(inv *input.Inventory, h *input.Host) {
	for _, names := range [][]string{controlPlaneGroups, workerGroups, reflectorGroups} {
		if h.In(names...) {
			h.Join(inv.Group(names[0]))
			h.Join(inv.Group("k8s_cluster"))
		}
	}
}

// explainHost gives the reason for all that the input has about a host. An entry
// without variables is listed even if its range has other hosts that are carried over.
func explainHost(h *input.Host, reason string) {
	for _, v := range h.Own() {
		v.Choose(reason)
		if strings.Contains(v.Key, "[") {
			v.Refuse("not every host of the range is in kube_control_plane or kube_node")
		}
	}
}

func (c *conversion) kubesprayNode(h, bastion *input.Host) {
	vars := h.Variables()
	c.explainVariables(vars)
	role := clusterfile.Worker
	if h.In(controlPlaneGroups...) {
		role = clusterfile.ControlPlane
	}
	l := ansibleLogin(vars)
	ip, accessIP := "ip", "access_ip"
	if c.firstFamily() == "IPv6" {
		ip, accessIP = "ip6", "access_ip6"
	}
	address, text := input.First(vars.Get(ip), vars.Get(accessIP)), cmp.Or(l.host.Text(), h.Name)
	if address != nil {
		text = address.Text()
	} else if _, err := netip.ParseAddr(text); err == nil || l.host.Given() {
		c.notef("A host without ip has the address that Ansible connects to. " +
			"kubespray takes that of the default route: check that they are the same.")
	}
	place := "the variable " + ip
	if address == nil && strings.Contains(h.Mentions[0].Key, "[") {
		place += " of host_vars/" + input.ShowKey(h.Name) + ".yml" // One in the range's entry would be that of all its hosts.
	}
	n := c.addNode(role, h.Mentions[0].Value, input.First(address, l.host), text, place)
	vars.Get(accessIP).ConsumeIf(text)
	c.secondAddress(n, vars.Get("ip6"))
	c.kubesprayFolders(n, vars)

	name := vars.Get("kube_override_hostname")
	if !c.nodeName(n, name, cmp.Or(name.Text(), h.Name)) && name.Text() == "" {
		c.notef("%s is not a valid name for a node, which takes its host's own name instead.", input.ShowKey(h.Name))
	}
	for _, m := range h.Mentions {
		switch {
		case slices.Contains(reflectorGroups, m.Group.Name):
			m.Choose(reasonCNI)
		case m.Group.Name == "etcd" && role == clusterfile.Worker && !m.HasChildren():
			m.Refuse("Slipway runs etcd only on control-plane nodes")
		default:
			m.ConsumeEmpty()
		}
	}

	if !l.host.Given() && !c.set(only(n), func(s *clusterfile.Settings) { s.SSH.Host = h.Name }) {
		c.notef("%s is not a name to connect to, so SSH goes to the node's address.", input.ShowKey(h.Name))
	}
	c.login(n, l)
	c.notePassword(vars.Get("ansible_password", "ansible_ssh_pass", "ansible_become_password", "ansible_become_pass"))
	if arguments := vars.Get("ansible_ssh_common_args", "ansible_ssh_extra_args"); arguments.WantText() {
		c.sshArguments(n, arguments)
	}
	if bastion != nil && bastion != h && n.SSH.Jump == nil {
		c.kubesprayBastion(n, bastion)
	}
	c.nodeMetadata(n, vars.Get("node_labels"), nil)
	c.taints(n, vars.Get("node_taints"))
	c.part(kubelet, only(n)).kubesprayKubelet(vars)
	if role == clusterfile.ControlPlane {
		c.kubesprayControlPlane(only(n), vars)
	}
}
