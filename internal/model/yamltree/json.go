package yamltree

import (
	"encoding/json"
	"math"
	"slices"

	"go.yaml.in/yaml/v3"
)

// MergeJSON merges objects deeply. Anything else in over replaces what is in base.
func MergeJSON(base, over json.RawMessage) json.RawMessage {
	if over == nil {
		return slices.Clone(base)
	}
	var merged, top map[string]json.RawMessage
	if json.Unmarshal(base, &merged) != nil || merged == nil || json.Unmarshal(over, &top) != nil {
		return slices.Clone(over)
	}
	for key, v := range top {
		merged[key] = MergeJSON(merged[key], v)
	}
	return ToJSON(merged)
}

// ToJSON encodes, with sorted keys, a value whose type always has a JSON form.
func ToJSON(v any) json.RawMessage {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// ReadJSON returns a value of any shape as JSON. It is for values that no Go type describes.
func (e *Element) ReadJSON() json.RawMessage {
	switch {
	case !e.Given():
		return ToJSON(nil)
	case e.Is(yaml.MappingNode):
		object := map[string]json.RawMessage{}
		for _, child := range e.Children {
			object[child.Name()] = child.ReadJSON()
		}
		return ToJSON(object)
	case e.Is(yaml.SequenceNode):
		items := make([]json.RawMessage, len(e.Children))
		for i, item := range e.Children {
			items[i] = item.ReadJSON()
		}
		return ToJSON(items)
	case e.node.Tag == tagBool:
		return ToJSON(e.ReadBool())
	case e.node.Tag == tagInt:
		return ToJSON(e.ReadInt(math.MinInt64, math.MaxInt64))
	case e.node.Tag == tagFloat:
		return ToJSON(e.ReadFloat())
	}
	return ToJSON(e.ReadText())
}
