package spec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/release"
)

func readManifest(e *element) (m Manifest) {
	if e.is(yaml.ScalarNode) && e.parent != nil {
		m.path = readLocalPath(e)
		return m
	}
	m.Pod = ReadPod(e)
	return m
}

// ReadPod checks the manifest of a static pod, and returns it as JSON.
func ReadPod(e *element) json.RawMessage {
	pod := configValue(e, reflect.TypeFor[corev1.Pod]())
	if !e.failed {
		checkPod(e)
	}
	return pod
}

// checkPod finds what a kubelet would only mention in its log.
func checkPod(e *element) {
	for key, want := range map[string]string{"apiVersion": "v1", "kind": "Pod"} {
		if e.get(key).given() && e.get(key).text() != want {
			e.get(key).fail("must be %s", want)
		}
	}
	checkPodName(e.get("metadata", "name"))
	checkNoPrivateKey(e)
	spec := e.get("spec")
	if len(spec.get("containers").items()) == 0 {
		spec.get("containers").fail("a pod needs at least one container")
	}
	if policy := spec.get("restartPolicy"); policy.given() && policy.text() != string(corev1.RestartPolicyAlways) {
		policy.fail("a static pod is kept running; for a job, use a service with run: once")
	}
	references := []*element{spec.get("serviceAccountName"), spec.get("imagePullSecrets")}
	for _, volume := range spec.get("volumes").items() {
		references = append(references, volume.get("secret"), volume.get("configMap"), volume.get("persistentVolumeClaim"))
	}
	for _, container := range slices.Concat(spec.get("initContainers").items(), spec.get("containers").items()) {
		if len(validation.IsDNS1123Label(container.get("name").text())) > 0 {
			container.get("name").fail("a container needs a name of lower-case letters, digits and -")
		}
		if checkImage(container.get("image")); container.get("image").text() == "" {
			container.get("image").fail("is required")
		}
		references = append(references, container.get("envFrom"))
		for _, variable := range container.get("env").items() {
			references = append(references, variable.get("valueFrom", "secretKeyRef"), variable.get("valueFrom", "configMapKeyRef"))
		}
	}
	for _, reference := range references {
		if reference.given() {
			reference.failKey("a static pod cannot refer to objects of the API; use files and a hostPath volume")
		}
	}
}

func checkPodName(name *element) {
	if checkName(name); slices.Contains(release.StaticPods(), name.text()) {
		name.fail("%s is one of Slipway's own pods; choose another name", quote(name.text()))
	}
}

// Identity is the pod's namespace and name, once Cluster.Resolve has read any file.
func (p OwnPod) Identity() (namespace, name string) {
	pod := p.Manifest.Decode()
	return cmp.Or(pod.Namespace, corev1.NamespaceDefault), cmp.Or(pod.Name, p.Name)
}

// manifests reads those that are files. A kubelet would run only one of two pods with the same name.
func (r *resolver) manifests(c *Cluster) {
	named := map[[2]string][]OwnPod{}
	for i, pod := range pointers(c.StaticPods) {
		field := fmt.Sprintf("staticPods[%d].manifest", i)
		if pod.Manifest.path != "" {
			if manifest, ok := readLocalFile(r, field, pod.Manifest.path, func(*Manifest, *element) {}); ok {
				pod.Manifest = *manifest
			}
		}
		namespace, name := pod.Identity()
		for _, other := range named[[2]string{namespace, name}] {
			if slices.ContainsFunc(c.Nodes, func(n Node) bool { return pod.Takes(n) && other.Takes(n) }) {
				r.note(reference{field: field}, fmt.Errorf("%s is the pod %s/%s too, on the same node", quote(other.Name), namespace, name))
			}
		}
		named[[2]string{namespace, name}] = append(named[[2]string{namespace, name}], *pod)
	}
}

// Decode returns the Pod, once Cluster.Resolve has read any file.
func (m Manifest) Decode() (pod corev1.Pod) {
	_ = json.Unmarshal(m.Pod, &pod) // it was checked against this type
	return pod
}
