//go:build e2e

package e2e

import (
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	tokenPath     = "/etc/kubernetes/e2e-token"
	apiManifest   = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	kubeletConfig = "/var/lib/kubelet/config.yaml"
	rolledSecret  = "rolled-4f9a17c2e8"
)

// liveKubeletConfig asks the running kubelet.
func liveKubeletConfig(r *rig.Rig, node string) rig.KubeletConfig {
	r.Helper()
	return rig.Decode[struct{ KubeletConfig rig.KubeletConfig }](r, r.Kube().Run("get", "--raw=/api/v1/nodes/"+node+"/proxy/configz")).KubeletConfig
}

func testRollEverything(r *rig.Rig) {
	startTLSServer(r, r.Host("w2"))
	r.WriteFile("token", rolledSecret)
	r.Edit(func(f *rig.File) {
		f.Components.Etcd.Args = map[string]rig.Arg{"snapshot-count": {"9000"}}
		f.Components.APIServer.Args = map[string]rig.Arg{"audit-log-maxage": {"60"}}
		f.Components.APIServer.Env = map[string]rig.Value{"TOKEN": {Text: tokenPath}}
		f.Components.APIServer.Files = []rig.HostFile{{Name: "token", Path: tokenPath, Content: rig.Value{File: "token"}}}
		f.Components.ControllerManager.Args = map[string]rig.Arg{"terminated-pod-gc-threshold": {"500"}}
		f.Components.Scheduler.Config = rig.SchedulerConfig{PercentageOfNodesToScore: 70, Profiles: []rig.SchedulerProfile{{SchedulerName: "default-scheduler"}, {SchedulerName: "second"}}}
		f.Components.Scheduler.Config.Profiles[1].Plugins = []byte(`{"score": {"enabled": [{"name": "ImageLocality", "weight": 37}]}}`)
		f.Components.Kubelet.Config.MaxPods = 90
		f.Trust.CABundle = extraCA
	})
	shown := r.Slipway("plan", "--verbose").Exits(rig.Done, "-    - --audit-log-maxage=30", "+    - --audit-log-maxage=60", "+maxPods: 90", "(secret)", "5 restarts", "can lose 1 of 3")
	r.Lacks("the plan", shown.Output(), rolledSecret)
	expectSummary(r, "Change lab", "one at a time: restart", "5 restarts, no outage")

	cp1, w2 := r.Host("cp1"), r.Host("w2")
	leader, probe := etcdLeader(r, r.ControlPlanes()), w2.Process("workload").PID
	var batches [][]string
	r.Kube().WithoutFailedWrite(cp1, func() { batches = rig.Batches(r.ApplyAsPlanned(), "restart") })

	if len(batches) != 5 {
		r.Fatalf("the hosts restarted as %v, want each alone and once", batches)
	}
	rig.Equal(r, "the last hosts to restart", batches[2:], [][]string{{leader}, {"w1"}, {"w2"}})
	rig.Equal(r, "the PID of a pod on a host whose kubelet and containerd restarted", w2.Process("workload").PID, probe)
	for _, h := range r.ControlPlanes() {
		rig.Equal(r, "etcd's flag on "+h.Name, h.Process("etcd").Flag("snapshot-count"), []string{"9000"})
		rig.Equal(r, "etcd's join state on "+h.Name, h.Process("etcd").Flag("initial-cluster-state"), []string{"existing"})
		rig.Equal(r, "the API server's flag on "+h.Name, h.Process("kube-apiserver").Flag("audit-log-maxage"), []string{"60"})
		rig.Equal(r, "the controller manager's flag on "+h.Name, h.Process("kube-controller-manager").Flag("terminated-pod-gc-threshold"), []string{"500"})
		r.Contains("the scheduler's configuration on "+h.Name, h.Read(h.Process("kube-scheduler").Path("/etc/kubernetes/scheduler-config.yaml")), "percentageOfNodesToScore: 70")
		r.Contains("the scheduler's plugins on "+h.Name, h.Curl(schedulerURL+"/configz", r.Kube().CurlOptions(h)...).Body, `eight":37`)
	}
	rig.Equal(r, "maxPods on w1", liveKubeletConfig(r, "w1").MaxPods, 90)
	r.Kube().Serve("by-the-second", r.Host("w1"), func(pod *corev1.PodSpec) { pod.SchedulerName = "second" })
	r.Kube().Run("delete", "pod,service", "by-the-second")
}

