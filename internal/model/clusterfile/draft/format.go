// Package draft writes a cluster file for a cluster that was built in code, as import and adopt do, and tells what the
// parser would have against a setting before it is put in.
package draft

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Format writes a cluster file with only what differs from the defaults, and
// a Secret as its reference. It checks nothing: Parse the result for that.
//
// Each node must have all its settings, as after Parse. Groups are not read, and
// of the cluster's own Settings only KubeProxy and the kubelet's configuration,
// which joining nodes get. What all nodes share goes to the top level, and what
// those of one role share goes to a group.
func Format(c *clusterfile.Cluster) ([]byte, error) {
	top, addresses := c.WithoutGroups(), lists.Map(c.Nodes, func(n clusterfile.Node) networking.Addresses { return n.Address })
	top.APIVersion, top.Kind, top.Nodes, top.Settings = clusterfile.APIVersion, clusterfile.Kind, nil, clusterfile.Settings{}
	top.Network.SetDefaults(addresses)
	root := encode(top)
	var defaults clusterfile.Cluster
	defaults.Network.SetDefaults(addresses)
	yamltree.Subtract(root, yamltree.MappingOf("network", encode(defaults.Network)))

	shared, groups, nodes := distributeSettings(&top, c.Nodes, c.Components.Kubelet.Config)
	proxy := encode(clusterfile.Settings{Components: clusterfile.Components{KubeProxy: c.Components.KubeProxy}})
	yamltree.Subtract(proxy, ownedSettings(&top))
	yamltree.Merge(shared, proxy)
	yamltree.Merge(root, shared)
	if len(groups.Content) > 0 {
		yamltree.Merge(root, yamltree.MappingOf("groups", groups))
	}
	yamltree.Merge(root, yamltree.MappingOf("nodes", nodes))

	text, err := yamltree.Write(root)
	if err != nil {
		return nil, fmt.Errorf("write the cluster file: %w", err)
	}
	return text, nil
}

// distributeSettings puts each setting of the nodes in the widest place where it holds: the top level,
// the group of a role, or the node.
func distributeSettings(c *clusterfile.Cluster, nodes []clusterfile.Node, kubelet json.RawMessage) (shared, groups, list *yaml.Node) {
	ownedFields := ownedSettings(c)
	inherited := encode(clusterfile.Settings{Components: clusterfile.Components{Kubelet: clusterfile.Kubelet{Config: kubelet}}})
	yamltree.Subtract(inherited, ownedFields)
	var all, controlPlaneParts []*yaml.Node
	byRole := map[clusterfile.Role][]*yaml.Node{}
	parts := make([]*yaml.Node, len(nodes))
	for i, n := range nodes {
		general := n.Settings
		general.SSH, general.Maintenance = n.SSH.WithoutDefaults(), nil
		general.SSH.Host = ""
		general.Components = clusterfile.Components{Kubelet: n.Components.Kubelet}
		all = append(all, encode(general))
		yamltree.Subtract(all[i], ownedFields)
		yamltree.Subtract(all[i], inherited)
		byRole[n.Role] = append(byRole[n.Role], all[i])

		// Workers ignore these parts, so they have no say in what is shared.
		parts[i] = yamltree.NewMapping()
		if n.Role == clusterfile.ControlPlane {
			components := n.Components
			components.Kubelet, components.KubeProxy = clusterfile.Kubelet{}, clusterfile.KubeProxy{}
			parts[i] = encode(clusterfile.Settings{Components: components})
			yamltree.Subtract(parts[i], ownedFields)
			controlPlaneParts = append(controlPlaneParts, parts[i])
		}
	}

	// At the top level, the control plane's taints would fall on a worker added later.
	shared, groups = yamltree.ExtractCommon(all, "taints"), yamltree.NewMapping()
	yamltree.Merge(shared, inherited)
	yamltree.Merge(shared, yamltree.ExtractCommon(controlPlaneParts))
	for _, role := range []clusterfile.Role{clusterfile.ControlPlane, clusterfile.Worker} {
		if len(byRole[role]) < 2 {
			continue
		}
		if group := yamltree.ExtractCommon(byRole[role]); len(group.Content) > 0 {
			yamltree.Merge(groups, yamltree.MappingOf(string(role), group))
		}
	}

	list = &yaml.Node{Kind: yaml.SequenceNode}
	for i, n := range nodes {
		head := clusterfile.Node{Name: n.Name, Address: n.Address, Role: n.Role, Settings: clusterfile.Settings{Maintenance: n.Maintenance}}
		if !strings.EqualFold(n.SSH.Host, cmp.Or(n.AddressName(), n.IP().String())) {
			head.SSH.Host = n.SSH.Host
		}
		if yamltree.ValueOf(groups, string(n.Role)) != nil {
			head.Groups = []string{string(n.Role)}
		}
		item := encode(head)
		if n.AddressName() != "" {
			yamltree.Merge(item, yamltree.MappingOf("address", yamltree.TextNode(n.AddressName())))
		}
		yamltree.Merge(item, all[i])
		yamltree.Merge(item, parts[i])
		list.Content = append(list.Content, item)
	}
	return shared, groups, list
}

// ownedSettings returns the fields of upstream's configurations that Slipway sets itself, which a file
// need not repeat.
func ownedSettings(c *clusterfile.Cluster) *yaml.Node {
	return encode(clusterfile.Settings{Components: clusterfile.Components{
		Scheduler: clusterfile.Scheduler{Config: c.OwnedSchedulerConfig()},
		Kubelet:   clusterfile.Kubelet{Config: c.OwnedKubeletConfig()},
		KubeProxy: clusterfile.KubeProxy{Config: c.OwnedKubeProxyConfig()},
	}})
}
