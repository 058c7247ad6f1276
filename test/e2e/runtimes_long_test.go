//go:build e2e && long

package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const registryPassword = `pa"ss $w%rd\`

// TestLongRuntimes has Debian's containerd on w1, and on w2 a kubelet whose image comes through a mirror.
func TestLongRuntimes(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 2})
	w2 := r.Host("w2")
	r.WriteFile("registry.pem", r.StartRegistry("reader", registryPassword, r.Host("cp1"), w2))
	r.WriteFile("password", registryPassword)
	r.Edit(func(f *rig.File) {
		f.Runtime = rig.Runtime{
			Registries: []rig.Registry{
				{Name: "images.test", Mirrors: []string{"https://" + rig.RegistryHost}},
				{Name: rig.RegistryHost, Username: "reader", Password: rig.Value{File: "password"}, CACert: "registry.pem"},
			},
			Patches: []string{"[metrics]\naddress = '127.0.0.1:1338'"},
		}
		f.Node(w2).Components.Kubelet.Image = "images.test/kubelet:" + rig.Kubernetes
		f.Delete(r.Host("w1"))
	})
	r.Stage("a kubelet in an image, through a mirror", testContainedKubelet)
	r.Case("a service in an image", testContainedService)
	r.Case("containerd restarts, and the host does", testContainedRestart)
	r.Case("the control plane's kubelet moves into an image, from a registry that is new too", func(r *rig.Rig) {
		cp := r.Host("cp1")
		r.Edit(func(f *rig.File) {
			f.Trust.CABundle = "registry.pem"
			f.Node(cp).Runtime.Registries = slices.Concat(f.Runtime.Registries, []rig.Registry{{Name: "_default", Mirrors: []string{"https://" + rig.RegistryHost}}})
			f.Node(cp).Components.Kubelet.Image = "other.test/kubelet:" + rig.Kubernetes
		})
		r.Apply("--allow=outage").OK()
		rig.Equal(r, "whether the kubelet sees the host's programs", cp.Exists(cp.Process("kubelet").Path("/usr/bin/systemctl")), false)
		mounts := cp.Read("/proc/1/mounts")
		r.Slipway("restart", "kubelet", "--yes", "--nodes=cp1").OK()
		rig.Equal(r, "how many mounts the host has", strings.Count(cp.Read("/proc/1/mounts"), "\n"), strings.Count(mounts, "\n"))
	})
	r.Stage("a packaged containerd", testPackagedRuntime)
	r.Case("destroy leaves it alone", func(r *rig.Rig) {
		w1 := r.Host("w1")
		pid, config := w1.MainPID("containerd"), w1.Read("/etc/containerd/config.toml")
		r.Slipway("destroy", r.File().Name, "--yes").OK()
		rig.Equal(r, "its PID and configuration", []string{w1.MainPID("containerd"), w1.Read("/etc/containerd/config.toml")}, []string{pid, config})
		for _, h := range r.Workers() {
			r.Lacks("the processes of "+h.Name, h.Run("ps", "-eo", "args"), "kubelet", "workload", "shim", "kube-proxy")
		}
		for _, res := range r.Runs() {
			r.Lacks("the output of "+res.Command, res.Output(), "w%rd")
		}
	})
}

func testContainedKubelet(r *rig.Rig) {
	w2 := r.Host("w2")
	r.ApplyAsPlanned()
	r.Slipway("plan", "--exit-code").OK()
	rig.Equal(r, "the status of the patch's endpoint", w2.Curl("http://127.0.0.1:1338/v1/metrics").Status, 200)
	rig.Equal(r, "whether the kubelet sees the host's programs", w2.Exists(w2.Process("kubelet").Path("/usr/bin/systemctl")), false)
	kube := r.Kube()
	kube.Run("create", "secret", "generic", "note", "--from-literal=text="+odd)
	made := &corev1.HostPathVolumeSource{Path: "/srv/data", Type: new(corev1.HostPathDirectoryOrCreate)}
	kube.Serve("reader", w2, func(pod *corev1.PodSpec) {
		pod.Containers[0].Image, pod.Containers[0].ImagePullPolicy = "images.test/workload:1", corev1.PullIfNotPresent
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "note", MountPath: "/note"}, {Name: "srv", MountPath: "/part", SubPath: "part"}}
		pod.Volumes = []corev1.Volume{
			{Name: "note", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "note"}}},
			{Name: "srv", VolumeSource: corev1.VolumeSource{HostPath: made}},
		}
	})
	w2.Write("/srv/data/part/text", "the host's")
	rig.Equal(r, "the file in the pod's subPath", kube.Run("exec", "reader", "--", "/workload", "cat", "/part/text"), "the host's")
	rig.Equal(r, "the Secret in the pod", kube.Run("exec", "reader", "--", "/workload", "cat", "/note/text"), odd)
	kube.AwaitReach("reader", "reader")
}

func testContainedService(r *rig.Rig) {
	const shared = "/var/shared"
	w2 := r.Host("w2")
	r.Edit(func(f *rig.File) {
		f.Services = []rig.Service{
			{
				Name: "mighty", Nodes: []string{w2.Name}, Image: "images.test/workload:2", Folders: []string{shared}, Tmpfs: []string{"/scratch"},
				Mounts: []rig.Mount{{Name: "shared", HostPath: shared, MountPath: "/shared", Propagation: "Bidirectional"}}, HostNetwork: true, HostPID: true, Privileged: true,
			},
			{Name: "meek", Nodes: []string{w2.Name}, Image: "images.test/workload:2", Mounts: []rig.Mount{{Name: "etc", HostPath: "/etc/ssh", ReadOnly: true}}},
			{Name: "job", Nodes: []string{w2.Name}, Image: "images.test/workload:2", Run: "once", Command: []string{"/workload", "cat", "/etc/passwd"}},
		}
	})
	r.Apply().OK()
	r.Slipway("logs", w2.Name, "job").Exits(rig.Done, "nonroot:x")
	mighty, meek := "/proc/"+containerPID(w2, "slipway-service-mighty"), "/proc/"+containerPID(w2, "slipway-service-meek")
	for process, mighty := range map[string]bool{mighty: true, meek: false} {
		for _, kind := range []string{"pid", "net"} {
			rig.Equal(r, "whether "+process+" shares "+kind, w2.Run("readlink", process+"/ns/"+kind) == w2.Run("readlink", "/proc/1/ns/"+kind), mighty)
		}
		rig.Equal(r, "whether "+process+" has only the usual capabilities", strings.Contains(w2.Read(process+"/status"), "CapEff:\t00000000a80425fb"), !mighty)
	}
	r.Contains("the mounts", w2.Read(mighty+"/mounts")+w2.Read(meek+"/mounts"), "tmpfs /scratch tmpfs", " /etc/ssh overlay ro")
	w2.Run("mount", "--mkdir", "--types=tmpfs", "later", shared+"/later")
	r.Contains("the container's mounts", w2.Read(mighty+"/mounts"), "later /shared/later")

	other := r.Elsewhere()
	other.Edit(func(f *rig.File) { f.Services[0].Image = "images.test/absent:1" })
	other.Apply().Exits(rig.Failed, "pull images.test/absent:1")
	rig.Equal(r, "the process after a failed pull", "/proc/"+containerPID(w2, "slipway-service-mighty"), mighty)
}

func testContainedRestart(r *rig.Rig) {
	w2, kube := r.Host("w2"), r.Kube()
	r.Edit(func(f *rig.File) { f.Node(w2).Runtime.Patches = []string{"[metrics]\naddress = '127.0.0.1:1339'"} })
	r.Slipway("plan", "--verbose").Exits(rig.Done, "+address = '127.0.0.1:1339'")
	r.ApplyAsPlanned()
	rig.Equal(r, "the pod's restarts", kube.Run("get", "pod", "reader", "--output=jsonpath={..restartCount}"), "0")
	r.Slipway("restart", "containerd", "--yes", "--nodes="+w2.Name).OK()
	awaitHealthy(r)
	w2.Stop()
	w2.Start()
	awaitHealthy(r)
	kube.AwaitReach("reader", "reader")
}

func testPackagedRuntime(r *rig.Rig) {
	const flag = "/run/packaged/ready"
	w1, kube := r.Host("w1"), r.Kube()
	r.Edit(func(f *rig.File) {
		f.Nodes = append(f.Nodes, *r.LabFile().Node(w1))
		f.Node(w1).Runtime = rig.Runtime{Endpoint: rig.DebianSocket, WaitFor: []string{flag}}
	})
	r.Apply().Exits(rig.Refused, "the runtime of w1 at unix://"+rig.DebianSocket+" cannot be used")
	_, pause, _ := strings.Cut(r.Host("cp1").Read("/etc/containerd/config.toml"), "sandbox = '")
	pause, _, _ = strings.Cut(pause, "'")
	w1.InstallDebianContainerd(pause)
	w1.Write("/etc/cni/net.d/10-containerd-net.conflist", "{}")
	r.Slipway("check").Exits(rig.Refused, "the runtime of w1 would not find the built-in pod network", "10-containerd-net.conflist")
	w1.Run("rm", "/etc/cni/net.d/10-containerd-net.conflist")
	w1.Run("sed", "--in-place", "/bin_dir/d", "/etc/containerd/config.toml")
	w1.Run("systemctl", "restart", "containerd")
	w1.Run("touch", flag)
	pid := w1.MainPID("containerd")
	r.ApplyAsPlanned()
	r.Slipway("plan", "--exit-code").OK()
	r.Contains("the kubelet's configuration", w1.Read("/var/lib/kubelet/config.yaml"), "cgroupDriver: cgroupfs", "unix://"+rig.DebianSocket)
	r.Contains("the Node's runtime", kube.Run("get", "node", w1.Name, "--output=jsonpath={..containerRuntimeVersion}"), "containerd://1.")
	kube.Serve("guest", w1)
	kube.AwaitReach("guest", "reader")
	rig.Equal(r, "the runtime's PID", w1.MainPID("containerd"), pid)

	w1.Run("rm", flag)
	w1.Run("systemctl", "restart", "--no-block", "kubelet")
	r.Eventually("the kubelet to wait", func() error { return w1.Try("journalctl", "--unit=kubelet", "--grep=waiting for "+flag).Err() })
	w1.Run("touch", flag)
	awaitHealthy(r)

	other := r.Elsewhere()
	other.Edit(func(f *rig.File) { f.Node(w1).Runtime = rig.Runtime{} })
	other.Apply().Exits(rig.Refused, "runtime.endpoint of w1 cannot change")
}
