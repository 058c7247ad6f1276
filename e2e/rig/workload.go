//go:build e2e

package rig

import (
	"fmt"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	workloadImage = "slipway.test/workload:1"
	workloadPort  = 8080
)

// Serve starts a pod on a host, behind a Service of the same name, and waits
// until it is ready. The pod answers HTTP with its name, and kubectl exec can
// run "/workload get URL" and "/workload cat FILE" in it.
func (k Kube) Serve(name string, h Host, adjust ...func(*corev1.PodSpec)) {
	r := k.rig
	r.Helper()
	image, err := os.Open(programs.workload)
	r.NoError(err)
	defer image.Close()
	h.Feed(image, "/opt/slipway/bin/ctr", "-n", "k8s.io", "images", "import", "-").OK()

	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}}
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: meta, Spec: corev1.PodSpec{
		// Not nodeName, which would pass the scheduler by.
		NodeSelector: map[string]string{corev1.LabelHostname: h.Name},
		Containers:   []corev1.Container{{Name: "workload", Image: workloadImage, ImagePullPolicy: corev1.PullNever}},
	}}
	for _, change := range adjust {
		change(&pod.Spec)
	}
	k.Apply(pod, &corev1.Service{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: meta, Spec: corev1.ServiceSpec{
		Selector: meta.Labels,
		Ports:    []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt(workloadPort)}},
	}})
	r.Eventually("pod "+name+" to be ready", func() error {
		pod, err := TryGet[corev1.Pod](k, "pod", name)
		if err == nil && !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}) {
			err = fmt.Errorf("its status is %+v", pod.Status)
		}
		return err
	})
}

// AwaitReach waits until one pod gets the other's answer through the DNS name of its Service.
func (k Kube) AwaitReach(from, to string) {
	k.rig.Helper()
	k.rig.Eventually("pod "+from+" to reach "+to, func() error {
		res := k.Try("exec", from, "--", "/workload", "get", "http://"+to+".default.svc.cluster.local/from-"+from)
		if res.Code == 0 && res.Stdout != to+"\n" {
			k.rig.Fatalf("the answer came from %q, want %s", res.Stdout, to)
		}
		return res.Err()
	})
}
