package hostlist

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// inventory is an Ansible inventory that is being read.
type inventory struct {
	from yamltree.Origin
	// origins has the file of each node that is not from the inventory itself.
	origins map[*yaml.Node]yamltree.Origin
	// checked has the values that were searched for templates, since many hosts may share one.
	checked  map[*yaml.Node]bool
	problems yamltree.Problems
}

// Ansible reads an inventory in INI or YAML. The folder has its group_vars and host_vars.
func Ansible(data []byte, folder fs.FS, from yamltree.Origin) (yamltree.Document, error) {
	inv := &inventory{from: from, origins: map[*yaml.Node]yamltree.Origin{}, checked: map[*yaml.Node]bool{}}
	hosts, err := inv.readHosts(data, folder)
	if fault, ok := errors.AsType[*ansible.Error](err); ok {
		err = yamltree.Problems{inv.problem(fault.At, fault.Reason)}
	}
	if err != nil {
		return yamltree.Document{}, err
	}
	var nodes []*yaml.Node
	for _, h := range hosts {
		if node := inv.node(h); node != nil {
			nodes = append(nodes, node)
		}
	}
	if len(nodes) == 0 && len(inv.problems) == 0 {
		return yamltree.Document{}, errors.New("no host is in the group kube_control_plane, kube_node or slipway_pool, or has a slipway_role")
	}
	document := newDocument(nodes, from)
	inv.origins[document.Root], document.Origins = from, inv.origins
	return document, inv.problems.Err()
}

func (inv *inventory) readHosts(data []byte, folder fs.FS) ([]*ansible.Host, error) {
	root, err := readInventory(data)
	if err != nil {
		return nil, yamltree.InFile(inv.from.Name, err)
	}
	read, err := ansible.Read(root)
	if err != nil {
		return nil, err
	}
	for _, h := range read.Hosts {
		// kubespray's group_vars are for these groups, which it makes while it runs.
		for _, names := range [][]string{controlPlaneGroups, workerGroups} {
			if h.In(names...) {
				h.Join(read.Group(names[0]))
				h.Join(read.Group("k8s_cluster"))
			}
		}
	}
	return read.Hosts, ansible.Folder{FS: folder, Parse: inv.readVariables, Skip: func(string, string) {}}.ReadVariables(read)
}

func readInventory(data []byte) (*yaml.Node, error) {
	text, err := yamltree.ReadText(data)
	switch {
	case err != nil:
		return nil, err
	case ansible.IsVault(text):
		return nil, errors.New("the inventory is encrypted with Ansible Vault")
	case ansible.IsINI(text) && bytes.Count(text, []byte("\r")) > bytes.Count(text, []byte("\r\n")):
		return nil, yamltree.Abort(1, 1, "lines end in a lone CR; save the file with LF or CRLF")
	case ansible.IsINI(text):
		return ansible.ReadINI(string(text))
	}
	document, err := yamltree.ReadOne(text, "it is empty, and so lists no host")
	if err != nil {
		return nil, err
	}
	if document.Kind == yaml.ScalarNode { // This is how YAML reads hosts that are under no section.
		return ansible.ReadINI(string(text))
	}
	return expand(document)
}

// expand resolves a document's aliases and merge keys. A tag, such as !vault, is a problem only in a value that is used.
func expand(document *yaml.Node) (*yaml.Node, error) {
	root := yamltree.NewRoot(document, nil)
	isTagged := func(p yamltree.Problem) bool { return p.Kind == yamltree.Tagged }
	return root.Node(), slices.DeleteFunc(root.Problems(), isTagged).Err()
}

