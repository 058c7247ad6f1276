//go:build e2e && long

package e2e

import (
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongReboot has a sixth host, w3, for the probes.
func TestLongReboot(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 3})
	r.Stage("install", func(r *rig.Rig) { r.Apply().OK() })
	r.Case("five nodes reboot, and no write or lookup fails", testRollingReboot)
	r.Case("a budget and a Job hold back only their own nodes", testBlockedReboots)
	r.Case("a node that does not return stops the round", testFailedReboot)
	r.Case("a repair escalates", testRepairEscalates)
}

type queue struct {
	PausedBy string
	Entries  []struct{ Node, Kind, Stage, Problem string }
}

// queued has "NODE STAGE" for each entry.
func queued(r *rig.Rig) (entries []string) {
	r.Helper()
	for _, e := range rig.Decode[queue](r, r.Slipway("queue", "list", "--output=json").OK()).Entries {
		entries = append(entries, e.Node+" "+e.Stage)
	}
	return entries
}

func cordons(r *rig.Rig) string {
	r.Helper()
	return r.Kube().Run("get", "nodes", "--output=jsonpath={.items[?(@.spec.unschedulable)].metadata.name}")
}

func testRollingReboot(r *rig.Rig) {
	kube := r.Kube()
	r.Edit(func(f *rig.File) {
		config := &f.Node(r.Host("w1")).Components.Kubelet.Config
		config.CPUManagerPolicy, config.KubeReserved = "static", map[string]string{"cpu": "500m"}
	})
	r.Apply().Exits(rig.Done, "cpuManagerPolicy on w1 is pending")
	kube.StartProbe(r.Host("w3"))
	defer kube.StopProbe()
	askers := []rig.Host{r.Host("w3")}
	kube.StartLookups([]string{"kubernetes.default.svc.cluster.local."}, askers...)
	command := []string{"reboot", "--selector=kubernetes.io/hostname!=w3"}
	var order []string
	note := func(e rig.Event) bool {
		if e.Kind == "done" && (e.Message == "reboot" || strings.HasSuffix(e.Message, "uncordon")) {
			order = append(order, e.Node)
		}
		return e.Kind == "done" && e.Message == "reboot" && len(order) > 1
	}
	killAndResume := func() {
		r.Kill(note, command...)
		other := r.Elsewhere()
		other.Edit(func(f *rig.File) { f.Node(r.Host("w3")).Components.Kubelet.Config.MaxPods = 50 })
		other.Slipway("plan").Exits(rig.Refused, "is under way")
		for _, e := range r.Slipway(append(command, "--yes", "--output=json")...).Exits(rig.Done).Events() {
			note(e)
		}
	}
	rig.Equal(r, "the hosts that rebooted", rebootedBy(r, func() {
		kube.WithoutFailedLookup(askers, func() { kube.WithoutFailedWrite(r.Host("cp1"), killAndResume) })
	}), []string{"cp1", "cp2", "cp3", "w1", "w2"})
	order = slices.Compact(order)
	rig.Equal(r, "how many times a node began, each after the last had ended", len(order), 5)
	rig.Equal(r, "the last two", order[len(order)-2:], []string{"w1", "w2"})
	rig.Equal(r, "the cordons", cordons(r), "")
	rig.Equal(r, "the policy that was pending", liveKubeletConfig(r, "w1").CPUManagerPolicy, "static")
	r.Slipway("history").Exits(rig.Done, "reboot cp1", "reboot w2")
	awaitHealthy(r)
}

