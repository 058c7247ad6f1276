//go:build e2e

package e2e

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	guardedVolume = "/srv/volume"
	// prunePods lets a drain take the pods of Serve, which have no controller.
	prunePods = "--allow=prune-data"
)

// guardPod starts a pod with a volume, under the budget keep-one.
func guardPod(r *rig.Rig, name string, h rig.Host) {
	r.Helper()
	h.Write(guardedVolume+"/data", "precious")
	r.Kube().Serve(name, h, func(pod *corev1.PodSpec) {
		pod.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: guardedVolume}}}}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
		pod.Tolerations = []corev1.Toleration{{Key: "new", Operator: corev1.TolerationOpExists}}
	})
	r.Kube().Run("create", "poddisruptionbudget", "keep-one", "--selector=app="+name, "--min-available=1")
}

func testPending(r *rig.Rig) {
	kube, w1 := r.Kube(), r.Host("w1")
	cordoned := func() bool { return rig.Get[corev1.Node](kube, "node", "w1").Spec.Unschedulable }
	guardPod(r, "guarded", w1)

	r.Edit(func(f *rig.File) {
		config := &f.Node(w1).Components.Kubelet.Config
		config.CPUManagerPolicy, config.KubeReserved, f.Rollout.DrainTimeout = "static", map[string]string{"cpu": "500m"}, "5s"
	})
	r.Apply().Exits(rig.Done, "cpuManagerPolicy on w1 is pending")
	running := liveKubeletConfig(r, "w1")
	rig.Equal(r, "the running settings", []string{running.CPUManagerPolicy, running.KubeReserved["cpu"]}, []string{"none", "500m"})
	r.Slipway("status").Exits(rig.Done, "cpuManagerPolicy on w1 is pending")
	r.Slipway("plan", "--verbose", "--drain").Exits(rig.Done, "+cpuManagerPolicy: static", "1 drain", "deletes default/guarded", "keep-one")
	r.Slipway("plan", "--drain").Exits(rig.Done, "!  LOSS", "default/guarded")
	r.Apply("--drain").Exits(rig.Refused, "default/guarded", "--allow prune-data")

	r.Apply("--drain", prunePods).Exits(rig.Failed, "pod default/guarded", "keep-one")
	rig.Equal(r, "whether a drain that gave up left its cordon", cordoned(), false)

	// A killed run leaves its cordon. One that someone sets after lifting that is theirs.
	held := func(e rig.Event) bool { return e.Kind == "waiting" && strings.Contains(e.Message, "default/guarded") }
	r.KillApply(held, "--drain", prunePods)
	kube.Run("uncordon", "w1")
	kube.Run("delete", "poddisruptionbudget", "keep-one")
	kube.Run("cordon", "w1")
	r.Edit(func(f *rig.File) { f.Rollout.DrainTimeout = "" })
	r.ApplyAsPlanned("--drain", prunePods)
	rig.Equal(r, "the running policy", liveKubeletConfig(r, "w1").CPUManagerPolicy, "static")
	rig.Equal(r, "pods left", w1.Processes()["workload"], nil)
	rig.Equal(r, "whether someone else's cordon stayed", cordoned(), true)
	rig.Equal(r, "the volume", w1.Read(guardedVolume+"/data"), "precious")
	kube.Run("uncordon", "w1")
}
