package spec

import (
	"encoding/json"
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
	m.Pod = configValue(e, reflect.TypeFor[corev1.Pod]())
	if !e.failed {
		checkPod(e)
	}
	return m
}

// checkPod finds what a kubelet would only mention in its log.
func checkPod(e *element) {
	for key, want := range map[string]string{"apiVersion": "v1", "kind": "Pod"} {
		if e.get(key).given() && e.get(key).text() != want {
			e.get(key).fail("must be %s", want)
		}
	}
	name := e.get("metadata", "name")
	if checkName(name); slices.Contains(release.StaticPods(), name.text()) {
		name.fail("%s is one of Slipway's own pods; choose another name", quote(name.text()))
	}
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

// Decode returns the Pod, once Cluster.Resolve has read any file.
func (m Manifest) Decode() (pod corev1.Pod) {
	_ = json.Unmarshal(m.Pod, &pod) // it was checked against this type
	return pod
}
