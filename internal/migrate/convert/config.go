package convert

import (
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// configFrom carries over an upstream configuration field by field, so that a refused field does not
// take the others with it.
func (p part) configFrom(config *value) {
	consume(config.get("apiVersion"), config.get("kind"))
	config.expect(yaml.MappingNode, "it is not a mapping")
	for _, v := range config.keys() {
		if v != config.get("apiVersion") && v != config.get("kind") {
			p.field(v, v.key)
		}
	}
}

// field sets the field of the configuration that the keys lead to.
func (p part) field(v *value, keys ...string) {
	switch {
	case v == nil:
	case v.tag == tagNull || v.is(yaml.MappingNode) && len(v.children) == 0:
		consume(v)
	case v.is(yaml.MappingNode) && secretName.MatchString(v.key):
		v.refuse(reasonSecret)
	case v.is(yaml.MappingNode):
		for _, child := range v.keys() {
			p.field(child, append(slices.Clip(keys), child.key)...)
		}
	default:
		p.setField(v.data(), v, keys...)
	}
}

func (p part) setField(data json.RawMessage, from *value, keys ...string) {
	isGate := len(keys) == 2 && keys[0] == "featureGates"
	if isGate && release.IsRemovedGate(keys[1]) {
		p.leaveOutRemoved(keys[1], []*value{from})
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

// data is the value as JSON.
func (v *value) data() json.RawMessage {
	truth, isBool := v.boolean()
	switch {
	case v.is(yaml.MappingNode):
		object := map[string]json.RawMessage{}
		for _, child := range v.keys() {
			object[child.key] = child.data()
		}
		return yamltree.ToJSON(object)
	case v.is(yaml.SequenceNode):
		list := []json.RawMessage{}
		for _, item := range v.items() {
			list = append(list, item.data())
		}
		return yamltree.ToJSON(list)
	case v.tag == tagNull:
		return json.RawMessage("null")
	case !v.quoted && isBool:
		return yamltree.ToJSON(truth)
	case !v.quoted && isNumber(v.text()):
		return json.RawMessage(v.text())
	}
	return yamltree.ToJSON(v.text())
}
