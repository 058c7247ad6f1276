package clusterfile

import (
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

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
