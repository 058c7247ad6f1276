package convert

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// The groups that kubespray knows, each with its older name.
var (
	controlPlaneGroups = []string{"kube_control_plane", "kube-master"}
	workerGroups       = []string{"kube_node", "kube-node"}
	reflectorGroups    = []string{"calico_rr", "calico-rr"}
)

func isKubespray(documents []*value) (found bool) {
	documents[0].walk(func(v *value) { found = found || slices.Contains(controlPlaneGroups, v.key) })
	return found
}

var kubesprayReasons = map[string]string{
	"ansible_become":                     "Slipway uses sudo unless it logs in as root",
	"ansible_python_interpreter":         "Slipway needs no Python",
	"etcd_member_name":                   "a member has its node's name",
	"etcd_deployment_type":               "Slipway runs etcd as a static pod",
	"access_ip":                          "a node has one address",
	"ip6":                                reasonIPv6,
	"kube_pods_subnet_ipv6":              reasonIPv6,
	"kube_service_addresses_ipv6":        reasonIPv6,
	"kube_network_plugin":                reasonCNI,
	"kube_proxy_mode":                    reasonProxyMode,
	"container_manager":                  reasonRuntime,
	"kube_oidc_auth":                     reasonOIDC,
	"kubernetes_audit":                   reasonAudit,
	"kube_encrypt_secret_data":           reasonEncrypts,
	"loadbalancer_apiserver_localhost":   "Slipway has its own balancer on each host",
	"kube_apiserver_port":                "the API servers listen on 6443",
	"kube_vip_enabled":                   "Slipway runs no kube-vip",
	"apiserver_loadbalancer_domain_name": "there is no loadbalancer_apiserver",
}

func readKubespray(c *conversion, documents []*value) error {
	inv, err := readInventory(documents[0])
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
		return documents[0].errorf("no host is in the group kube_control_plane or kube-master")
	case len(members) > clusterfile.MaxNodes:
		return documents[0].errorf("the inventory has %d nodes, and Kubernetes supports at most %d", len(members), clusterfile.MaxNodes)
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
	c.kubesprayCluster(members[firstControlPlane].variables())
	for _, h := range members {
		c.kubesprayNode(h, inv.hostNamed["bastion"])
	}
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
		v.explain(reason)
		if strings.Contains(v.key, "[") {
			v.refuse("not every host of the range is in kube_control_plane or kube_node")
		}
	}
}

func (c *conversion) kubesprayCluster(vars variables) {
	c.name(vars.get("cluster_name"), "cluster.local")
	c.version(vars.get("kube_version"), vars.get("kube_version").text())
	c.ranges(vars.get("kube_pods_subnet"), "10.233.64.0/18", vars.get("kube_service_addresses"), "10.233.0.0/18")
	c.dnsDomain(vars.get("dns_domain", "cluster_name"))
	if domain := vars["dns_domain"]; vars["cluster_name"] == nil && ansible.Reference.ReplaceAllString(domain.text(), "$1") == "cluster_name" {
		domain.refusals, domain.carried = nil, true // both are the default
	}
	c.noteNetwork("kubespray's, which is Calico by default", "kubespray's default, ipvs")

	c.extraNames(vars.get("supplementary_addresses_in_ssl_keys").list()...)
	balancer := vars.get("loadbalancer_apiserver")
	if vip, _ := vars.get("kube_vip_enabled").boolean(); vip {
		balancer.explain("kube-vip holds this address, and Slipway runs none")
	} else if balancer.given() {
		// kubespray puts the name in /etc/hosts, so DNS need not have it.
		name := vars.get("apiserver_loadbalancer_domain_name")
		c.endpoint(first(balancer.get("address"), name), balancer.get("port"))
		c.extraNames(name)
	}
	c.part(kubeProxy, scope{&c.cluster.Settings}).gateFields(vars.gates("kube_proxy_feature_gates"))
}

func (c *conversion) kubesprayNode(h, bastion *host) {
	vars := h.variables()
	for name, reason := range kubesprayReasons {
		vars[name].explain(reason)
	}
	role := clusterfile.Worker
	if h.In(controlPlaneGroups...) {
		role = clusterfile.ControlPlane
	}
	l := vars.login()
	address, text := first(vars.get("ip"), vars.get("access_ip")), cmp.Or(l.host.text(), h.name)
	if address != nil {
		text = address.text()
	} else if _, err := netip.ParseAddr(text); err == nil {
		c.notef("A host without ip has the address that Ansible connects to. " +
			"kubespray takes that of the default route: check that they are the same.")
	}
	n := c.addNode(role, h.mentions[0].value, address, text, "the variable ip")
	if access := vars.get("access_ip"); access.text() == text {
		consume(access)
	}

	name := vars.get("kube_override_hostname")
	if !c.nodeName(n, name, cmp.Or(name.text(), h.name)) && name.text() == "" {
		c.notef("%s is not a valid name for a node, which takes its host's own name instead.", showKey(h.name))
	}
	for _, m := range h.mentions {
		switch {
		case slices.Contains(reflectorGroups, m.group.Name):
			m.explain(reasonCNI)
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
