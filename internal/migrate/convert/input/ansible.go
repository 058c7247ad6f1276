package input

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
)

// Inventory is Ansible's hosts and groups, in terms of values, which know whether they were carried over.
type Inventory struct {
	*ansible.Inventory
	values mirrored
	Hosts  []*Host
}

// Host is one of an inventory's, with its entry in each group.
type Host struct {
	*ansible.Host
	values   mirrored
	Mentions []mention
}

// mention is a host's entry in a group.
type mention struct {
	*Value
	Group *ansible.Group
}

// mirrored has the value for each node that the package ansible was given.
type mirrored map[*yaml.Node]*Value

func (m mirrored) mirror(v *Value) *yaml.Node {
	n := &yaml.Node{Kind: v.kind, Tag: v.tag, Value: v.scalar, Line: v.line}
	for _, child := range v.Keys() {
		n.Content = append(n.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: child.Key}, m.mirror(child))
	}
	m[n] = v
	return n
}

func (m mirrored) of(nodes []*yaml.Node) []*Value {
	return lists.Map(nodes, func(n *yaml.Node) *Value { return m[n] })
}

// readINI returns the tree of the same inventory in YAML, except that groups and hosts may be repeated.
func readINI(file, text string) (*Value, error) {
	tree, err := ansible.ReadINI(text)
	if fault, ok := errors.AsType[*ansible.Error](err); ok {
		return nil, Errors{{File: file, Line: fault.At.Line, Reason: fault.Reason}}
	}
	root := &Value{source: &source{file: file, ansible: true}}
	return root, root.fillINI(tree)
}

func (v *Value) fillINI(n *yaml.Node) error {
	if n.Kind != yaml.MappingNode || n.Style == yaml.FlowStyle {
		return v.fill(n)
	}
	v.kind, v.tag = yaml.MappingNode, ""
	for pair := range slices.Chunk(n.Content, 2) {
		if err := v.add(pair[0].Value, pair[0].Line).fillINI(pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// ReadInventory reads the hosts and groups of a document.
func ReadInventory(root *Value) (*Inventory, error) {
	root.ansible = true
	inv := &Inventory{values: mirrored{}}
	var err error
	inv.Inventory, err = ansible.Read(inv.values.mirror(root))
	if fault, ok := errors.AsType[*ansible.Error](err); ok {
		return nil, inv.values[fault.At].Errorf("%s", fault.Reason)
	} else if loop, ok := errors.AsType[*ansible.LoopError](err); ok {
		return nil, root.Errorf("%v", &ansible.LoopError{Group: ShowKey(loop.Group)})
	}
	for _, g := range inv.Groups {
		for _, entry := range inv.values.of(g.Entries) {
			consumeGroup(entry)
		}
	}
	for _, read := range inv.Inventory.Hosts {
		h := &Host{Host: read, values: inv.values}
		for _, m := range read.Mentions {
			inv.values[m.Entry].addPort(m.Port)
			h.Mentions = append(h.Mentions, mention{inv.values[m.Entry], m.Group})
		}
		inv.Hosts = append(inv.Hosts, h)
	}
	return inv, nil
}

// consumeGroup consumes what only gives a group its shape.
func consumeGroup(entry *Value) {
	entry.ConsumeEmpty()
	for _, key := range []string{"hosts", "vars", "children"} {
		entry.Get(key).ConsumeEmpty()
	}
	priority := entry.Get("vars", ansible.PriorityVariable)
	if _, err := strconv.Atoi(priority.Text()); err == nil {
		Consume(priority)
	}
}

// tagPort marks the variable that NAME:PORT stands for.
const tagPort = "port"

// addPort makes the port, if there is one, the weakest of the variables of a host's entry.
func (v *Value) addPort(text string) {
	if text == "" || len(v.children) > 0 && v.children[0].tag == tagPort {
		return
	}
	v.kind, v.tag = yaml.MappingNode, ""
	port := v.add("ansible_port", v.line)
	port.tag, port.scalar = tagPort, text
	v.children = slices.Insert(v.children[:port.Index], 0, port)
	for i, child := range v.children {
		child.Index = i
	}
}

// Own returns all that the input has about this host alone: its entries and its files.
func (h *Host) Own() []*Value { return h.values.of(slices.Concat(h.Inline, h.Files)) }

// Variables are those of one host, by name.
type Variables map[string]*Value

// Variables follows Ansible's precedence. A mapping is replaced, not merged.
func (h *Host) Variables() Variables {
	vars := Variables{}
	for _, layer := range h.values.of(h.AllLayers()) {
		for _, v := range layer.Keys() {
			weaker := vars[v.Key]
			if v.tag == tagPort && layer != h.Mentions[0].Value {
				if weaker.Text() == v.Text() {
					Consume(v)
				}
				v.Explain("Ansible takes a port only from the first entry of a host")
				continue
			}
			if weaker != nil && weaker.hint == "" {
				weaker.Explain(OverriddenBy(v))
			}
			vars[v.Key] = v
		}
	}
	return vars
}

// Get returns the first of the variables that is set, or nil. Of templates, it
// follows only one that is nothing but another variable.
func (vars Variables) Get(names ...string) *Value {
	var v *Value
	for _, name := range names {
		v = cmp.Or(v, vars[name])
	}
	var chain []*Value
	for target := v; target != nil && !slices.Contains(chain, target); {
		parts := ansible.Reference.FindStringSubmatch(target.Text())
		if parts == nil {
			for _, referrer := range chain {
				target.referrers = lists.AppendNew(target.referrers, referrer)
			}
			return target
		}
		chain, target = append(chain, target), vars[parts[1]]
	}
	return v
}

// IsOn reads a switch without consuming it.
func (vars Variables) IsOn(name string) bool { return vars.Get(name).Says(true) }
