package clusterfile

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/security"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// MaxNodes is the most nodes that Kubernetes supports.
const MaxNodes = 5000

// Parse reads a cluster file in YAML or JSON, checks it, fills in defaults and
// resolves each node's settings. The error is Problems, with every mistake
// found. Local paths and secrets are left for Cluster.Resolve. It opens no
// other file, so a text that needs one takes compose.Load.
func Parse(data []byte) (*Cluster, error) { return parse(data, wholeFile) }

// ParsePartial is Parse for a few settings that are tried alone, so those that they need may be missing.
func ParsePartial(data []byte) (*Cluster, error) { return parse(data, someSettings) }

// Decode is Parse for a tree from ReadTree whose Includes have been replaced. hasSource says that it had nodesFrom.
func Decode(root *yamltree.Element, hasSource bool) (*Cluster, error) {
	c, err := decode(root, wholeFile)
	if err == nil {
		c.hasSource = hasSource
	}
	return c, err
}

// coverage says how much of a cluster's settings a text holds.
type coverage int

const (
	wholeFile coverage = iota
	someSettings
)

func parse(data []byte, given coverage) (*Cluster, error) {
	root, err := ReadTree(data)
	if err != nil {
		return nil, err
	}
	for _, f := range yamltree.FieldsOf(reflect.TypeFor[Includes]()) {
		if e := root.Get(f.Key); e.Given() {
			e.FailKey("other files cannot be read here")
		}
	}
	return decode(root, given)
}

// ReadTree returns the tree of the file that the user named.
func ReadTree(data []byte) (*yamltree.Element, error) {
	document, err := yamltree.ReadOne(data, "the file is empty; slipway init writes one to start from")
	if err != nil {
		return nil, err
	}
	if document.Kind != yaml.MappingNode {
		return nil, yamltree.Abort(document.Line, document.Column,
			"a cluster file is a mapping with apiVersion, kind, name, kubernetes and nodes")
	}
	root := yamltree.NewRoot(document, fileSchema)
	DropFreeKeys(root)
	return root, nil
}

// decode turns a tree that has all its settings into a cluster.
func decode(root *yamltree.Element, given coverage) (*Cluster, error) {
	if nodes := root.Get("nodes").Items(); len(nodes) > MaxNodes {
		return nil, nodes[MaxNodes].Abort("the file has %d nodes, and Kubernetes supports at most %d", len(nodes), MaxNodes)
	}

	var file Written
	root.DecodeStruct(&file)
	c := &file.Cluster
	c.pools = file.Pools
	c.readAddressNames(root.Get("nodes").Items())
	c.Network.SetDefaults(c.nodeAddresses())
	c.eachPart(hostPart.setDefaults)
	c.check(root)
	if err := c.resolveNodes(root, given); err != nil {
		return nil, err
	}
	if err := root.Problems().Err(); err != nil {
		return nil, err
	}
	c.origins = map[reference][]yamltree.Problem{}
	c.recordOrigins(root)
	return c, nil
}

