package hostlist

import (
	"cmp"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Terraform reads what terraform output -json prints. Other outputs may be secret, and are never looked at.
func Terraform(data []byte, from yamltree.Origin) (yamltree.Document, error) {
	return read(data, from, func(root *yamltree.Element) []*yaml.Node {
		if !hasHostOutput(root) {
			root.Fail("there is no output slipway_nodes or kubeone_hosts; apply the configuration, and take all of output -json")
		}
		return terraformHosts(root)
	})
}

func hasHostOutput(outputs *yamltree.Element) bool {
	return outputs.Get("slipway_nodes", "value").Present() || outputs.Get("kubeone_hosts", "value").Present()
}

func terraformHosts(outputs *yamltree.Element) []*yaml.Node {
	if own := outputs.Get("slipway_nodes", "value"); own.Present() {
		return nodesOf(own)
	}
	nodes := kubeOneHosts(outputs.Get("kubeone_hosts", "value", "control_plane"), clusterfile.ControlPlane)
	workers := outputs.Get("kubeone_static_workers", "value")
	if workers.Given() {
		workers.Expect(yaml.MappingNode, "a mapping of groups of hosts")
	}
	for _, group := range workers.Keys() {
		nodes = append(nodes, kubeOneHosts(group, clusterfile.Worker)...)
	}
	return nodes
}

// kubeOneHosts reads a group of hosts, which has a list for each thing that differs between them.
func kubeOneHosts(group *yamltree.Element, role clusterfile.Role) (nodes []*yaml.Node) {
	if !group.Given() || !group.Expect(yaml.MappingNode, "a mapping with private_address or public_address") {
		return nil
	}
	private, public, names := group.Get("private_address"), group.Get("public_address"), group.Get("hostnames")
	count := max(len(private.Items()), len(public.Items()), len(names.Items()))
	for _, list := range []*yamltree.Element{private, public, names} {
		if list.Given() && list.Expect(yaml.SequenceNode, "a list") && len(list.Items()) > 0 && len(list.Items()) < count {
			list.Fail("has %d items, and the group has %d hosts", len(list.Items()), count)
		}
	}
	if count > clusterfile.MaxNodes {
		group.Fail("has %d hosts, and Kubernetes supports at most %d", count, clusterfile.MaxNodes)
		return nil
	}
	// The hosts share these, so that their size does not multiply before it is measured.
	login, labels, untaint := kubeOneLogin(group), group.Get("labels").Node(), group.Get("untaint")
	for i := range count {
		address := cmp.Or(item(private, i), item(public, i))
		if address == nil {
			group.Fail("host %d has neither a private_address nor a public_address", i+1)
			return nil
		}
		node, ssh := mappingAt(address), mappingAt(address)
		set(node, "name", nodeName(item(names, i)))
		set(node, "address", address)
		set(node, "role", textAt(address, string(role)))
		set(ssh, "host", item(public, i))
		ssh.Content = append(ssh.Content, login.Content...)
		set(node, "ssh", ssh)
		set(node, "labels", labels)
		if untaint.Text() == "true" {
			set(node, "taints", listAt(address, textAt(address, runsWorkloads)))
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// item returns an item of a list, or nil if it is missing or empty.
func item(list *yamltree.Element, i int) *yaml.Node {
	if i >= len(list.Items()) || isEmpty(list.Items()[i].Node()) {
		return nil
	}
	return list.Items()[i].Node()
}

func kubeOneLogin(group *yamltree.Element) *yaml.Node {
	login := yamltree.NewMapping()
	set(login, "user", group.Get("ssh_user").Node())
	set(login, "port", kubeOnePort(group.Get("ssh_port")))
	set(login, "identityFile", group.Get("ssh_private_key_file").Node())
	if bastion := group.Get("bastion").Node(); !isEmpty(bastion) {
		jump := mappingAt(bastion)
		set(jump, "host", bastion)
		set(jump, "user", group.Get("bastion_user").Node())
		set(jump, "port", kubeOnePort(group.Get("bastion_port")))
		set(jump, "identityFile", group.Get("bastion_private_key_file").Node())
		set(login, "jump", jump)
	}
	return login
}

// kubeOnePort returns nil for 0, which stands for the default.
func kubeOnePort(e *yamltree.Element) *yaml.Node {
	if e.Text() == "0" {
		return nil
	}
	return e.Node()
}
