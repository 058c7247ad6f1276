//go:build e2e

package e2e

import (
	"encoding/json"
	"strings"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// odd has what shells, systemd, the kubelet and ctr each read a meaning into.
const odd = " a \"b\" 'c' $HOME ${PATH} $(NODE) $$ %n 100% `d` \\ \\n ; #e,f\n\tlast\n"

const (
	ownDir    = rig.Scratch + "/own"
	ownSecret = "s3cret\nof \"two\" lines"
)

func declareOwn(r *rig.Rig, version string) {
	r.WriteFile("own.secret", ownSecret)
	r.WriteFile("pod.yaml", `metadata: {name: mine, namespace: default, labels: {component: etcd}}
spec:
  containers:
    - {name: web, image: "`+rig.WorkloadImage+`", env: [{name: VERSION, value: "`+version+`"}], readinessProbe: {httpGet: {port: 8080}}}
    - {name: poller, image: "`+rig.WorkloadImage+`", args: [poll, "http://127.0.0.1:8080"]}
`)
	env := map[string]rig.Value{"ODD": {Text: odd}, "KEY": {File: "own.secret"}, "VERSION": {Text: version}}
	r.Edit(func(f *rig.File) {
		f.Files = []rig.HostFile{
			{Name: "motd", Path: ownDir + "/motd", Content: rig.Value{Text: odd + version}},
			{Name: "elsewhere", Path: ownDir + "/for-workers", Content: rig.Value{Text: "no"}, Nodes: []string{"worker"}},
		}
		f.Services = []rig.Service{
			{
				Name: "plain", Folders: []string{ownDir + "/made"}, WaitFor: []string{ownDir + "/made/ran"}, Env: env,
				Command: []string{"sh", "-c", "echo up; sleep infinity; :", odd, ";", ""}, AfterStop: []string{"touch", ownDir + "/stopped"},
				Health: rig.Health{Command: []string{"test", "-e", ownDir + "/motd"}},
			},
			{Name: "setup", Run: "once", WaitFor: []string{ownDir + "/made"}, Command: []string{"sh", "-c", "echo $0 >>" + ownDir + "/made/ran", version}},
			{
				Name: "boxed", Image: rig.WorkloadImage, HostNetwork: true, Env: env, Health: rig.Health{URL: "http://127.0.0.1:8080"},
				Files: []rig.HostFile{{Name: "conf", Path: ownDir + "/conf", Content: rig.Value{Text: odd}}},
			},
		}
		f.StaticPods = []rig.StaticPod{{Name: "pair", Manifest: json.RawMessage(`"pod.yaml"`)}}
	})
}

// containerPID is that of a service's process in its container.
func containerPID(h rig.Host, service string) string {
	return h.Read("/run/containerd/io.containerd.runtime.v2.task/k8s.io/" + service + "/init.pid")
}

// testOwn needs the workload's image on cp1.
func testOwn(r *rig.Rig) {
	h := r.Host("cp1")
	before := h.Processes()
	expectVersion := func(version, ran string) {
		r.Helper()
		plain, boxed := "/proc/"+h.MainPID("slipway-service-plain"), "/proc/"+containerPID(h, "slipway-service-boxed")
		rig.Equal(r, "the arguments", strings.Split(h.Read(plain+"/cmdline"), "\x00")[3:], []string{odd, ";", "", ""})
		for _, process := range []string{plain, boxed} {
			r.Contains("the environment", h.Read(process+"/environ"), "ODD="+odd+"\x00", "KEY="+ownSecret+"\x00", "VERSION="+version+"\x00")
		}
		rig.Equal(r, "the files", []string{h.Read(ownDir + "/motd"), h.Read(boxed + "/root" + ownDir + "/conf"), h.Read(ownDir + "/made/ran")}, []string{odd + version, odd, ran})
		r.Eventually("the mirror pod", func() error {
			return r.Kube().Try("wait", "pod/mine-cp1", "--timeout=5s", "--for=jsonpath={.spec.containers[0].env[0].value}="+version).Err()
		})
	}
	declareOwn(r, "1")
	r.ApplyAsPlanned()
	expectVersion("1", "1\n")
	rig.Equal(r, "whether a worker's file is there", h.Exists(ownDir+"/for-workers"), false)
	r.Slipway("plan", "--exit-code").OK()
	r.Slipway("logs", "cp1", "plain").Exits(rig.Done, "up")
	r.Slipway("logs", "cp1", "pair").Exits(rig.Done, "serving on")

	declareOwn(r, "2")
	r.Lacks("the plan", r.Slipway("plan", "--verbose").Exits(rig.Done, `+      value: "2"`, "motd").Output(), "s3cret")
	r.ApplyAsPlanned()
	expectVersion("2", "1\n2\n")
	h.Run("rm", ownDir+"/stopped")

	r.Edit(func(f *rig.File) { f.Services[2].Command = []string{"/workload", "nonsense"} })
	r.Apply().Exits(rig.Failed, "keeps exiting", "usage: workload", "reverted")
	rig.Equal(r, "the answer after the revert", h.Curl("http://127.0.0.1:8080").Status, 200)

	r.Edit(func(f *rig.File) { f.Files, f.Services, f.StaticPods = nil, nil, nil })
	r.ApplyAsPlanned()
	rig.Equal(r, "what is left", h.Run("ls", ownDir), "made\nstopped\n")
	r.Lacks("the host", h.Run("systemctl", "list-units", "--all")+h.Run("ls", "-R", "/etc/slipway", "/etc/systemd/system", "/etc/kubernetes/manifests")+
		h.Run("ps", "-eo", "args")+h.Run("/opt/slipway/bin/ctr", "-n", "k8s.io", "containers", "list"), "slipway-service-", "pod-pair", "workload poll")
	after := h.Processes()
	for _, name := range []string{"containerd", "kubelet", "etcd", "kube-apiserver"} {
		rig.Equal(r, "the PID of "+name, after[name], before[name])
	}
}
