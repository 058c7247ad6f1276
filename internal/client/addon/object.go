package addon

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// ownerLabel has the add-on's name, on those of its objects that Slipway made.
const ownerLabel = "slipway/addon"

func refOf(o object) state.AddonObject {
	return state.AddonObject{
		Group:     o.GroupVersionKind().Group,
		ObjectRef: state.ObjectRef{Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()},
	}
}

// isFoundation says that other objects may need it to exist.
func isFoundation(o object) bool {
	return o.GetKind() == "CustomResourceDefinition" || o.GetKind() == "Namespace"
}

func withLabel(o object, key, value string) {
	o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{key: value}))
}

// bare returns a copy without what changes by itself.
func bare(o object) object {
	o = o.DeepCopy()
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	for _, key := range []string{
		corev1.LastAppliedConfigAnnotation,
		"deprecated.daemonset.template.generation",
		"deployment.kubernetes.io/revision",
	} {
		unstructured.RemoveNestedField(o.Object, "metadata", "annotations", key)
	}
	if len(o.GetAnnotations()) == 0 {
		o.SetAnnotations(nil)
	}
	delete(o.Object, "status")
	return o
}

func toYAML(value any) string {
	text, _ := yaml.Marshal(value) // it was decoded from JSON
	return string(text)
}

// withoutSecretData returns a bare copy, in which a Secret's values show only whether they are those of its former self.
// That may be nil.
func withoutSecretData(o, former object) object {
	o = bare(o)
	for _, field := range []string{"data", "stringData"} {
		if _, has := o.Object[field]; !has || o.GetKind() != "Secret" {
			continue
		}
		values, _ := o.Object[field].(map[string]any)
		shown := map[string]any{}
		for key, value := range values {
			if shown[key] = hidden; former != nil {
				if was, _, _ := unstructured.NestedString(former.Object, field, key); was != value {
					shown[key] = hiddenNew
				}
			}
		}
		o.Object[field] = shown
	}
	return o
}

// foldStringData moves a Secret's stringData into its data. Server-side apply would never take a key of the former away.
func foldStringData(o object) {
	plain, found, err := unstructured.NestedStringMap(o.Object, "stringData")
	if o.GetKind() != "Secret" || !found || err != nil { // the API refuses what is not text
		return
	}
	for key, value := range plain {
		if unstructured.SetNestedField(o.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key) != nil {
			return
		}
	}
	delete(o.Object, "stringData")
}

// controllersFields are given a first value by an add-on, and then kept by an autoscaler or by the webhook's own server.
var controllersFields = []string{"replicas", "caBundle", "failurePolicy"}

// yield copies into an object the live values of the fields that a controller has taken over. live may be nil.
func yield(o, live object) {
	if live == nil {
		return
	}
	for _, entry := range live.GetManagedFields() {
		bySlipway := entry.Manager == fieldManager || entry.Manager == helmManager
		byHand := strings.HasPrefix(entry.Manager, "kubectl")
		if bySlipway || byHand || entry.Subresource == "status" {
			continue
		}
		owned, _ := json.Marshal(entry.FieldsV1) // it was decoded from JSON
		for _, field := range controllersFields {
			if bytes.Contains(owned, []byte(`"f:`+field+`"`)) {
				copyField(o.Object, live.Object, field)
			}
		}
	}
}

// copyField follows both trees, and pairs the items of lists by name.
func copyField(to, from any, field string) {
	source, _ := from.(map[string]any)
	target, _ := to.(map[string]any)
	for key, value := range target {
		items, isList := value.([]any)
		others, _ := source[key].([]any)
		switch {
		case key == field && source[key] != nil:
			target[key] = source[key]
		case !isList:
			copyField(value, source[key], field)
		}
		for _, item := range items {
			if i := slices.IndexFunc(others, func(other any) bool { return nameOf(other) == nameOf(item) }); i >= 0 {
				copyField(item, others[i], field)
			}
		}
	}
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}
