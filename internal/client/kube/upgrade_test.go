package kube

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

func TestDeprecatedAPIs(t *testing.T) {
	got, err := deprecatedAPIs([]byte(`# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1
apiserver_requested_deprecated_apis{group="example.com",removed_release="1.35",resource="things",subresource="",version="v1beta1"} 1
apiserver_request_total{removed_release="1.34"} 7
`))
	if want := []state.DeprecatedAPI{{Name: "things.v1beta1.example.com", RemovedIn: 35}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestWhichPodsABudgetGuards(t *testing.T) {
	unready := corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	ready := corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
	daemon := ready
	daemon.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
	short := policyv1.PodDisruptionBudget{Status: policyv1.PodDisruptionBudgetStatus{DesiredHealthy: 1}}
	met, lenient := short, short
	met.Status.CurrentHealthy, lenient.Spec.UnhealthyPodEvictionPolicy = 1, new(policyv1.AlwaysAllow)
	for name, c := range map[string]struct {
		budget *policyv1.PodDisruptionBudget
		pod    *corev1.Pod
		want   bool
	}{
		"a ready pod":                        {&met, &ready, true},
		"a DaemonSet's":                      {&met, &daemon, false},
		"an unready one beside enough ready": {&met, &unready, false},
		"an unready one that is needed":      {&short, &unready, true},
		"an unready one that may always go":  {&lenient, &unready, false},
	} {
		if got := guards(c.budget, c.pod); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
