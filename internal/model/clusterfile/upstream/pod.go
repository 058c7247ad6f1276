package upstream

import (
	"encoding/json"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// ReadPod checks the manifest of a static pod, and returns it as JSON.
func ReadPod(e *yamltree.Element) json.RawMessage {
	pod := configValue(e, reflect.TypeFor[corev1.Pod]())
	if !e.Failed {
		checkPod(e)
	}
	return pod
}

// checkPod reports mistakes that a kubelet would only mention in its log.
func checkPod(e *yamltree.Element) {
	for key, want := range map[string]string{"apiVersion": "v1", "kind": "Pod"} {
		if e.Get(key).Given() && e.Get(key).Text() != want {
			e.Get(key).Fail("must be %s", want)
		}
	}
	validate.PodName(e.Get("metadata", "name"))
	validate.NoPrivateKey(e)
	spec := e.Get("spec")
	if len(spec.Get("containers").Items()) == 0 {
		spec.Get("containers").Fail("a pod needs at least one container")
	}
	if policy := spec.Get("restartPolicy"); policy.Given() && policy.Text() != string(corev1.RestartPolicyAlways) {
		policy.Fail("a static pod is kept running; for a job, use a service with run: once")
	}
	references := []*yamltree.Element{spec.Get("serviceAccountName"), spec.Get("imagePullSecrets")}
	for _, volume := range spec.Get("volumes").Items() {
		references = append(references, volume.Get("secret"), volume.Get("configMap"), volume.Get("persistentVolumeClaim"))
	}
	for _, container := range slices.Concat(spec.Get("initContainers").Items(), spec.Get("containers").Items()) {
		if len(validation.IsDNS1123Label(container.Get("name").Text())) > 0 {
			container.Get("name").Fail("a container needs a name of lower-case letters, digits and -")
		}
		if validate.Image(container.Get("image")); container.Get("image").Text() == "" {
			container.Get("image").Fail("is required")
		}
		references = append(references, container.Get("envFrom"))
		for _, variable := range container.Get("env").Items() {
			references = append(references, variable.Get("valueFrom", "secretKeyRef"), variable.Get("valueFrom", "configMapKeyRef"))
		}
	}
	for _, reference := range references {
		if reference.Given() {
			reference.FailKey("a static pod cannot refer to objects of the API; use files and a hostPath volume")
		}
	}
}
