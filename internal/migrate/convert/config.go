package convert

import (
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// configFrom carries over an upstream configuration field by field, so that a refused field does not
// take the others with it.
func (p part) configFrom(config *input.Value) {
	input.Consume(config.Get("apiVersion"), config.Get("kind"))
	config.Expect(yaml.MappingNode, "it is not a mapping")
	for _, v := range config.Keys() {
		if v != config.Get("apiVersion") && v != config.Get("kind") {
			p.field(v, v.Key)
		}
	}
}

// field sets the field of the configuration that the keys lead to.
func (p part) field(v *input.Value, keys ...string) {
	switch {
	case v == nil:
	case v.IsNull() || v.Is(yaml.MappingNode) && !v.HasChildren():
		input.Consume(v)
	case v.Is(yaml.MappingNode) && input.IsSecretName(v.Key):
		v.Refuse(input.ReasonSecret)
	case v.Is(yaml.MappingNode):
		for _, child := range v.Keys() {
			p.field(child, append(slices.Clip(keys), child.Key)...)
		}
	default:
		p.setField(v.Data(), v, keys...)
	}
}

func (p part) setField(data json.RawMessage, from *input.Value, keys ...string) {
	isGate := len(keys) == 2 && keys[0] == "featureGates"
	if isGate && release.IsRemovedGate(keys[1]) {
		p.leaveOutRemoved(keys[1], []*input.Value{from})
		return
	}
	edit := func(s *clusterfile.Settings) { *p.config(s) = withField(*p.config(s), keys, data) }
	if p.setSlot(p.to, p.slot("field", keys...), string(data), edit, from) && isGate {
		put(&p.versioned, keys[1], true)
	}
}

func withField(object json.RawMessage, keys []string, data json.RawMessage) json.RawMessage {
	if len(keys) == 0 {
		return data
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(object, &fields) // what is no object is replaced
	put(&fields, keys[0], withField(fields[keys[0]], keys[1:], data))
	return yamltree.ToJSON(fields)
}
