package compose

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// HostRequest asks for the hosts of a source.
type HostRequest struct {
	clusterfile.NodeSource
	// Path is the source's file or folder. A command has none.
	Path LocalPath
	// Cluster is the cluster's name.
	Cluster string
}

// A source describes hosts, and may be written by others. So it can neither have a secret of the workstation read, nor
// say what runs on a host.
var (
	sourceNodeKeys = []string{"name", "address", "role", "retired", "zone", "labels", "annotations", "taints", "groups", "ssh"}
	sourceSSHKeys  = []string{"host", "port", "user", "identityFile", "hostKeys", "jump"}
)

// addHosts puts the hosts of a source before the file's own nodes, which may add to their settings.
func (l *loader) addHosts(file, source *yamltree.Element) error {
	nodes, err := l.readHosts(source, file.Get("name").Text())
	if err != nil {
		return err
	}
	fromSource := len(nodes.Items())
	for _, host := range nodes.Items() {
		allowOnly(host, sourceNodeKeys)
		for _, hop := range append(host.Get("ssh").OneOrMany(), host.Get("ssh", "jump").OneOrMany()...) {
			allowOnly(hop, sourceSSHKeys)
		}
	}
	own := take(file, "nodes")
	if own.Given() {
		own.Expect(yaml.SequenceNode, "a list")
	}
	nodes.SetChildren(extendItems(nodes.Items(), own.Items(), reflect.TypeFor[clusterfile.Node]()))
	file.SetChildren(append(file.Children, nodes))
	for _, node := range nodes.Items()[fromSource:] {
		if isWhole := node.Get("address").Given() && (node.Get("role").Given() || file.Get("pools").Given()); !isWhole {
			node.Fail("nodesFrom has no such host; delete this entry, or give it an address and a role")
		}
	}
	return nil
}

// readHosts returns the list of a source's hosts, which is not empty.
func (l *loader) readHosts(source *yamltree.Element, cluster string) (*yamltree.Element, error) {
	request := HostRequest{Cluster: cluster}
	source.Decode(&request.NodeSource)
	if err := source.Problems().Err(); err != nil {
		return nil, err
	}
	given := lists.Without(source.Keys(), func(e *yamltree.Element) bool { return e.Text() == "" && len(e.Items()) == 0 })
	if len(given) != 1 || given[0].Name() == "command" && len(request.Command) == 0 {
		return nil, stop(source, "must have exactly one of terraform, tofu, ansible and command")
	}
	chosen := given[0]
	var err error
	if len(request.Command) == 0 {
		if request.Path, err = l.locate(chosen); err != nil {
			return nil, err
		}
	}
	document, err := l.ReadHosts(request)
	if _, isPlaced := errors.AsType[clusterfile.Problems](err); isPlaced {
		return nil, err
	} else if err != nil {
		return nil, stop(chosen, "%v", err)
	}
	root, err := chosen.Include(document)
	if err != nil {
		return nil, err
	}
	if len(root.Get("nodes").Items()) == 0 {
		return nil, stop(chosen, "the source lists no host")
	}
	return root.Get("nodes"), nil
}

func allowOnly(mapping *yamltree.Element, keys []string) {
	for _, e := range slices.Clone(mapping.Keys()) {
		if !slices.Contains(keys, e.Name()) {
			take(mapping, e.Name()).FailKey("a source of hosts may give only %s here", strings.Join(keys, ", "))
		}
	}
}
