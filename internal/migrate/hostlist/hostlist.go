// Package hostlist turns what other tools know about hosts into the nodes of a cluster file. It only rearranges: each
// value keeps its file and line, and the cluster file's own rules check the result. It does no I/O of its own.
package hostlist

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Printed reads what a user's command prints: a list of nodes, a mapping with the key nodes, or Terraform's outputs.
func Printed(data []byte, from yamltree.Origin) (yamltree.Document, error) {
	return read(data, from, func(root *yamltree.Element) []*yaml.Node {
		switch {
		case root.Is(yaml.SequenceNode):
			return nodesOf(root)
		case root.Get("nodes").Present():
			return nodesOf(root.Get("nodes"))
		case !hasHostOutput(root):
			root.Fail("must be a list of nodes, a mapping with the key nodes, or what terraform output -json prints")
		}
		return terraformHosts(root)
	})
}

func read(data []byte, from yamltree.Origin, hosts func(root *yamltree.Element) []*yaml.Node) (yamltree.Document, error) {
	document, err := yamltree.ReadOne(data, "it is empty, and so lists no host")
	if err != nil {
		return yamltree.Document{}, yamltree.InFile(from.Name, err)
	}
	root := yamltree.NewRoot(document, nil)
	nodes := hosts(root)
	return newDocument(nodes, from), yamltree.InFile(from.Name, root.Problems().Err())
}

// nodesOf reads nodes in Slipway's own shape: a list, or a mapping by name, as Terraform's for_each gives.
func nodesOf(e *yamltree.Element) (nodes []*yaml.Node) {
	if e.Given() && !e.Is(yaml.MappingNode) {
		e.Expect(yaml.SequenceNode, "a list of nodes")
	}
	for _, item := range e.Children {
		node := item.Node()
		if item.Expect(yaml.MappingNode, "a node, with an address and a role") && !item.Get("name").Present() {
			set(node, "name", textAt(node, item.Name()))
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func newDocument(nodes []*yaml.Node, from yamltree.Origin) yamltree.Document {
	start := &yaml.Node{Line: 1, Column: 1}
	root := mappingAt(start)
	set(root, "nodes", listAt(start, nodes...))
	return yamltree.NewDocument(root, from)
}

// placed gives a new node the position of the one that it stands for.
func placed(n, at *yaml.Node) *yaml.Node {
	n.Line, n.Column, n.Tag = at.Line, max(at.Column, 1), n.ShortTag()
	return n
}

func textAt(at *yaml.Node, text string) *yaml.Node { return placed(yamltree.TextNode(text), at) }

func mappingAt(at *yaml.Node) *yaml.Node { return placed(yamltree.NewMapping(), at) }

func listAt(at *yaml.Node, items ...*yaml.Node) *yaml.Node {
	return placed(&yaml.Node{Kind: yaml.SequenceNode, Content: items}, at)
}

func isEmpty(n *yaml.Node) bool {
	return n == nil || n.Tag == "!!null" || n.Kind != yaml.SequenceNode && n.Value == "" && len(n.Content) == 0
}

// set adds a key to a mapping, unless its value is empty, so that the cluster file's own setting counts.
func set(mapping *yaml.Node, key string, value *yaml.Node) {
	if !isEmpty(value) {
		mapping.Content = append(mapping.Content, textAt(value, key), value)
	}
}

// nodeName is a host's name in lower case, as the kubelet has it.
func nodeName(name *yaml.Node) *yaml.Node {
	if isEmpty(name) || name.Kind != yaml.ScalarNode {
		return name
	}
	return textAt(name, strings.ToLower(name.Value))
}

// runsWorkloads is the taint that lets a control-plane node run workloads.
const runsWorkloads = "node-role.kubernetes.io/control-plane-"
