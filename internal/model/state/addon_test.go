package state

import "testing"

func TestAdmits(t *testing.T) {
	for object, want := range map[[2]string]bool{
		{"", "ResourceQuota"}: true,
		{"", "ConfigMap"}:     false,
		{"admissionregistration.k8s.io", "ValidatingWebhookConfiguration"}: true,
		{"apiextensions.k8s.io", "CustomResourceDefinition"}:               true,
		{"kyverno.io", "ClusterPolicy"}:                                    true,
		{"constraints.gatekeeper.sh", "K8sRequiredLabels"}:                 true,
		{"networking.k8s.io", "NetworkPolicy"}:                             false,
		{"example.com", "ResourceQuota"}:                                   false,
	} {
		if got := (AddonObject{Group: object[0], ObjectRef: ObjectRef{Kind: object[1]}}).Admits(); got != want {
			t.Errorf("%v admits: %v", object, got)
		}
	}
}

func TestMayRunPods(t *testing.T) {
	for object, want := range map[[2]string]bool{
		{"apps", "Deployment"}:                    true,
		{"postgresql.cnpg.io", "Cluster"}:         true,
		{"cluster.x-k8s.io", "MachineDeployment"}: true,
		{"", "Secret"}:                            false,
		{"policy", "PodDisruptionBudget"}:         false,
		{"storage.k8s.io", "StorageClass"}:        false,
	} {
		if got := (AddonObject{Group: object[0], ObjectRef: ObjectRef{Kind: object[1]}}).MayRunPods(); got != want {
			t.Errorf("%v may run pods: %v", object, got)
		}
	}
}

func TestChangesImages(t *testing.T) {
	const before = "containers:\n- image: app:1\n  name: app\n"
	for after, want := range map[string]bool{
		"containers:\n- args: [x]\n  image: app:1\n  name: app\n": false,
		"containers:\n- image: app:2\n  name: app\n":              true,
		before + "- image: sidecar:1\n":                           true,
	} {
		if got := (ObjectChange{Before: before, After: after}).ChangesImages(); got != want {
			t.Errorf("%q changes images: %v", after, got)
		}
	}
}