// testSavedPlan deletes fields, which must reach the processes as setting them did.
func testSavedPlan(r *rig.Rig) {
	r.Edit(func(f *rig.File) { f.Components.APIServer, f.Trust = rig.Component{}, rig.Trust{} })
	r.Lacks("the plan", r.Slipway("plan", "--verbose", "--out=reviewed.json").Exits(rig.Done, "+    - --audit-log-maxage=30").Output(), rolledSecret)
	saved, err := os.ReadFile(r.Path("reviewed.json"))
	r.NoError(err)
	r.Lacks("the saved plan", string(saved), rolledSecret)

	other := r.Elsewhere()
	other.Edit(func(f *rig.File) { f.Components.Kubelet.Config.MaxPods++ })
	other.Apply("--plan=reviewed.json").Exits(rig.Refused, "changed since the plan was made")
	w1 := r.Host("w1")
	config := w1.Read(kubeletConfig)
	w1.Write(kubeletConfig, config+"# by hand\n")
	r.Apply("--plan=reviewed.json").Exits(rig.Refused, "not reviewed", "w1", "kubelet")
	w1.Write(kubeletConfig, config)

	r.Kube().WithoutFailedWrite(r.Host("cp1"), func() {
		killed := r.KillApply(func(e rig.Event) bool { return e.Kind == "waiting" && strings.HasPrefix(e.Message, "stopping kube-") }, "--plan=reviewed.json")
		// The swap goes on by itself, and the next run waits for it.
		again := rig.Batches(r.Apply("--plan=reviewed.json", "--output=json", "--message=back to the defaults").Exits(rig.Done).Events(), "restart")
		if slices.Contains(slices.Concat(again...), killed.Node) {
			r.Errorf("%s was restarted twice: %v", killed.Node, again)
		}
	})
	for _, h := range r.ControlPlanes() {
		api := h.Process("kube-apiserver")
		rig.Equal(r, "the flag on "+h.Name, api.Flag("audit-log-maxage"), []string{"30"})
		rig.Equal(r, "the variables on "+h.Name, api.Env("TOKEN")+api.Env("SSL_CERT_FILE"), "")
		rig.Equal(r, "whether "+h.Name+" still has the bundle", h.Exists("/etc/slipway/extra-ca.pem"), false)
	}
}

func testRevert(r *rig.Rig) {
	bad := r.Elsewhere()
	bad.Edit(func(f *rig.File) { f.Components.APIServer.Args = map[string]rig.Arg{"no-such-flag": {"1"}} })
	before := pids(r.ControlPlanes()...)
	r.Kube().WithoutFailedWrite(r.Host("cp1"), func() {
		bad.Apply("--message=a typo").Exits(rig.Failed, "keeps exiting", "unknown flag: --no-such-flag", "reverted")
	})
	touched := 0
	for _, h := range r.ControlPlanes() {
		if h.Process("kube-apiserver").PID != before[h.Name]["kube-apiserver"][0] {
			touched++
		}
		r.Lacks("the manifest on "+h.Name, h.Read(apiManifest), "no-such-flag")
	}
	rig.Equal(r, "the hosts that were affected", touched, 1)
	bad.Slipway("status").Exits(rig.Attention, "halted")
	rig.Equal(r, "restarts after the file is corrected", rig.Batches(r.ApplyAsPlanned(), "restart"), nil)
	r.Slipway("status").Exits(rig.Done)
}

func testProxyRevert(r *rig.Rig) {
	bad := r.Elsewhere()
	bad.Edit(func(f *rig.File) { f.Components.KubeProxy.Args = map[string]rig.Arg{"no-such-flag": {"1"}} })
	before := pids(nodes(r)...)
	bad.Apply().Exits(rig.Failed, "unknown flag: --no-such-flag", "was reverted")
	r.Lacks("the DaemonSet", r.Kube().Run("get", "daemonset", "kube-proxy", "--namespace=kube-system", "--output=yaml"), "no-such-flag")
	r.ApplyAsPlanned()
	touched := 0
	for _, h := range nodes(r) {
		if h.Process("kube-proxy").PID != before[h.Name]["kube-proxy"][0] {
			touched++
		}
	}
	rig.Equal(r, "the hosts that were affected", touched, 1)
}

