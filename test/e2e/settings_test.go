//go:build e2e

package e2e

import (
	"encoding/base64"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// awkward has all that YAML, systemd, a shell or the kubelet might expand or cut.
const awkward = `it's "quoted" $HOME ${PATH} $(PATH) $$ 100% %n %% \n \ ` + "`id` ; #é\n\tsecond line \\\nthird "

// Each secret has a marker that no quoting changes, to search for.
const (
	envMarker   = "marker7f3a9c1e5b"
	fileMarker  = "marker2d8e4b6a0c"
	envSecret   = envMarker + awkward
	fileSecret  = fileMarker + awkward + "\n"
	secretName  = "E2E_SECRET"
	secretFile  = "secrets/token"
	sourceFile  = "files/source.bin"
	sourceBytes = "\x00\xff\r\n" + awkward
)

// What the cluster file names on the hosts.
const (
	inlinePath   = "/etc/kubernetes/e2e/inline.txt"
	sourcePath   = "/etc/kubernetes/e2e/source.bin"
	secretPath   = "/etc/kubernetes/e2e/secret.txt"
	kubeletPath  = "/etc/e2e/kubelet-secret.txt"
	readOnlyDir  = "/srv/e2e/read-only"
	sharedDir    = "/srv/e2e/shared"
	startSignal  = "/srv/e2e/may start 100%"
	issuer       = "https://kubernetes.default.svc.cluster.local"
	ownScheduler = "e2e-scheduler"
)

var gpuTaint = corev1.Taint{Key: "example.com/gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}

// withSettings makes the cluster file use every kind of setting, and gives the
// workstation and the hosts what it refers to.
func withSettings(r *rig.Rig) *rig.Rig {
	r.WriteFile(secretFile, fileSecret)
	r.WriteFile(sourceFile, sourceBytes)
	for _, h := range r.Hosts() {
		h.Write(startSignal, "")
		h.Write(readOnlyDir+"/greeting", "hello")
		h.Run("mkdir", "-p", sharedDir+"/later")
	}
	r.Edit(func(f *rig.File) {
		setComponents(&f.Components)
		f.Labels = map[string]string{"site": "lab", "tier": "cluster"}
		gpu := rig.Settings{Labels: map[string]string{"tier": "gpu"}, Taints: []corev1.Taint{gpuTaint}}
		gpu.Components.Kubelet.Config.MaxPods = 60
		f.Groups = map[string]rig.Settings{"rack-a": {Zone: "a", Labels: map[string]string{"tier": "rack"}}, "gpu": gpu}

		f.Node(r.Host("cp1")).Groups = []string{"rack-a"}
		f.Node(r.Host("cp2")).SSH.User = "root"
		f.Node(r.Host("cp3")).Name = ""
		w1, w2 := f.Node(r.Host("w1")), f.Node(r.Host("w2"))
		w1.Groups, w1.Labels, w1.Annotations = []string{"rack-a"}, map[string]string{"tier": "node"}, map[string]string{"example.com/note": awkward}
		// The machine has no route to w2's own address, so only the jump leads there.
		w2.Groups, w2.SSH = []string{"rack-a", "gpu"}, rig.SSH{Jump: []rig.SSH{w1.SSH}}
	})
	return r.WithEnv(secretName + "=" + envSecret)
}

func setComponents(c *rig.Components) {
	env := map[string]rig.Value{"PLAIN": {Text: awkward}}
	c.Etcd = rig.Component{Env: env, Args: map[string]rig.Arg{"snapshot-count": {"20000"}}}
	c.APIServer = rig.Component{
		Env:  env,
		Args: map[string]rig.Arg{"service-account-issuer": {issuer, awkward}},
		Files: []rig.HostFile{
			{Name: "inline", Path: inlinePath, Content: rig.Value{Text: awkward}},
			{Name: "source", Path: sourcePath, Source: sourceFile, Mode: "0640"},
			{Name: "secret", Path: secretPath, Content: rig.Value{File: secretFile}},
		},
		Mounts: []rig.Mount{
			{Name: "read-only", HostPath: readOnlyDir, MountPath: "/read-only", ReadOnly: true},
			{Name: "shared", HostPath: sharedDir, Propagation: "HostToContainer"},
		},
	}
	c.ControllerManager = rig.Component{Env: env, Args: map[string]rig.Arg{"cluster-name": {awkward}, "kube-api-burst": nil}}
	c.Scheduler.Env, c.Scheduler.Args = env, map[string]rig.Arg{"v": {"1"}}
	for _, pod := range []*rig.Component{&c.Etcd, &c.ControllerManager, &c.Scheduler.Component} {
		pod.Files, pod.Mounts = c.APIServer.Files[:1], c.APIServer.Mounts[:1]
	}
	c.Scheduler.Config = rig.SchedulerConfig{
		PercentageOfNodesToScore: 42,
		Profiles:                 []rig.SchedulerProfile{{SchedulerName: corev1.DefaultSchedulerName}, {SchedulerName: ownScheduler}},
	}
	c.Kubelet.Component = rig.Component{
		Env:   map[string]rig.Value{"PLAIN": {Text: awkward}, "FROM_ENV": {Env: secretName}, "FROM_FILE": {File: secretFile}},
		Args:  map[string]rig.Arg{"provider-id": {awkward}, "node-labels": {"first=1", "second=2"}},
		Files: []rig.HostFile{{Name: "secret", Path: kubeletPath, Content: rig.Value{Env: secretName}}},
	}
	c.Kubelet.WaitFor = []string{startSignal}
	c.Kubelet.Config.MaxPods = 150
}

func testSettings(r *rig.Rig) {
	kube := r.Kube()
	for _, h := range r.Hosts() {
		kubelet := h.Process("kubelet")
		expectEnv(r, "kubelet on "+h.Name, kubelet)
		rig.Equal(r, "the kubelet's --provider-id on "+h.Name, kubelet.Flag("provider-id"), []string{awkward})
		rig.Equal(r, "the kubelet's --node-labels on "+h.Name, kubelet.Flag("node-labels"), []string{"first=1", "second=2"})
		expectFile(r, h, kubeletPath, envSecret, "600")
	}
	capacity := map[string]int64{}
	for _, node := range rig.Get[corev1.NodeList](kube, "nodes").Items {
		capacity[node.Name] = node.Status.Capacity.Pods().Value()
	}
	rig.Equal(r, "maxPods", capacity, map[string]int64{"cp1": 150, "cp2": 150, "cp3": 150, "w1": 150, "w2": 60})

	for _, h := range r.ControlPlanes() {
		for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			process := h.Process(name)
			rig.Equal(r, "the variable of "+name+" on "+h.Name, process.Env("PLAIN"), awkward)
			expectFile(r, h, process.Path(inlinePath), awkward, "644")
			rig.Equal(r, "a mount of "+name+" on "+h.Name, h.Read(process.Path("/read-only/greeting")), "hello")
		}
		rig.Equal(r, "the scheduler's flag on "+h.Name, h.Process("kube-scheduler").Flag("v"), []string{"1"})
		api := h.Process("kube-apiserver")
		rig.Equal(r, "a repeated flag on "+h.Name, api.Flag("service-account-issuer"), []string{issuer, awkward})
		rig.Equal(r, "a dropped flag on "+h.Name, h.Process("kube-controller-manager").Flag("kube-api-burst"), nil)
		rig.Equal(r, "a default beside it on "+h.Name, h.Process("kube-controller-manager").Flag("kube-api-qps"), []string{"100"})
		rig.Equal(r, "a replaced default on "+h.Name, h.Process("etcd").Flag("snapshot-count"), []string{"20000"})
		rig.Equal(r, "--cluster-name on "+h.Name, h.Process("kube-controller-manager").Flag("cluster-name"), []string{awkward})
		expectFile(r, h, api.Path(sourcePath), sourceBytes, "640")
		expectFile(r, h, api.Path(secretPath), fileSecret, "600")
		r.Contains("the scheduler's running configuration on "+h.Name, h.Curl(schedulerURL+"/configz", kube.CurlOptions(h)...).Body,
			`ercentageOfNodesToScore":42`, `"`+ownScheduler+`"`)
	}
	for _, h := range r.Workers() {
		rig.Equal(r, "the API server's secret is on "+h.Name, h.Exists(secretPath), false)
	}
}

func expectEnv(r *rig.Rig, who string, p rig.Process) {
	r.Helper()
	rig.Equal(r, "the environment of "+who,
		[]string{p.Env("PLAIN"), p.Env("FROM_ENV"), p.Env("FROM_FILE")},
		[]string{awkward, envSecret, strings.TrimSuffix(fileSecret, "\n")})
}

func expectFile(r *rig.Rig, h rig.Host, path, content, mode string) {
	r.Helper()
	rig.Equal(r, path+" on "+h.Name, h.Read(path), content)
	rig.Equal(r, "the mode of "+path+" on "+h.Name, h.Run("stat", "--printf=%a", path), mode)
}

func testMounts(r *rig.Rig) {
	h := r.Host("cp1")
	api := h.Process("kube-apiserver")
	rig.Equal(r, "a mounted file", h.Read(api.Path("/read-only/greeting")), "hello")
	h.Try("touch", api.Path("/read-only/greeting")).Exits(1, "Read-only file system")
	h.Try("touch", api.Path(inlinePath)).Exits(1, "Read-only file system")

	const later = sharedDir + "/later"
	h.Run("mount", "-t", "tmpfs", "tmpfs", later)
	defer h.Run("umount", later)
	h.Write(later+"/news", "mounted after the start")
	rig.Equal(r, "a later mount, from inside", h.Read(api.Path(later+"/news")), "mounted after the start")
}

func testWaitFor(r *rig.Rig) {
	h := r.Host("w1")
	h.Run("mv", startSignal, startSignal+".away")
	h.Run("systemctl", "restart", "--no-block", "kubelet")
	r.Eventually("the kubelet's unit to name what it lacks", func() error {
		return h.Try("journalctl", "--unit=kubelet", "--identifier=slipway-node", "--grep="+startSignal).Err()
	})
	rig.Equal(r, "kubelets without the file", h.Processes()["kubelet"], nil)
	rig.Equal(r, "the unit's state", h.Run("systemctl", "show", "--value", "--property=SubState", "kubelet"), "start-pre\n")
	h.Run("mv", startSignal+".away", startSignal)
	awaitHealthy(r)
}

// secretForms are the markers, and the secrets as JSON holds bytes.
func secretForms() []string {
	encode := func(secret string) string { return base64.StdEncoding.EncodeToString([]byte(secret[:18])) }
	return []string{envMarker, fileMarker, encode(envSecret), encode(fileSecret)}
}

func testSecretsNotRecorded(r *rig.Rig) {
	r.Lacks("the API", r.Kube().Run("get", "pods,configmaps", "--namespace=kube-system", "--output=json"), secretForms()...)
	unsafe := r.Elsewhere()
	unsafe.Edit(func(f *rig.File) { f.Components.APIServer.Env = map[string]rig.Value{"TOKEN": {Env: secretName}} })
	unsafe.Apply().Exits(rig.BadUsage, "cannot be a secret", "under files")
	for _, h := range r.ControlPlanes() {
		applied := h.Read("/var/lib/slipway/applied.json")
		r.Contains("the applied spec on "+h.Name, applied, secretName, secretFile)
		r.Lacks("the applied spec on "+h.Name, applied, secretForms()...)
	}
	for _, h := range r.Hosts() {
		patterns := strings.NewReader(strings.Join(secretForms(), "\n"))
		h.Feed(patterns, "grep", "-rlF", "--file=-", "/var/lib/slipway", "/etc/systemd/system", "/var/log").Exits(1)
		r.Lacks("the journal of "+h.Name, h.Run("journalctl", "--all"), secretForms()...)
		r.Lacks("the argument lists on "+h.Name, h.Run("ps", "-eww", "-o", "args="), secretForms()...)
	}
}

func testSecretsNotPrinted(r *rig.Rig) {
	for _, run := range r.Runs() {
		r.Lacks("the output of "+run.Command, run.Output(), append(secretForms(), "PRIVATE KEY")...)
	}
}
