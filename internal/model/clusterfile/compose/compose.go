// Package compose puts a cluster file together from what it includes: the files that it extends, the configurations that
// it gives as paths, and the hosts of its source. It does no I/O; callers hand it a way to read those.
package compose

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/redact"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Location says where a cluster file is, and how to read what it includes.
type Location struct {
	// Path is the file as the user named it. Problems name other files from there.
	Path string
	// Dir is the absolute path of its folder.
	Dir string
	clusterfile.Sources
	// ReadHosts returns a mapping whose key nodes lists the hosts of a source.
	ReadHosts func(HostRequest) (yamltree.Document, error)
}

// maxBases bounds the files that one cluster file extends, directly or not.
const maxBases = 100

// Load is clusterfile.Parse for a file that may include others. It also returns all of them as one file.
func Load(data []byte, at Location) (*clusterfile.Cluster, View, error) {
	root, err := clusterfile.ReadTree(data)
	if err != nil {
		return nil, View{}, err
	}
	l := loader{Location: at, files: map[string][]byte{}}
	if err := l.addLayers(root, []link{{filepath.Join(at.Dir, filepath.Base(at.Path)), at.Path}}); err != nil {
		return nil, View{}, err
	}
	if err := l.includeValues(); err != nil {
		return nil, View{}, err
	}
	whole := l.layers[0]
	for _, layer := range l.layers[1:] {
		whole = extend(whole, layer, reflect.TypeFor[clusterfile.Written]())
	}
	source := take(whole, "nodesFrom")
	if source.Given() {
		if err := l.addHosts(whole, source); err != nil {
			return nil, View{}, err
		}
	}
	c, err := clusterfile.Decode(whole, source.Given())
	return c, View{whole}, err
}

type loader struct {
	Location
	// files holds what was read, by absolute path.
	files map[string][]byte
	// layers are the files' trees, the weakest first.
	layers []*yamltree.Element
	// bases has the absolute path of each file that is extended.
	bases []string
}

// link is a file in a chain of those that extend each other.
type link struct{ absolute, name string }

// addLayers adds the files that a file extends, and then the file. One that several extend counts where it comes first,
// so that it does not undo what another has changed.
func (l *loader) addLayers(file *yamltree.Element, chain []link) error {
	for _, item := range take(file, "extends").OneOrMany() {
		path, err := l.locate(item)
		if err != nil {
			return err
		}
		next := append(slices.Clone(chain), link{path.Absolute, path.Name})
		switch {
		case slices.ContainsFunc(chain, func(earlier link) bool { return earlier.absolute == path.Absolute }):
			names := lists.Map(next, func(f link) string { return f.name })
			return stop(item, "the files extend each other: %s", strings.Join(names, " -> "))
		case slices.Contains(l.bases, path.Absolute):
			continue
		case len(l.bases) == maxBases:
			return stop(item, "a cluster file may extend at most %d files in all", maxBases)
		}
		l.bases = append(l.bases, path.Absolute)
		base, err := l.include(item, path)
		if err != nil {
			return err
		}
		clusterfile.DropFreeKeys(base)
		if err := l.addLayers(base, next); err != nil {
			return err
		}
	}
	l.layers = append(l.layers, file)
	return l.includeConfigs(file)
}

// includeConfigs reads each component's config that is a path, so that it is merged and checked like one given in place.
func (l *loader) includeConfigs(file *yamltree.Element) error {
	for _, settings := range slices.Concat([]*yamltree.Element{file}, file.Get("groups").Keys(), file.Get("nodes").Items()) {
		for _, component := range []string{"kubelet", "scheduler", "kubeProxy"} {
			if err := l.inline(settings.Get("components", component, "config")); err != nil {
				return err
			}
		}
	}
	return nil
}

// includeValues reads the charts' values that are paths, if there are files to merge. Otherwise Resolve does.
func (l *loader) includeValues() error {
	if len(l.layers) == 1 {
		return nil
	}
	for _, file := range l.layers {
		for _, addon := range file.Get("addons").Items() {
			if err := l.inline(addon.Get("values")); err != nil {
				return err
			}
		}
	}
	return nil
}

// inline replaces a value that is a path with the mapping in that file.
func (l *loader) inline(e *yamltree.Element) error {
	if !e.Is(yaml.ScalarNode) || strings.Contains(e.Text(), "\n") {
		return nil
	}
	path, err := l.locate(e)
	if err != nil {
		return err
	}
	content, err := l.include(e, path)
	if err == nil {
		e.Become(content)
	}
	return err
}

// LocalPath is a file or folder that a cluster file names.
type LocalPath struct {
	Absolute string
	// Name leads there from the working folder, and Relative from the cluster file's. Either may be absolute, or start with ~.
	Name, Relative string
}

// Origin is that of the values in the file.
func (p LocalPath) Origin() yamltree.Origin {
	return yamltree.Origin{Name: p.Name, Dir: filepath.Dir(p.Relative)}
}

// locate finds the file that a value names.
func (l *loader) locate(e *yamltree.Element) (LocalPath, error) {
	switch text := e.Text(); {
	case strings.TrimSpace(text) == "" || e.Failed:
		return LocalPath{}, stop(e, "must be the path of a file")
	case strings.Contains(text, "://"):
		return LocalPath{}, stop(e, "must be a local path; download it, so that the same file always means the same")
	}
	relative := validate.Rebase(e.Origin().Dir, e.Text())
	absolute, err := l.Absolute(l.Dir, relative)
	if err != nil {
		return LocalPath{}, stop(e, "%v", err)
	}
	return LocalPath{absolute, validate.Rebase(filepath.Dir(l.Path), relative), relative}, nil
}

// include returns the mapping in the file that e names.
func (l *loader) include(e *yamltree.Element, path LocalPath) (*yamltree.Element, error) {
	if _, ok := l.files[path.Absolute]; !ok {
		data, err := l.ReadFile(path.Absolute)
		if err != nil {
			return nil, stop(e, "%v", err)
		}
		l.files[path.Absolute] = data
	}
	document, err := yamltree.ReadOne(l.files[path.Absolute], "the file is empty")
	if err == nil && document.Kind != yaml.MappingNode {
		err = yamltree.Abort(document.Line, document.Column, "the file must be a mapping of settings")
	}
	if err != nil {
		return nil, yamltree.InFile(path.Name, err)
	}
	return e.Include(yamltree.NewDocument(document, path.Origin()))
}

// stop returns the problems so far and one more. Without an included file, later checks would only report what it has.
func stop(e *yamltree.Element, format string, args ...any) error {
	e.Fail(format, args...)
	return e.Problems().Err()
}

// take removes a key from a mapping, and returns it.
func take(mapping *yamltree.Element, key string) *yamltree.Element {
	taken := mapping.Get(key)
	mapping.Children = slices.DeleteFunc(mapping.Children, func(e *yamltree.Element) bool { return e == taken })
	return taken
}

// View is a cluster file with all that it includes, as one file for the same folder. Secrets are references, and a
// private key that was written in place is masked.
type View struct{ root *yamltree.Element }

// YAML returns the file as YAML.
func (v View) YAML() ([]byte, error) { return yamltree.Write(maskKeys(v.root.Node())) }

// JSON returns the file as JSON.
func (v View) JSON() json.RawMessage { return yamltree.AsJSON(maskKeys(v.root.Node())) }

func maskKeys(n *yaml.Node) *yaml.Node {
	if certs.HoldsPrivateKey(n.Value) {
		return yamltree.TextNode(redact.Mask)
	}
	for i, child := range n.Content {
		n.Content[i] = maskKeys(child)
	}
	return n
}
