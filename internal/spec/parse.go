package spec

import (
	"cmp"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxNodes is the most nodes that Kubernetes supports.
const MaxNodes = 5000

// Parse reads a cluster file in YAML or JSON, checks it, fills in defaults and
// resolves each node's settings. The error is Problems, with every mistake
// found. Local paths and secrets are left for Cluster.Resolve.
func Parse(data []byte) (*Cluster, error) { return parse(data, wholeFile) }

// coverage says how much of a cluster's settings a text holds.
type coverage int

const (
	wholeFile coverage = iota
	// someSettings are a few that are tried alone, so those that they need may be missing.
	someSettings
)

func parse(data []byte, given coverage) (*Cluster, error) {
	document, err := readDocument(data)
	if err != nil {
		return nil, err
	}
	if document.Kind != yaml.MappingNode {
		return nil, refusal(document.Line, document.Column, "a cluster file is a mapping with apiVersion, kind, name, kubernetes and nodes")
	}
	root := NewRoot(document, fileSchema)
	if nodes := root.get("nodes").items(); len(nodes) > MaxNodes {
		return nil, nodes[MaxNodes].Abort("the file has %d nodes, and Kubernetes supports at most %d", len(nodes), MaxNodes)
	}

	c := &Cluster{}
	root.DecodeStruct(c)
	c.Network.setDefaults(c.Nodes)
	c.eachPart(hostPart.setDefaults)
	c.check(root)
	if err := c.resolveNodes(root, given); err != nil {
		return nil, err
	}
	if err := root.Problems().err(); err != nil {
		return nil, err
	}
	c.origins = map[reference][]Problem{}
	c.noteOrigins(root)
	return c, nil
}

func (p hostPart) setDefaults() {
	for i := range p.mounts {
		m := &p.mounts[i]
		m.HostPath = trimSlash(m.HostPath)
		m.MountPath = cmp.Or(trimSlash(m.MountPath), m.HostPath)
	}
	for _, f := range p.files {
		f.Mode = cmp.Or(f.Mode, f.defaultMode())
	}
}

func (f File) defaultMode() Mode {
	if f.Content.IsSecret() {
		return 0o600
	}
	return 0o644
}

func trimSlash(folder string) string {
	if folder == "/" {
		return folder
	}
	return strings.TrimSuffix(folder, "/")
}

// noteOrigins remembers where the file names environment variables and local
// paths, so that Resolve can place its problems.
func (c *Cluster) noteOrigins(e *element) {
	note := func(ref reference, at *element) {
		if ref != (reference{}) {
			c.origins[ref] = append(c.origins[ref], at.Problem(""))
		}
	}
	var paths, fields []*element
	switch e.typ {
	case reflect.TypeFor[Cluster]():
		paths = e.get("bundles").items()
	case reflect.TypeFor[SSH]():
		paths = []*element{e.get("identityFile"), e.get("knownHostsFile")}
	case reflect.TypeFor[Trust]():
		fields = []*element{e.get("caBundle")}
	case reflect.TypeFor[Authority]():
		fields = []*element{e.get("cert"), e.get("key")}
	case reflect.TypeFor[Security]():
		fields = []*element{e.get("authentication"), e.get("auditPolicy")}
	case reflect.TypeFor[Vault](), reflect.TypeFor[OIDC](), reflect.TypeFor[Artifacts]():
		fields = []*element{e.get("caCert")}
	case reflect.TypeFor[Addon]():
		fields = []*element{e.get("values")}
	case reflect.TypeFor[OwnPod]():
		fields = []*element{e.get("manifest")}
	case reflect.TypeFor[Registry]():
		paths = []*element{e.get("caCert")}
	case reflect.TypeFor[File](), reflect.TypeFor[OwnFile]():
		paths = []*element{e.get("source")}
	case reflect.TypeFor[Secret]():
		paths = []*element{e.get("file")}
		note(reference{env: e.get("env").text()}, e.get("env"))
	}
	for _, path := range paths {
		note(reference{path: path.text()}, path)
	}
	for _, field := range fields {
		note(reference{field: field.path()}, field)
	}
	for _, child := range e.children {
		c.noteOrigins(child)
	}
}