// recordOrigins remembers where the file names environment variables and local
// paths, so that Resolve can place its problems.
func (c *Cluster) recordOrigins(e *yamltree.Element) {
	note := func(ref reference, at *yamltree.Element) {
		if ref != (reference{}) {
			c.origins[ref] = append(c.origins[ref], at.Problem(""))
		}
	}
	var paths, fields []*yamltree.Element
	switch e.Type {
	case reflect.TypeFor[Written]():
		paths = e.Get("bundles").Items()
	case reflect.TypeFor[SSH]():
		paths = []*yamltree.Element{e.Get("identityFile"), e.Get("knownHostsFile")}
	case reflect.TypeFor[Trust]():
		fields = []*yamltree.Element{e.Get("caBundle")}
	case reflect.TypeFor[Authority]():
		fields = []*yamltree.Element{e.Get("cert"), e.Get("key")}
	case reflect.TypeFor[security.Security]():
		fields = []*yamltree.Element{e.Get("authentication"), e.Get("auditPolicy")}
	case reflect.TypeFor[Vault](), reflect.TypeFor[security.OIDC](), reflect.TypeFor[Artifacts]():
		fields = []*yamltree.Element{e.Get("caCert")}
	case reflect.TypeFor[Addon]():
		fields = []*yamltree.Element{e.Get("values")}
	case reflect.TypeFor[OwnPod]():
		fields = []*yamltree.Element{e.Get("manifest")}
	case reflect.TypeFor[Registry]():
		paths = []*yamltree.Element{e.Get("caCert")}
	case reflect.TypeFor[File](), reflect.TypeFor[OwnFile]():
		paths = []*yamltree.Element{e.Get("source")}
	case reflect.TypeFor[Secret]():
		paths = []*yamltree.Element{e.Get("file")}
		note(reference{env: e.Get("env").Text()}, e.Get("env"))
	}
	for _, path := range paths {
		note(reference{path: path.Text()}, path)
	}
	for _, field := range fields {
		note(reference{field: field.Path()}, field)
	}
	for _, child := range e.Children {
		c.recordOrigins(child)
	}
}

// Problems is the error of Parse and Cluster.Resolve: every mistake found, in the order of the file.
type Problems = yamltree.Problems

// DropFreeKeys removes the top-level keys that only hold anchors.
func DropFreeKeys(file *yamltree.Element) {
	file.Children = slices.DeleteFunc(file.Children, func(e *yamltree.Element) bool { return strings.HasPrefix(e.Name(), "x-") })
}

// Written is a cluster file as people write it.
type Written struct {
	Cluster
	Includes
	// Sets of nodes that are chosen from the hosts without a role. Those of the control plane choose first, and the others
	// in order.
	Pools []Pool `json:"pools,omitempty"`
}

// Includes are the keys that bring in settings from elsewhere. Package compose replaces them with what they stand for.
// A Cluster has no place for them, so the applied spec can neither need those files nor ask for a source of hosts.
type Includes struct {
	// Local files whose settings come before this file's. A later one wins. Maps are merged, and so are the items of
	// lists that have names. Paths are relative to the file that has them.
	Extends []string `json:"extends,omitempty"`
	// Where hosts come from, besides nodes. It is read on each run. An entry of nodes with a host's name adds settings
	// to that host.
	NodesFrom NodeSource `json:"nodesFrom,omitzero"`
}

// NodeSource says where hosts are kept. Give one of its keys.
type NodeSource struct {
	// A local folder in which to run terraform output -json, or a file with what that printed. The hosts are the output
	// slipway_nodes, or else KubeOne's kubeone_hosts and kubeone_static_workers.
	Terraform string `json:"terraform,omitempty"`
	// The same, for OpenTofu.
	Tofu string `json:"tofu,omitempty"`
	// A local Ansible inventory in INI or YAML, with the group_vars and host_vars beside it.
	Ansible string `json:"ansible,omitempty"`
	// A command that prints a list of nodes in YAML or JSON, or Terraform's outputs. It gets SLIPWAY_CLUSTER, and has 5
	// minutes.
	Command []string `json:"command,omitempty" command:"true" local:"true"`
}

// HasSource reports whether the file has nodesFrom. It is false for an applied spec.
func (c *Cluster) HasSource() bool { return c.hasSource }

// HostsDigest stands for the hosts and where SSH reaches them, in any order. It is "" for a file without nodesFrom.
func (c *Cluster) HostsDigest() string {
	if !c.hasSource {
		return ""
	}
	hosts := lists.Map(c.Nodes, func(n Node) string {
		return fmt.Sprintf("%q %v %s %q %d", n.Name, n.Address, n.Role, n.SSH.Host, n.SSH.Port)
	})
	slices.Sort(hosts)
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(strings.Join(hosts, "\n"))))
}
