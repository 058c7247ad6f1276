// Package encode turns what is rendered into JSON and YAML, with the same bytes every time. It takes only
// values that always encode and documents that have been checked, so it panics where others return an error.
package encode

import (
	"bytes"
	"encoding/json"
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/lib/memo"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Encoding is most of the cost of rendering, and few inputs differ between hosts.
var yamls, configs, kubeconfigs memo.Table[string]

// Cached returns a copy of what compute makes of the input. The table remembers it for the next call.
func Cached(table *memo.Table[string], input []byte, compute func(input []byte) []byte) []byte {
	return []byte(table.Get(input, func() string { return string(compute(input)) }))
}

// JSON encodes a value.
func JSON[T any](v T) []byte { return must(json.Marshal(v)) }

// YAML encodes a value, without what Tidy drops.
func YAML[T any](v T) []byte {
	return Cached(&yamls, JSON(v), func(object []byte) []byte { return must(yaml.JSONToYAML(Tidy(object))) })
}

// Kubeconfig encodes a kubeconfig.
func Kubeconfig(k pki.Kubeconfig) []byte {
	return Cached(&kubeconfigs, JSON(k), func([]byte) []byte { return must(k.Marshal()) })
}

// ShortDigest sums up a value in 16 characters.
func ShortDigest[T any](v T) string { return state.Digest(JSON(v))[:16] }

// Patched applies a JSON merge patch to a document.
func Patched(document, patch []byte) []byte { return must(jsonpatch.MergePatch(document, patch)) }

// Layered merges JSON configurations, later ones over earlier ones, into YAML.
func Layered(layers ...json.RawMessage) []byte {
	var all []byte
	for _, layer := range layers {
		all = append(append(all, layer...), 0) // JSON has no zero byte
	}
	return Cached(&configs, all, func([]byte) []byte {
		merged := []byte("{}")
		for _, layer := range layers {
			if len(layer) > 0 {
				merged = Patched(merged, layer)
			}
		}
		return must(yaml.JSONToYAML(merged))
	})
}

// Tidy drops what Kubernetes' Go types add to an object that nobody asked for:
// its status, and empty resources.
func Tidy(object []byte) []byte {
	object = bytes.ReplaceAll(object, []byte(`,"resources":{}`), nil)
	return Patched(object, []byte(`{"status":null}`))
}

func must(data []byte, err error) []byte {
	if err != nil {
		panic(fmt.Sprintf("component: %v", err))
	}
	return data
}
