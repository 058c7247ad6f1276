// Package apiobject builds the objects that Slipway applies to the API. Each has Slipway's label and a
// fingerprint. A shared one keeps the fields that others have put in its document.
package apiobject

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/lib/memo"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Object is applied server-side, as it stands.
type Object struct {
	Ref  state.ObjectRef
	JSON json.RawMessage
	// Shared is nil unless it holds a document in which others may have fields too.
	Shared *Shared
}

// New labels v as Slipway's and gives it a fingerprint, which shows even a
// field that has been dropped.
func New(apiVersion, kind string, v metav1.Object) Object {
	labels, bare := map[string]string{state.ManagedByLabel: state.ManagedBy}, encode.JSON(v)
	stamp := struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
	}{
		metav1.TypeMeta{APIVersion: apiVersion, Kind: kind},
		metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{state.FingerprintAnnotation: state.Digest(bare)[:16]}},
	}
	patch := encode.JSON(stamp)
	addStamp := func([]byte) []byte { return encode.Patched(encode.Tidy(bare), patch) }
	return Object{
		Ref:  state.ObjectRef{Kind: kind, Namespace: v.GetNamespace(), Name: v.GetName()},
		JSON: encode.Cached(&stamped, slices.Concat(patch, bare), addStamp),
	}
}

var stamped memo.Table[string]

// AsFound turns a live object into one that can be applied, to go back to it.
func AsFound(ref state.ObjectRef, live json.RawMessage) Object {
	const servers = `{"status": null, "metadata": {"uid": null, "resourceVersion": null, "generation": null,
		"creationTimestamp": null, "managedFields": null,
		"annotations": {"deployment.kubernetes.io/revision": null, "deprecated.daemonset.template.generation": null}}}`
	return Object{Ref: ref, JSON: encode.Patched(live, []byte(servers))}
}

// Held returns a DaemonSet whose controller replaces no pod until that is deleted, and any other object as it is.
func (o Object) Held() Object {
	if o.Ref.Kind == "DaemonSet" {
		o.JSON = encode.Patched(o.JSON, []byte(`{"spec": {"updateStrategy": {"type": "OnDelete"}}}`))
	}
	return o
}

// PodFingerprint is the one that a workload gives its pods. It is "" if another tool has made the workload.
func (o Object) PodFingerprint() string {
	var workload struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	_ = json.Unmarshal(o.JSON, &workload) // any other object has none
	return workload.Spec.Template.Annotations[state.FingerprintAnnotation]
}

// InSystem names an object in kube-system.
func InSystem(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceSystem}
}

// ConfigMap is one whose data is all Slipway's.
func ConfigMap(meta metav1.ObjectMeta, data map[string]string) Object {
	return New("v1", "ConfigMap", &corev1.ConfigMap{ObjectMeta: meta, Data: data})
}
