//go:build e2e && long

package e2e

import (
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongDrains drains one worker, in the queue and in the loop, under the pods that are hard to drain.
func TestLongDrains(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 1})
	r.Stage("install", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.Rollout.DrainTimeout = "1m" })
		r.Apply().OK()
		startTolerantApp(r, r.Host("w1"))
		guardPod(r, "bare", r.Host("w1"))
	})
	r.Stage("a pod without a controller needs consent", func(r *rig.Rig) {
		for _, command := range []string{"reboot", "remove"} {
			r.Slipway(command, "w1", "--yes").Exits(rig.Refused, "default/bare", "--allow prune-data")
		}
		rig.Equal(r, "the cordons", cordons(r), "")
	})
	r.Stage("a reboot cordons before its budget opens", testBudgetOpensAfterCordon)
	r.Stage("a drain under someone else's cordon ends too", func(r *rig.Rig) {
		kube := r.Kube()
		kube.Run("cordon", "w1")
		before := tolerantPod(r)
		r.Edit(func(f *rig.File) {
			config := &f.Node(r.Host("w1")).Components.Kubelet.Config
			config.CPUManagerPolicy, config.KubeReserved = "static", map[string]string{"cpu": "500m"}
		})
		rig.Equal(r, "drains", drained(r.ApplyAsPlanned("--drain")), []string{"w1"})
		rig.Equal(r, "whether the tolerant pod was replaced", tolerantPod(r) != before, true)
		rig.Equal(r, "the cordons", cordons(r), "w1")
		r.Lacks("the Node's annotations", kube.Run("get", "node", "w1", "--output=jsonpath={.metadata.annotations}"), "slipway/drain")
	})
}

// startTolerantApp starts a pod whose replacements come back to the host, cordoned or not.
func startTolerantApp(r *rig.Rig, h rig.Host) {
	h.ImportWorkload()
	labels := map[string]string{"app": "tolerant"}
	r.Kube().Apply(&appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: metav1.ObjectMeta{Name: "tolerant"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				NodeSelector: map[string]string{corev1.LabelHostname: h.Name},
				Tolerations:  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
				Containers:   []corev1.Container{{Name: "workload", Image: rig.WorkloadImage, ImagePullPolicy: corev1.PullNever}},
			}},
		},
	})
}

// tolerantPod waits until that app has just one pod, on a node, and names it.
func tolerantPod(r *rig.Rig) (name string) {
	r.Helper()
	kube := r.Kube()
	r.Eventually("the tolerant pod to be placed", func() error {
		pods := rig.Get[corev1.PodList](kube, "pods", "--selector=app=tolerant").Items
		if len(pods) != 1 || pods[0].Spec.NodeName == "" {
			return errors.New("it is not")
		}
		name = pods[0].Name
		return nil
	})
	return name
}

// testBudgetOpensAfterCordon plays the operator that drops its budget once it sees the cordon.
func testBudgetOpensAfterCordon(r *rig.Rig) {
	kube, before := r.Kube(), tolerantPod(r)
	r.Slipway("reboot", "w1", "--yes", "--no-wait", prunePods).
		Exits(rig.Done, "LOSS", "default/bare", "budget default/keep-one allows no eviction", "slipway queue resume")
	r.Kill(func(e rig.Event) bool { return e.Kind == "waiting" && strings.Contains(e.Message, "keep-one") }, "queue", "resume")
	rig.Equal(r, "the cordons while the budget is shut", cordons(r), "w1")
	kube.Run("get", "pod", "bare")

	kube.Run("delete", "poddisruptionbudget", "keep-one")
	rig.Equal(r, "the hosts that rebooted", rebootedBy(r, func() { r.Slipway("queue", "resume").OK() }), []string{"w1"})
	rig.Equal(r, "the bare pod", kube.Run("get", "pod", "bare", "--ignore-not-found"), "")
	rig.Equal(r, "whether the tolerant pod was replaced", tolerantPod(r) != before, true)
	rig.Equal(r, "the cordons", cordons(r), "")
}