func testHistory(r *rig.Rig) {
	type run struct {
		Who, Command, Message, Result string
		Nodes                         []string
	}
	runs := rig.Decode[struct{ Runs []run }](r, r.Elsewhere().Slipway("history", "--output=json").OK()).Runs
	var results []string
	for _, run := range runs {
		if !strings.HasPrefix(run.Command, "kubeconfig") {
			results = append(results, run.Command+": "+run.Result+" "+run.Message)
		}
		if !strings.Contains(run.Who, "@") || len(run.Nodes) == 0 {
			r.Errorf("an entry lacks who or where: %+v", run)
		}
	}
	rig.Equal(r, "the history", results, []string{
		"apply: succeeded ", "apply: succeeded ", "apply: succeeded ", "apply --plan=reviewed.json: unfinished ",
		"apply --plan=reviewed.json: succeeded back to the defaults", "apply: failed a typo", "apply: succeeded ",
	})
	r.Slipway("history").Exits(rig.Done, "a typo", "did not become healthy")
}

func testDrift(r *rig.Rig) {
	w1 := r.Host("w1")
	config := w1.Read(kubeletConfig)
	w1.Write(kubeletConfig, strings.Replace(config, "maxPods: 90", "maxPods: 17", 1))
	r.Slipway("status").Exits(rig.Attention, "drifted")
	r.Slipway("plan").Exits(rig.Done, "-maxPods: 17", "+maxPods: 90", "drifted")
	rig.Equal(r, "restarts", rig.Batches(r.ApplyAsPlanned(), "restart"), [][]string{{"w1"}})
	rig.Equal(r, "the configuration", w1.Read(kubeletConfig), config)
	w1.Run("grep", "-r", "maxPods: 17", "/var/lib/slipway/saved")

	// As after a crash between writing and restarting: the files are right, and the process is not.
	const unit = "/etc/systemd/system/kubelet.service"
	right := w1.Read(unit)
	w1.Write(unit, strings.Replace(right, "SLIPWAY_FINGERPRINT=", "SLIPWAY_FINGERPRINT=earlier", 1))
	w1.Run("systemctl", "daemon-reload")
	w1.Run("systemctl", "restart", "kubelet")
	w1.Write(unit, right)
	w1.Run("chmod", "0600", unit)
	rig.Equal(r, "restarts", rig.Batches(r.ApplyAsPlanned(), "restart: it runs with an older configuration"), [][]string{{"w1"}})
}

func testRolloutControls(r *rig.Rig) {
	w1, w2 := r.Host("w1"), r.Host("w2")
	setMaxPods := func(f *rig.File, n int) {
		f.Node(w1).Components.Kubelet.Config.MaxPods, f.Node(w2).Components.Kubelet.Config.MaxPods = n, n
	}
	r.Edit(func(f *rig.File) { setMaxPods(f, 80); f.Rollout.Gate = []string{"ls", "open"} })
	before := pids(w1, w2)
	r.Apply().Exits(rig.Failed, "did not pass before w1", "No such file")
	rig.Equal(r, "processes behind a closed gate", pids(w1, w2), before)

	r.WriteFile("open", "")
	r.Apply("--selector=no=such").Exits(rig.Refused, "matches no worker")
	events := r.ApplyAsPlanned("--selector=kubernetes.io/hostname=w2")
	rig.Equal(r, "restarts under the selector", rig.Batches(events, "restart"), [][]string{{"w2"}})
	rig.Equal(r, "runs of the gate", len(rig.Batches(events, "run rollout.gate before w2")), 1)

	r.Edit(func(f *rig.File) { f.Node(w1).Maintenance, f.Rollout.Gate = true, nil })
	r.Apply().Exits(rig.Done, "w1 is in maintenance")
	r.Slipway("status").Exits(rig.Done, "in maintenance")
	rig.Equal(r, "processes of a node in maintenance", pids(w1)["w1"], before["w1"])

	r.Edit(func(f *rig.File) { f.Node(w1).Maintenance = false })
	rig.Equal(r, "restarts after the maintenance", rig.Batches(r.ApplyAsPlanned(), "restart"), [][]string{{"w1"}})
	rig.Equal(r, "maxPods on w1", liveKubeletConfig(r, "w1").MaxPods, 80)
}
