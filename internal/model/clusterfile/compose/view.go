package compose

import (
	"encoding/json"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/redact"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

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