func testBlockedReboots(r *rig.Rig) {
	kube, w1, w2 := r.Kube(), r.Host("w1"), r.Host("w2")
	kube.Serve("guarded", w1)
	kube.Run("create", "poddisruptionbudget", "keep-one", "--selector=app=guarded", "--min-available=1")
	kube.Serve("bystander", w2)
	w2.ImportWorkload()
	kube.Apply(&batchv1.Job{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}, ObjectMeta: metav1.ObjectMeta{Name: "render"}, Spec: batchv1.JobSpec{
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			NodeName: w2.Name, RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "workload", Image: rig.WorkloadImage}},
		}},
	}})
	kube.Run("wait", "--for=jsonpath={.status.ready}=1", "job/render", "--timeout=2m")
	r.Slipway("reboot", "--all", "--if-required", "--yes").Exits(rig.Done, "Nothing to reboot")
	for _, h := range r.Workers() {
		h.Write("/run/reboot-required", "")
	}
	r.Edit(func(f *rig.File) { f.Reboot.ProtectJobs, f.Rollout.DrainTimeout = true, "20s" })
	rig.Equal(r, "the hosts that rebooted", rebootedBy(r, func() {
		r.Slipway("reboot", "--all", "--if-required", "--yes", prunePods).
			Exits(rig.Failed, "w1 stays queued: rollout.drainTimeout has passed", "pod default/guarded", "keep-one",
				"w2 stays queued: the Job default/render")
	}), []string{"w3"})
	kube.Run("get", "pod", "guarded", "bystander")
	rig.Equal(r, "the cordons", cordons(r), "")

	r.Slipway("queue", "pause").OK()
	r.Elsewhere().Slipway("queue", "list").Exits(rig.Done, "keep-one", "paused by")
	r.Slipway("queue", "cancel", "w3").Exits(rig.Failed, "w3 is not in the queue")
	r.Slipway("queue", "cancel", w1.Address).OK()
	w1.Run("rm", "/run/reboot-required")
	rig.Equal(r, "the queue", queued(r), []string{"w2 queued"})
	kube.Run("delete", "job/render", "poddisruptionbudget/keep-one", "pod/guarded", "pod/bystander", "--cascade=foreground")
	r.Slipway("reboot", "--all", "--if-required", "--yes").Exits(rig.Failed, "the queue was paused")
	rig.Equal(r, "the hosts that rebooted", rebootedBy(r, func() { r.Slipway("queue", "resume").OK() }), []string{"w2"})
	r.Edit(func(f *rig.File) { f.Reboot, f.Rollout = rig.Reboot{}, rig.Rollout{} })
}

func testFailedReboot(r *rig.Rig) {
	w1, w2, other := r.Host("w1"), r.Host("w2"), r.Elsewhere()
	other.Edit(func(f *rig.File) { f.Reboot = rig.Reboot{Command: r.LabCommand("stop", "{{name}}"), Timeout: "10s"} })
	boot := w2.BootID()
	other.Slipway("reboot", "w1", "w2", "--yes").Exits(rig.Failed, "the reboot of w1 has failed", "failureBudget is used up")
	rig.Equal(r, "w2's boot", w2.BootID(), boot)
	rig.Equal(r, "the queue", queued(r), []string{"w1 failed", "w2 queued"})
	r.Slipway("status").Exits(rig.Attention, "the reboot of w1 has failed")

	r.Slipway("queue", "cancel", "w2").OK()
	w1.Start()
	r.Eventually("the entry of a node that is back to end", func() error { return r.Slipway("queue", "resume").Err() })
	rig.Equal(r, "the cordons", cordons(r), "")
}

func testRepairEscalates(r *rig.Rig) {
	w2 := r.Host("w2")
	r.Edit(func(f *rig.File) {
		f.Node(w2).Annotations = map[string]string{"example.com/bmc": odd}
		f.Repair.Steps = []rig.RepairStep{
			{Name: "kubelet", Action: "restart-kubelet", Watch: "5s"},
			{Name: "ticket", Command: []string{"sh", "-c", `printf '%s %s' "$SLIPWAY_NODE_ADDRESS" "$1" >ticket`, "-", "{{annotation:example.com/bmc}}"}, Watch: "2s"},
			{Name: "reboot", Action: "reboot", HealthCheck: []string{"touch", "checked-{{name}}"}},
			{Name: "never", Command: []string{"touch", "never"}},
		}
	})
	// Only a reboot takes this away.
	w2.Write("/run/systemd/system/kubelet.service.d/broken.conf", "[Service]\nExecStartPre=/bin/false\n")
	w2.Run("systemctl", "daemon-reload")
	w2.Try("systemctl", "restart", "kubelet")
	rig.Equal(r, "the hosts that rebooted", rebootedBy(r, func() {
		r.Slipway("repair", "w2", "--yes").Exits(rig.Done, "kubelet has not helped", "ticket has not helped")
	}), []string{"w2"})
	rig.Equal(r, "what the command was given", r.Local("cat", "ticket").OK(), w2.Address+" "+odd)
	r.Local("test", "-e", "checked-w2", "-a", "!", "-e", "never").OK()
	r.Slipway("history", "--output=json").Exits(rig.Done, `"command": "repair w2"`, `"what": "reboot: watching"`)
}
