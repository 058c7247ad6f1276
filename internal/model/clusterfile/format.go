package clusterfile

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Format writes a cluster file with only what differs from the defaults, and
// a Secret as its reference. It checks nothing: Parse the result for that.
//
// Each node must have all its settings, as after Parse. Groups are not read, and
// of the cluster's own Settings only KubeProxy and the kubelet's configuration,
// which joining nodes get. What all nodes share goes to the top level, and what
// those of one role share goes to a group.
func (c *Cluster) Format() ([]byte, error) {
	top := *c
	top.APIVersion, top.Kind, top.Groups, top.Nodes, top.Settings = APIVersion, Kind, nil, nil, Settings{}
	top.Network.SetDefaults(c.nodeAddresses())
	top.cloneUserWorkloads()
	for _, p := range top.placements() {
		p.withoutGroups(c.Nodes)
	}
	root := encode(top)
	var defaults Cluster
	defaults.Network.SetDefaults(c.nodeAddresses())
	yamltree.Subtract(root, yamltree.MappingOf("network", encode(defaults.Network)))

	shared, groups, nodes := top.distributeSettings(c.Nodes, c.Components.Kubelet.Config)
	proxy := encode(Settings{Components: Components{KubeProxy: c.Components.KubeProxy}})
	yamltree.Subtract(proxy, top.ownedSettings())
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

// DetachFiles moves binary content and private keys out of the cluster and into local files, since a
// cluster file cannot hold the first and should not hold the second. It returns the content of those
// files by name.
func (c *Cluster) DetachFiles() map[string][]byte {
	sources := map[string][]byte{}
	detachKey := func(owner, text string) Value {
		name := fmt.Sprintf("%s-%.4x.key", owner, sha256.Sum256([]byte(text)))
		sources[name] = []byte(text)
		return Value{Secret: &Secret{File: name}}
	}
	c.eachPart(func(part hostPart) {
		for name, v := range part.env {
			if certs.HoldsPrivateKey(v.Text) {
				part.env[name] = detachKey("variable", v.Text+"\n") // Reading a variable's file drops one newline.
			}
		}
		for _, f := range part.files {
			switch content := []byte(f.Content.Text); {
			case certs.HoldsPrivateKey(f.Content.Text):
				f.Content = detachKey(f.Name, f.Content.Text)
			case !utf8.Valid(content):
				name := fmt.Sprintf("%s-%.4x.bin", f.Name, sha256.Sum256(content))
				sources[name], f.Source, f.Content = content, name, Value{}
			}
		}
	})
	return sources
}

// distributeSettings puts each setting of the nodes in the widest place where it holds: the top level,
// the group of a role, or the node.
func (c *Cluster) distributeSettings(nodes []Node, kubelet json.RawMessage) (shared, groups, list *yaml.Node) {
	ownedFields, inherited := c.ownedSettings(), encode(Settings{Components: Components{Kubelet: Kubelet{Config: kubelet}}})
	yamltree.Subtract(inherited, ownedFields)
	var all, controlPlaneParts []*yaml.Node
	byRole := map[Role][]*yaml.Node{}
	parts := make([]*yaml.Node, len(nodes))
	for i, n := range nodes {
		general := n.Settings
		general.SSH, general.Maintenance = n.SSH.withoutDefaults(), nil
		general.SSH.Host = ""
		general.Components = Components{Kubelet: n.Components.Kubelet}
		all = append(all, encode(general))
		yamltree.Subtract(all[i], ownedFields)
		yamltree.Subtract(all[i], inherited)
		byRole[n.Role] = append(byRole[n.Role], all[i])

		// Workers ignore these parts, so they have no say in what is shared.
		parts[i] = yamltree.NewMapping()
		if n.Role == ControlPlane {
			components := n.Components
			components.Kubelet, components.KubeProxy = Kubelet{}, KubeProxy{}
			parts[i] = encode(Settings{Components: components})
			yamltree.Subtract(parts[i], ownedFields)
			controlPlaneParts = append(controlPlaneParts, parts[i])
		}
	}

	// At the top level, the control plane's taints would fall on a worker added later.
	shared, groups = yamltree.ExtractCommon(all, "taints"), yamltree.NewMapping()
	yamltree.Merge(shared, inherited)
	yamltree.Merge(shared, yamltree.ExtractCommon(controlPlaneParts))
	for _, role := range []Role{ControlPlane, Worker} {
		if len(byRole[role]) < 2 {
			continue
		}
		if group := yamltree.ExtractCommon(byRole[role]); len(group.Content) > 0 {
			yamltree.Merge(groups, yamltree.MappingOf(string(role), group))
		}
	}

	list = &yaml.Node{Kind: yaml.SequenceNode}
	for i, n := range nodes {
		head := Node{Name: n.Name, Address: n.Address, Role: n.Role, Settings: Settings{Maintenance: n.Maintenance}}
		if !strings.EqualFold(n.SSH.Host, cmp.Or(n.addressName, n.IP().String())) {
			head.SSH.Host = n.SSH.Host
		}
		if yamltree.ValueOf(groups, string(n.Role)) != nil {
			head.Groups = []string{string(n.Role)}
		}
		item := encode(head)
		if n.addressName != "" {
			yamltree.Merge(item, yamltree.MappingOf("address", yamltree.TextNode(n.addressName)))
		}
		yamltree.Merge(item, all[i])
		yamltree.Merge(item, parts[i])
		list.Content = append(list.Content, item)
	}
	return shared, groups, list
}

// ownedSettings returns the fields of upstream's configurations that Slipway sets itself, which a file
// need not repeat.
func (c *Cluster) ownedSettings() *yaml.Node {
	return encode(Settings{Components: Components{
		Scheduler: Scheduler{Config: c.OwnedSchedulerConfig()},
		Kubelet:   Kubelet{Config: c.OwnedKubeletConfig()},
		KubeProxy: KubeProxy{Config: c.OwnedKubeProxyConfig()},
	}})
}

// withoutDefaults undoes withDefaults, except that it keeps the host.
func (s SSH) withoutDefaults() SSH {
	s.Port = s.GivenPort()
	var hops Jumps
	for _, hop := range s.Jump {
		if hop.User == s.User && !hop.ownUser {
			hop.User = ""
		}
		if hop.IdentityFile == s.IdentityFile && !hop.ownIdentity {
			hop.IdentityFile = ""
		}
		if hop.KnownHostsFile == s.KnownHostsFile {
			hop.KnownHostsFile = ""
		}
		if hop.HostKeyChecking == s.HostKeyChecking {
			hop.HostKeyChecking = ""
		}
		if reflect.DeepEqual(hop.Passphrase, s.Passphrase) {
			hop.Passphrase = nil
		}
		hops = append(hops, hop.withoutDefaults())
	}
	s.Jump = hops
	return s
}
