//go:build e2e && long

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// These tests install on machines that differ from the lab's hosts, with the kubelet's and kube-proxy's defaults.

// TestLongDebian13 runs kube-proxy's ipvs mode on a host with AppArmor and NetworkManager.
func TestLongDebian13(t *testing.T) {
	r := rig.New(t)
	vm := r.BootVM(rig.System{Debian: "trixie", Packages: []string{"apparmor"}}.NetworkManager())
	r.Slipway("bundle", "create", "--from-binaries", rig.Binaries(rig.Kubernetes), "--to=with-ipset.bundle").OK()
	file := vm.File()
	file.Bundles, file.Network.KubeProxy = []string{"with-ipset.bundle"}, "ipvs"
	r.Save(file)
	installServeAndReboot(r, vm, func(r *rig.Rig, vm rig.VM) {
		rig.Equal(r, "a pod's profile", securityLabel(vm, "workload"), "cri-containerd.apparmor.d (enforce)")
		r.Contains("the virtual servers", vm.Run("cat", "/proc/net/ip_vs"), "0A60000A:0035")
		devices := vm.Run("nmcli", "--terse", "--fields=STATE,DEVICE", "device")
		r.Contains("NetworkManager's devices", devices, "connected:eth0")
		r.Lacks("NetworkManager's devices", devices, "connecting", "disconnected", "connected:slipway", "connected:veth")
	})
}

// TestLongSELinux runs under Debian's policy, enforced.
func TestLongSELinux(t *testing.T) {
	r := rig.New(t)
	vm := r.BootVM(rig.System{
		Debian: "trixie", Packages: []string{"selinux-basics", "selinux-policy-default", "policycoreutils"},
		Setup:  [][]string{{"setfiles", "-F", "-m", "/etc/selinux/default/contexts/files/file_contexts", "/"}},
		Kernel: []string{"security=selinux", "enforcing=1"},
	}.Networkd())
	r.Cleanup(func() {
		if r.Failed() {
			r.Log(vm.Try("journalctl", "--grep=avc:", "--lines=100").Output())
		}
	})
	r.Save(vm.File())
	installServeAndReboot(r, vm, func(r *rig.Rig, vm rig.VM) {
		rig.Equal(r, "SELinux", vm.Run("getenforce"), "Enforcing\n")
		r.Contains("the kubelet's context", securityLabel(vm, "kubelet"), ":initrc_t:")
		// Debian's own services are denied some things too.
		r.Lacks("the denials", vm.Try("journalctl", "--boot", "--grep=avc:").Stdout, "slipway", "kube", "containerd", "runc")
		// The host gets its policy's own labels back before it reboots, as after an update of the policy.
		vm.Run("restorecon", "-R", "/opt", "/etc")
	})
	r.Case("a change restarts the kubelet", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.Components.Kubelet.Args = map[string]rig.Arg{"v": {"1"}} })
		r.Apply().OK()
		r.Contains("the kubelet", vm.In(r).Run("pgrep", "--list-full", "--exact", "kubelet"), "--v=1")
	})
}

// TestLongDockerHost shares containerd with Docker, whose containers and rules go on working.
func TestLongDockerHost(t *testing.T) {
	const (
		config = "/etc/containerd/config.toml"
		socket = "unix:///run/containerd/containerd.sock"
	)
	r := rig.New(t)
	vm := r.BootVM(rig.System{Debian: "trixie", Packages: []string{"docker.io", "docker-cli", "apparmor"}}.Networkd())
	vm.ImportWorkloadToDocker()
	vm.Run("docker", "run", "--detach", "--restart=always", "--hostname=docked", "--publish=8081:8080", rig.WorkloadImage)
	file := vm.File()
	r.Save(file)
	r.Apply().Exits(rig.Refused, "runtime.endpoint")

	// What docs/runtimes.md asks of a host with Debian's containerd.
	vm.Run("sed", "--in-place", `s,bin_dir = .*,bin_dir = "/opt/cni/bin",`, config)
	vm.Run("sed", "--in-place", `/^ *\[plugins."io.containerd.grpc.v1.cri"\]$/a sandbox_image = "registry.k8s.io/pause:3.10.1"`, config)
	vm.Run("systemctl", "restart", "containerd")
	file.Runtime.Endpoint = socket
	r.Save(file)
	installServeAndReboot(r, vm, func(r *rig.Rig, vm rig.VM) {
		r.Contains("Docker's rules", vm.Run("iptables", "--list-rules", "FORWARD"), "-P FORWARD DROP")
		rig.Equal(r, "Docker's container", vm.Run("curl", "--silent", "--max-time", "30", "http://"+rig.VMAddress+":8081/"), "docked\n")
	})
}

// TestLongARM64 packs a bundle on an arm64 host, with the program for arm64, and installs it from this machine.
func TestLongARM64(t *testing.T) {
	const version = "v1.35.12"
	r := rig.New(t)
	vm := r.BootVM(rig.System{Debian: "trixie", ARM64: true, Packages: []string{"runc"}, Copies: r.ARM64Kit("/root/binaries")}.Networkd())
	vm.Run("mv", "/usr/sbin/runc", "binaries")
	vm.Run("slipway", "bundle", "create", "--from-binaries", "binaries", "--to", "bundle")
	r.WriteFile("arm64.bundle", vm.Run("cat", "bundle"))
	vm.Run("rm", "--recursive", "binaries", "bundle")
	file := vm.File()
	file.Kubernetes, file.Bundles = version, []string{"arm64.bundle"}
	r.Save(file)
	installServeAndReboot(r, vm, func(r *rig.Rig, _ rig.VM) {
		node := r.Kube().Run("get", "node", "vm", "--output=jsonpath={.status.nodeInfo.architecture} {.status.nodeInfo.kubeletVersion}")
		rig.Equal(r, "the node", node, "arm64 "+version)
	})
}

// installServeAndReboot expects pod traffic, and what is special about the host, before and after a reboot.
func installServeAndReboot(r *rig.Rig, vm rig.VM, expectHost func(*rig.Rig, rig.VM)) {
	expectWorking := func(r *rig.Rig) {
		r.Kube().AwaitReach("client", "server")
		expectHost(r, vm.In(r))
	}
	r.Stage("install", func(r *rig.Rig) {
		r.Apply().OK()
		r.Slipway("plan", "--exit-code").OK()
	})
	r.Stage("pods reach each other", func(r *rig.Rig) {
		tolerate := func(pod *corev1.PodSpec) {
			pod.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}
		for _, name := range []string{"server", "client"} {
			r.Kube().Serve(name, vm.In(r), tolerate)
		}
		expectWorking(r)
	})
	r.Stage("reboot", func(r *rig.Rig) {
		rebootVM(r, vm.In(r))
		expectWorking(r)
	})
}

// securityLabel is the AppArmor profile or SELinux context of a program's newest process.
func securityLabel(vm rig.VM, program string) string {
	pid := strings.TrimSpace(vm.Run("pgrep", "--newest", "--exact", program))
	return strings.Trim(vm.Run("cat", "/proc/"+pid+"/attr/current"), "\n\x00")
}
