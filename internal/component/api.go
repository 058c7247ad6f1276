package component

import (
	"net/netip"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/component/encode"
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
	if a.cachesDNS() {
		all = append(all, dnsCache(a))
	}
	return all
}

// Unwanted is a group of objects that the cluster file has turned off.
type Unwanted struct {
	// Name is also the state.WorkloadLabel of its pods.
	Name    string
	Objects []state.ObjectRef
}

// UnwantedInAPI lists what the API should not hold.
func UnwantedInAPI(c *clusterfile.Cluster) []Unwanted {
	if c.DNS.NodeCache {
		return nil
	}
	return []Unwanted{withoutDNSCache()}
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
	Objects []apiobject.Object
	// Workload is nil for a group that runs no pods.
	Workload *Workload
}

// Workload says which pods an Addon should end in.
type Workload struct {
	// App is their state.WorkloadLabel, or else their k8s-app label.
	App         string
	Fingerprint string
	// Replicas is zero for one pod on every node.
	Replicas int
}

// NeedsNetwork says that its pods become ready only once the pod network and Services work.
func (w Workload) NeedsNetwork() bool { return w.App != KubeProxy }

func configMapVolume(name string) corev1.Volume {
	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{ConfigMap: source}}
}

// podTemplate fingerprints a pod together with what it reads at its start, so
// that a change of either replaces it.
func podTemplate(app string, pod corev1.PodSpec, inputs ...string) (corev1.PodTemplateSpec, *metav1.LabelSelector) {
	labels := map[string]string{state.AppLabel: app}
	pod.NodeSelector = map[string]string{corev1.LabelOSStable: "linux"}
	fingerprint := encode.ShortDigest(append(inputs, string(encode.JSON(pod))))
	meta := metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{state.FingerprintAnnotation: fingerprint}}
	return corev1.PodTemplateSpec{ObjectMeta: meta, Spec: pod}, &metav1.LabelSelector{MatchLabels: labels}
}

func daemonSet(meta metav1.ObjectMeta, selector *metav1.LabelSelector, template corev1.PodTemplateSpec) apiobject.Object {
	return apiobject.New("apps/v1", "DaemonSet", &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{
		Selector: selector, Template: template,
		// It is the default, and is spelled out so that a DaemonSet which was left Held is seen to differ.
		UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: appsv1.RollingUpdateDaemonSetStrategyType},
	}})
}
