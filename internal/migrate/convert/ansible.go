package convert

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
)

// inventory is Ansible's hosts and groups, in terms of values, which know whether they were carried over.
type inventory struct {
	*ansible.Inventory
	values    mirrored
	hosts     []*host
	hostNamed map[string]*host
}

type host struct {
	*ansible.Host
	values   mirrored
	name     string
	mentions []mention
}

// mention is a host's entry in a group.
type mention struct {
	*value
	group *ansible.Group
}

// mirrored has the value for each node that the package ansible was given.
type mirrored map[*yaml.Node]*value

func (m mirrored) mirror(v *value) *yaml.Node {
	n := &yaml.Node{Kind: v.kind, Tag: v.tag, Value: v.scalar, Line: v.line}
	for _, child := range v.keys() {
		n.Content = append(n.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: child.key}, m.mirror(child))
	}
	m[n] = v
	return n
}

func (m mirrored) of(nodes []*yaml.Node) (values []*value) {
	for _, n := range nodes {
		values = append(values, m[n])
	}
	return values
}

// readINI returns the tree of the same inventory in YAML, except that groups and hosts may be repeated.
func readINI(file, text string) (*value, error) {
	tree, err := ansible.ReadINI(text)
	if fault, ok := errors.AsType[*ansible.Error](err); ok {
		return nil, Errors{{File: file, Line: fault.At.Line, Reason: fault.Reason}}
	}
	root := &value{source: &source{file: file, ansible: true}}
	return root, root.fillINI(tree)
}

func (v *value) fillINI(n *yaml.Node) error {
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

func readInventory(root *value) (*inventory, error) {
	root.ansible = true
	inv := &inventory{values: mirrored{}}
	var err error
	inv.Inventory, err = ansible.Read(inv.values.mirror(root))
	if fault, ok := errors.AsType[*ansible.Error](err); ok {
		return nil, inv.values[fault.At].errorf("%s", fault.Reason)
	} else if loop, ok := errors.AsType[*ansible.LoopError](err); ok {
		return nil, root.errorf("%v", &ansible.LoopError{Group: showKey(loop.Group)})
	}
	for _, g := range inv.Groups {
		for _, entry := range inv.values.of(g.Entries) {
			consumeGroup(entry)
		}
	}
	for _, read := range inv.Hosts {
		h := &host{Host: read, values: inv.values, name: read.Name}
		for _, m := range read.Mentions {
			inv.values[m.Entry].addPort(m.Port)
			h.mentions = append(h.mentions, mention{inv.values[m.Entry], m.Group})
		}
		inv.hosts = append(inv.hosts, h)
		put(&inv.hostNamed, h.name, h)
	}
	return inv, nil
}

// consumeGroup consumes what only gives a group its shape.
func consumeGroup(entry *value) {
	entry.consumeEmpty()
	for _, key := range []string{"hosts", "vars", "children"} {
		entry.get(key).consumeEmpty()
	}
	priority := entry.get("vars", ansible.PriorityVariable)
	if _, err := strconv.Atoi(priority.text()); err == nil {
		consume(priority)
	}
}

// tagPort marks the variable that NAME:PORT stands for.
const tagPort = "port"

// addPort makes the port, if there is one, the weakest of the variables of a host's entry.
func (v *value) addPort(text string) {
	if text == "" || len(v.children) > 0 && v.children[0].tag == tagPort {
		return
	}
	v.kind, v.tag = yaml.MappingNode, ""
	port := v.add("ansible_port", v.line)
	port.tag, port.scalar = tagPort, text
	v.children = slices.Insert(v.children[:port.index], 0, port)
	for i, child := range v.children {
		child.index = i
	}
}

// variables are those of one host, by name.
type variables map[string]*value

// variables follows Ansible's precedence. A mapping is replaced, not merged.
func (h *host) variables() variables {
	vars := variables{}
	for _, layer := range h.values.of(h.AllLayers()) {
		for _, v := range layer.keys() {
			weaker := vars[v.key]
			if v.tag == tagPort && layer != h.mentions[0].value {
				if weaker.text() == v.text() {
					consume(v)
				}
				v.explain("Ansible takes a port only from the first entry of a host")
				continue
			}
			if weaker != nil && weaker.hint == "" {
				weaker.explain(overriddenBy(v))
			}
			vars[v.key] = v
		}
	}
	return vars
}

// get returns the first of the variables that is set, or nil. Of templates, it
// follows only one that is nothing but another variable.
func (vars variables) get(names ...string) *value {
	var v *value
	for _, name := range names {
		v = cmp.Or(v, vars[name])
	}
	var chain []*value
	for target := v; target != nil && !slices.Contains(chain, target); {
		parts := ansible.Reference.FindStringSubmatch(target.text())
		if parts == nil {
			for _, referrer := range chain {
				target.referrers = appendNew(target.referrers, referrer)
			}
			return target
		}
		chain, target = append(chain, target), vars[parts[1]]
	}
	return v
}
