package apiobject

import (
	"bytes"
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/lib/memo"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// FieldsAnnotation has the fields that Slipway set in a shared document, so that it can
// take them away again and leave everyone else's.
const FieldsAnnotation = "slipway/fields"

// Shared is Slipway's part of a YAML document in a ConfigMap.
type Shared struct {
	Key string
	// Own is merged over the live document, and Defaults under it. A null in Own removes a field.
	Own, Defaults json.RawMessage
}

// SharedConfigMap is a ConfigMap in kube-system that has only Slipway's part so far.
func SharedConfigMap(name string, s Shared) Object {
	return Object{Ref: state.ObjectRef{Name: name}, Shared: &s}.Over(nil)
}

// Over returns the object with the fields that others have in the live one, which may be nil.
func (o Object) Over(live json.RawMessage) Object {
	if o.Shared == nil {
		return o
	}
	s := o.Shared
	inputs := bytes.Join([][]byte{[]byte(o.Ref.Name), []byte(s.Key), s.Own, s.Defaults, live}, []byte{0})
	return overlays.Get(inputs, func() Object { return o.over(live) })
}

var (
	overlays memo.Table[Object]
	erasers  memo.Table[string]
)

func (o Object) over(live json.RawMessage) Object {
	var found corev1.ConfigMap
	_ = json.Unmarshal(live, &found) // without one there is nothing to keep
	s := o.Shared
	meta := InSystem(o.Ref.Name)
	eraser := encode.Cached(&erasers, s.Own, func(own []byte) []byte { return erasing(encode.Patched([]byte("{}"), own)) })
	meta.Annotations = map[string]string{FieldsAnnotation: string(eraser)}
	merged := ConfigMap(meta, map[string]string{s.Key: string(encode.Layered(s.Defaults, s.others(found), s.Own))})
	merged.Shared = s
	return merged
}

// others returns the document without what Slipway set. A damaged one has nothing to keep.
func (s *Shared) others(found corev1.ConfigMap) json.RawMessage {
	set, listed := found.Annotations[FieldsAnnotation]
	document, err := yaml.YAMLToJSON([]byte(found.Data[s.Key]))
	allSlipways := !listed && found.Labels[state.ManagedByLabel] == state.ManagedBy // a Slipway that listed nothing wrote all of it
	if err != nil || document[0] != '{' || allSlipways {
		return nil
	}
	if rest, err := jsonpatch.MergePatch(document, []byte(set)); err == nil && listed {
		return withoutEmpty(rest, json.RawMessage(set))
	}
	return document
}

// erasing returns the patch that removes each field of a document.
func erasing(document json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(document, &fields) != nil || len(fields) == 0 {
		return json.RawMessage("null")
	}
	for key, value := range fields {
		fields[key] = erasing(value)
	}
	return encode.JSON(fields)
}

// withoutEmpty drops the mappings that held only fields of set.
func withoutEmpty(document, set json.RawMessage) json.RawMessage {
	var fields, were map[string]json.RawMessage
	if json.Unmarshal(document, &fields) != nil || json.Unmarshal(set, &were) != nil {
		return document
	}
	for key := range were {
		if value, kept := fields[key]; kept {
			if fields[key] = withoutEmpty(value, were[key]); string(fields[key]) == "{}" {
				delete(fields, key)
			}
		}
	}
	return encode.JSON(fields)
}
