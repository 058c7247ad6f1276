package addon

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/state"
)

// ownerLabel has the add-on's name, on those of its objects that Slipway made.
const ownerLabel = "slipway/addon"

func refOf(o object) state.AddonObject {
	return state.AddonObject{Group: o.GroupVersionKind().Group, ObjectRef: state.ObjectRef{Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}}
}

// isFoundation says that other objects may need it to exist.
func isFoundation(o object) bool {
	return o.GetKind() == "CustomResourceDefinition" || o.GetKind() == "Namespace"
}

func withLabel(o object, key, value string) {
	labels := map[string]string{}
	maps.Copy(labels, o.GetLabels())
	labels[key] = value
	o.SetLabels(labels)
}

// bare returns a copy without what changes by itself.
func bare(o object) object {
	o = o.DeepCopy()
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	for _, key := range []string{corev1.LastAppliedConfigAnnotation, "deprecated.daemonset.template.generation", "deployment.kubernetes.io/revision"} {
		unstructured.RemoveNestedField(o.Object, "metadata", "annotations", key)
	}
	if len(o.GetAnnotations()) == 0 {
		o.SetAnnotations(nil)
	}
	delete(o.Object, "status")
	return o
}

// masked returns an object as YAML. A Secret's values show only whether they are those of its former self, which may be nil.
func masked(o, former object) string {
	o = bare(o)
	for _, field := range []string{"data", "stringData"} {
		if _, has := o.Object[field]; !has || o.GetKind() != "Secret" {
			continue
		}
		values, _ := o.Object[field].(map[string]any)
		hidden := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if hidden[key] = "(secret)"; former != nil {
				if was, _, _ := unstructured.NestedString(former.Object, field, key); was != values[key] {
					hidden[key] = "(secret, new)"
				}
			}
		}
		o.Object[field] = hidden
	}
	text, _ := yaml.Marshal(o.Object) // it was decoded from JSON
	return string(text)
}
