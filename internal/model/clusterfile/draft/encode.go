package draft

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// encode is the reverse of what the parser does with a value.
func encode(v any) *yaml.Node {
	if file, ok := v.(interface{ LocalPath() string }); ok && file.LocalPath() != "" {
		return yamltree.TextNode(file.LocalPath())
	}
	switch v := v.(type) {
	case release.Version, netip.Addr, netip.Prefix, lifetime.Duration:
		return yamltree.TextNode(fmt.Sprint(v))
	case networking.Addresses:
		if len(v) > 1 {
			return encode([]netip.Addr(v))
		}
		return yamltree.TextNode(v.First().String())
	case clusterfile.Mode:
		return yamltree.TextNode(fmt.Sprintf("%#o", v))
	case metav1.Duration:
		return yamltree.TextNode(v.Duration.String())
	case intstr.IntOrString:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: v.String()}
	case json.RawMessage:
		return yamltree.EncodeJSON(v)
	case clusterfile.Args:
		return encodeArgs(v)
	case clusterfile.Value:
		if v.Secret != nil {
			return encode(v.Secret)
		}
		return yamltree.TextNode(v.Text)
	case clusterfile.Patch:
		return encode(clusterfile.Value(v))
	case *clusterfile.Secret:
		return encode(*v.AsWritten())
	case clusterfile.Mount:
		if v.MountPath == v.HostPath {
			v.MountPath = ""
		}
		return yamltree.EncodeByKind(v, encode)
	case clusterfile.File:
		return encodeFile(v)
	case clusterfile.OwnFile:
		n := encodeFile(v.File)
		yamltree.Merge(n, encode(v.Placement))
		return n
	case clusterfile.Manifest:
		return yamltree.EncodeJSON(v.Pod)
	case clusterfile.Values:
		return yamltree.EncodeJSON(v.JSON)
	}
	return yamltree.EncodeByKind(v, encode)
}

func encodeArgs(args clusterfile.Args) *yaml.Node {
	n := yamltree.NewMapping()
	for _, name := range slices.Sorted(maps.Keys(args)) {
		value := encode(args[name])
		switch len(value.Content) {
		case 0:
			value = yamltree.NullNode()
		case 1:
			value = value.Content[0]
		}
		n.Content = append(n.Content, yamltree.TextNode(name), value)
	}
	return n
}

func encodeFile(f clusterfile.File) *yaml.Node {
	if f.Mode == f.DefaultMode() {
		f.Mode = 0
	}
	content := f.Content
	f.Content = clusterfile.Value{}
	n := yamltree.EncodeByKind(f, encode)
	if f.Source == "" {
		yamltree.Merge(n, yamltree.MappingOf("content", encode(content)))
	}
	return n
}