// readVariables reads a file of group_vars or host_vars. One that is encrypted gives no variables.
func (inv *inventory) readVariables(name string, data []byte) ([]*yaml.Node, error) {
	origin := yamltree.Origin{Name: filepath.Join(filepath.Dir(inv.from.Name), name), Dir: inv.from.Dir}
	text, err := yamltree.ReadText(data)
	if err != nil || ansible.IsVault(text) {
		return nil, yamltree.InFile(origin.Name, err)
	}
	documents, err := yamltree.ReadDocuments(text)
	for i := 0; i < len(documents) && err == nil; i++ {
		if documents[i], err = expand(documents[i]); documents[i].Kind != yaml.MappingNode {
			err = yamltree.Abort(documents[i].Line, documents[i].Column, "must be a mapping of variables")
		}
		walk(documents[i], func(n *yaml.Node) { inv.origins[n] = origin })
	}
	return documents, yamltree.InFile(origin.Name, err)
}

func walk(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		walk(child, visit)
	}
}

func (inv *inventory) problem(at *yaml.Node, message string) yamltree.Problem {
	return yamltree.Problem{File: cmp.Or(inv.origins[at], inv.from).Name, Line: at.Line, Column: max(at.Column, 1), Message: message}
}

// The groups that give a role are kubespray's, each with its older name.
var (
	controlPlaneGroups = []string{"kube_control_plane", "kube-master"}
	workerGroups       = []string{"kube_node", "kube-node"}
)

// poolGroup has the hosts that pools may choose from.
const poolGroup = "slipway_pool"

// node returns nil for a host that has no role, and is not for the pools.
func (inv *inventory) node(h *ansible.Host) *yaml.Node {
	get := func(names ...string) *yaml.Node { return inv.variable(h, names) }
	at := h.Mentions[0].Entry
	role := get("slipway_role")
	switch {
	case role != nil:
	case h.In(controlPlaneGroups...):
		role = textAt(at, string(clusterfile.ControlPlane))
	case h.In(workerGroups...):
		role = textAt(at, string(clusterfile.Worker))
	case !h.In(poolGroup):
		return nil
	}
	node, ssh := mappingAt(at), mappingAt(at)
	host := cmp.Or(get("ansible_ssh_host", "ansible_host"), textAt(at, h.Name))
	if _, err := netip.ParseAddr(h.Name); err != nil {
		set(node, "name", nodeName(textAt(at, h.Name)))
	}
	set(node, "address", cmp.Or(get("ip", "access_ip"), host))
	set(node, "role", role)
	set(node, "retired", get("slipway_retired"))
	set(node, "zone", get("slipway_zone"))
	set(node, "groups", get("slipway_groups"))
	set(node, "labels", get("node_labels"))
	taints := get("node_taints")
	if role != nil && role.Value == string(clusterfile.ControlPlane) && h.In(workerGroups...) {
		taints = withWorkloads(cmp.Or(taints, listAt(at)))
	}
	set(node, "taints", taints)
	set(ssh, "host", host)
	set(ssh, "port", get("ansible_ssh_port", "ansible_port"))
	set(ssh, "user", get("ansible_ssh_user", "ansible_user"))
	set(ssh, "identityFile", get("ansible_ssh_private_key_file", "ansible_private_key_file"))
	set(node, "ssh", ssh)
	return node
}

// withWorkloads adds to a list of taints. Anything else is left for the cluster file's rules to report.
func withWorkloads(taints *yaml.Node) *yaml.Node {
	if taints.Kind != yaml.SequenceNode {
		return taints
	}
	return listAt(taints, append(slices.Clone(taints.Content), textAt(taints, runsWorkloads))...)
}

// variable returns the first of a host's variables that has a value, or nil. Slipway renders no templates, but it
// follows one that is nothing but another variable.
func (inv *inventory) variable(h *ansible.Host, names []string) *yaml.Node {
	for _, name := range names {
		value := h.Variable(name)
		if isEmpty(value) {
			continue
		}
		if inv.checked[value] {
			return value
		}
		inv.checked[value] = true
		walk(value, func(n *yaml.Node) {
			n.Tag, n.Column = n.ShortTag(), max(n.Column, 1) // Values from INI have neither.
			if ansible.IsTemplate(n.Value) {
				message := fmt.Sprintf("%s is a template, or names a variable that cannot be read; give its value", name)
				inv.problems = append(inv.problems, inv.problem(n, message))
			}
		})
		return value
	}
	return nil
}
