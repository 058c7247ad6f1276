//go:build e2e

package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// WorkloadImage has the program of hack/workload.
const WorkloadImage = "slipway.test/workload:1"

const workloadPort = 8080

// Machine is a lab host or a VM.
type Machine interface {
	Hostname() string
	ImportWorkload()
}

// Hostname is the name of the host's node.
func (h Host) Hostname() string { return h.Name }

// ImportWorkload gives the host that image.
func (h Host) ImportWorkload() {
	h.rig.Helper()
	h.importImage(programs.workload)
}

// ImportImages gives the host the images of an archive that hack/artifacts has made.
func (h Host) ImportImages(name string) {
	h.rig.Helper()
	h.importImage(filepath.Join(programs.cache, "images", name))
}

func (h Host) importImage(archive string) {
	h.rig.Helper()
	image, err := os.Open(archive)
	h.rig.NoError(err)
	defer image.Close()
	h.Feed(image, h.ctr("images", "import", "--local", "-")...).OK()
}

func service(meta metav1.ObjectMeta) *corev1.Service {
	return &corev1.Service{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: meta, Spec: corev1.ServiceSpec{
		Selector: meta.Labels,
		Ports:    []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt(workloadPort)}},
	}}
}

// Replicate starts two pods behind a Service and a budget that keeps one of them,
// as an app that is meant to outlive a drain would.
func (k Kube) Replicate(name string) {
	k.rig.Helper()
	for _, h := range slices.Concat(k.rig.ControlPlanes(), k.rig.Workers()) {
		h.ImportWorkload()
	}
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}}
	k.Apply(service(meta), &appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "workload", Image: WorkloadImage, ImagePullPolicy: corev1.PullNever,
			// It serves on until every kube-proxy has heard that it is leaving.
			Lifecycle:      &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 4}}},
			ReadinessProbe: &corev1.Probe{PeriodSeconds: 1, TimeoutSeconds: 5, ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt(workloadPort)}}},
		}}}},
	}})
	k.Run("create", "poddisruptionbudget", name, "--selector=app="+name, "--min-available=1")
	k.Run("rollout", "status", "deployment", name, "--timeout="+k.rig.pace.patience.String())
}

// Serve starts a pod on a host, behind a Service of the same name, and waits
// until it is ready. The pod answers HTTP with its name, and kubectl exec can
// run "/workload get URL" and "/workload cat FILE" in it.
func (k Kube) Serve(name string, h Machine, adjust ...func(*corev1.PodSpec)) {
	r := k.rig
	r.Helper()
	h.ImportWorkload()
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}}
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: meta, Spec: corev1.PodSpec{
		// Not nodeName, which would pass the scheduler by.
		NodeSelector: map[string]string{corev1.LabelHostname: h.Hostname()},
		Containers:   []corev1.Container{{Name: "workload", Image: WorkloadImage, ImagePullPolicy: corev1.PullNever}},
	}}
	for _, change := range adjust {
		change(&pod.Spec)
	}
	k.Apply(pod, service(meta))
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
