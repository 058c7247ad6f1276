package component

import (
	"encoding/json"
	"net/netip"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// The names of the groups of objects in the API.
const (
	ClusterConfig = "cluster-config"
	KubeProxy     = release.KubeProxy
	CoreDNS       = release.CoreDNS
)

// ForAPI lists what the API should hold.
func ForAPI(a API) []Addon {
	all := []Addon{{Name: ClusterConfig, Objects: append(kubeadmObjects(a), accessObjects(a.Cluster)...)}}
	if a.Cluster.Network.KubeProxy != networking.None {
		all = append(all, kubeProxy(a))
	}
	if a.Cluster.DNS.Runs() {
		all = append(all, coreDNS(a))
	}
	return all
}

// API is all that the API's objects depend on.
type API struct {
	Cluster *clusterfile.Cluster
	release.Release
	// APIServers are the addresses of the control-plane hosts, sorted.
	APIServers []netip.Addr
	// CA is the cluster's CA certificate, as PEM.
	CA   string
	Keys Keys
}

// image returns a reference, which is the same on every architecture.
func (a API) image(name string) release.Artifact {
	for _, artifact := range a.Artifacts {
		if artifact.Name == name {
			return artifact
		}
	}
	return release.Artifact{Name: name}
}

// Addon is a group of objects.
type Addon struct {
	Name    string
	Objects []Object
	// Workload is nil for a group that runs no pods.
	Workload *Workload
}

// Workload says which pods an Addon should end in.
type Workload struct {
	// App is their k8s-app label.
	App         string
	Fingerprint string
	// Replicas is zero for one pod on every node.
	Replicas int
}

// Object is applied server-side, as it stands.
type Object struct {
	Ref  state.ObjectRef
	JSON json.RawMessage
	// Shared is nil unless it holds a document in which others may have fields too.
	Shared *Shared
}

// object labels v as Slipway's and gives it a fingerprint, which shows even a
// field that has been dropped.
func object(apiVersion, kind string, v metav1.Object) Object {
	labels, bare := map[string]string{state.ManagedByLabel: state.ManagedBy}, toJSON(v)
	stamp := struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
	}{
		metav1.TypeMeta{APIVersion: apiVersion, Kind: kind},
		metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{state.FingerprintAnnotation: state.Digest(bare)[:16]}},
	}
	return Object{
		Ref:  state.ObjectRef{Kind: kind, Namespace: v.GetNamespace(), Name: v.GetName()},
		JSON: encoded(&stamped, append(toJSON(stamp), bare...), func([]byte) []byte { return must(jsonpatch.MergePatch(tidy(bare), toJSON(stamp))) }),
	}
}

// AsFound turns a live object into one that can be applied, to go back to it.
func AsFound(ref state.ObjectRef, live json.RawMessage) Object {
	const servers = `{"status": null, "metadata": {"uid": null, "resourceVersion": null, "generation": null, "creationTimestamp": null, "managedFields": null,
		"annotations": {"deployment.kubernetes.io/revision": null, "deprecated.daemonset.template.generation": null}}}`
	return Object{Ref: ref, JSON: must(jsonpatch.MergePatch(live, []byte(servers)))}
}

// Held returns a DaemonSet whose controller replaces no pod until that is deleted, and any other object as it is.
func (o Object) Held() Object {
	if o.Ref.Kind == "DaemonSet" {
		o.JSON = must(jsonpatch.MergePatch(o.JSON, []byte(`{"spec": {"updateStrategy": {"type": "OnDelete"}}}`)))
	}
	return o
}

func inSystem(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceSystem}
}

func configMap(meta metav1.ObjectMeta, data map[string]string) Object {
	return object("v1", "ConfigMap", &corev1.ConfigMap{ObjectMeta: meta, Data: data})
}

func configMapVolume(name string) corev1.Volume {
	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{ConfigMap: source}}
}

// podTemplate fingerprints a pod together with what it reads at its start, so
// that a change of either replaces it.
func podTemplate(app string, pod corev1.PodSpec, inputs ...string) (corev1.PodTemplateSpec, *metav1.LabelSelector) {
	labels := map[string]string{state.AppLabel: app}
	pod.NodeSelector = map[string]string{corev1.LabelOSStable: "linux"}
	fingerprint := shortDigest(append(inputs, string(toJSON(pod))))
	meta := metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{state.FingerprintAnnotation: fingerprint}}
	return corev1.PodTemplateSpec{ObjectMeta: meta, Spec: pod}, &metav1.LabelSelector{MatchLabels: labels}
}

func serviceAccount(name string) (Object, rbacv1.Subject) {
	return object("v1", "ServiceAccount", &corev1.ServiceAccount{ObjectMeta: inSystem(name)}),
		rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: metav1.NamespaceSystem}
}

const rbacVersion = rbacv1.GroupName + "/v1"

func group(name string) rbacv1.Subject {
	return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: name}
}

func user(name string) rbacv1.Subject {
	return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name}
}

func clusterRole(name string, rules ...rbacv1.PolicyRule) Object {
	return object(rbacVersion, "ClusterRole", &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules})
}

func clusterRoleBinding(name, role string, subjects ...rbacv1.Subject) Object {
	return object(rbacVersion, "ClusterRoleBinding", &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Subjects: subjects,
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
	})
}

// readable is a ConfigMap with the Role, and its binding, that let the subjects read it.
func readable(configMap Object, role string, subjects ...rbacv1.Subject) []Object {
	meta := metav1.ObjectMeta{Name: role, Namespace: configMap.Ref.Namespace}
	return []Object{
		configMap,
		object(rbacVersion, "Role", &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{configMap.Ref.Name}, Verbs: []string{"get"}},
		}}),
		object(rbacVersion, "RoleBinding", &rbacv1.RoleBinding{
			ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role},
		}),
	}
}
