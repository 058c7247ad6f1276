//go:build e2e && long

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongCgroupV2 runs the lab, and a cluster on it, on a machine with cgroup v2 alone.
func TestLongCgroupV2(t *testing.T) {
	r := rig.New(t)
	vm := r.BootVM(rig.System{Debian: "bookworm", Copies: r.LabKit()}.Networkd())
	up := []string{"slipway", "lab", "up", "--control-planes=1", "--workers=0"}
	onHost := func(r *rig.Rig, argv ...string) string {
		r.Helper()
		return strings.TrimSpace(vm.In(r).Run(append([]string{"slipway", "lab", "exec", "cp1", "--"}, argv...)...))
	}
	cgroupOf := func(r *rig.Rig, program string) string {
		r.Helper()
		return onHost(r, "cat", "/proc/"+onHost(r, "pgrep", "--oldest", "--exact", program)+"/cgroup")
	}
	var before []string
	r.Stage("up", func(r *rig.Rig) {
		vm := vm.In(r)
		rig.Equal(r, "the VM's cgroups", vm.Run("stat", "--file-system", "--format=%T", "/sys/fs/cgroup"), "cgroup2fs\n")
		vm.Try(up...).Exits(rig.Failed, "modprobe br_netfilter")
		vm.Run("modprobe", "br_netfilter")
		before = inventory(vm)
		vm.Run(up...)
		r.Contains("what the lab added", strings.Join(added(before, inventory(vm)), ""), "/sys/fs/cgroup/slipway-lab-", "slipway\n", " pid\n")
	})
	r.Stage("a host runs on cgroup v2, also after a power cut", func(r *rig.Rig) {
		vm.In(r).Run("slipway", "lab", "stop", "cp1")
		vm.In(r).Run("slipway", "lab", "start", "cp1")
		rig.Equal(r, "systemd", onHost(r, "systemctl", "is-system-running", "--wait"), "running")
		rig.Equal(r, "systemd's cgroup", cgroupOf(r, "systemd"), "0::/init.scope")
		rig.Equal(r, "sshd's cgroup", cgroupOf(r, "sshd"), "0::/system.slice/ssh.service")
		r.Contains("the controllers", onHost(r, "cat", "/sys/fs/cgroup/cgroup.controllers"), "cpuset cpu ", "memory", "pids")
	})
	r.Case("a cluster runs on it", func(r *rig.Rig) {
		vm.In(r).Run("slipway", "apply", "--file=.lab/cluster.yaml", "--yes")
		vm.In(r).Run("slipway", "status", "--file=.lab/cluster.yaml")
		dns := strings.TrimPrefix(cgroupOf(r, "coredns"), "0::")
		r.Contains("CoreDNS's cgroup", dns, "/kubepods.slice/")
		rig.Equal(r, "CoreDNS's memory limit", onHost(r, "cat", "/sys/fs/cgroup"+dns+"/memory.max"), fmt.Sprint(170<<20))
	})
	r.Case("down leaves nothing", func(r *rig.Rig) {
		vm := vm.In(r)
		vm.Run("slipway", "lab", "down")
		// The VM's own timers and udev's workers come and go.
		r.Eventually("the VM to be as it was", func() error {
			if left := added(before, inventory(vm)); len(left) > 0 {
				return fmt.Errorf("it has %q", left)
			}
			return nil
		})
		vm.Run("test", "!", "-e", ".lab")
	})
}

// TestLongRealMachine installs on a machine with a kernel, swap, a resolver and a clock of its own, and reboots it.
func TestLongRealMachine(t *testing.T) {
	r := rig.New(t)
	vm := r.BootVM(rig.System{Debian: "bookworm"}.Networkd())
	vm.Run("dd", "if=/dev/zero", "of=/swap file", "bs=1M", "count=64")
	vm.Run("mkswap", "/swap file")
	vm.Run("sed", "--in-place", `$a /swap\\040file none swap sw 0 0`, "/etc/fstab")
	vm.Run("swapon", "--all")
	vm.Run("ln", "--symbolic", "--force", "/run/systemd/resolve/stub-resolv.conf", "/etc/resolv.conf")
	r.Save(vm.File())
	expectRight := func(r *rig.Rig) {
		vm := vm.In(r)
		rig.Equal(r, "the cgroups", vm.Run("stat", "--file-system", "--format=%T", "/sys/fs/cgroup"), "cgroup2fs\n")
		rig.Equal(r, "the swap in use", vm.Run("swapon", "--show"), "")
		r.Contains("the host's resolver", vm.Run("cat", "/etc/resolv.conf"), "127.0.0.53")
		dns := strings.TrimSpace(vm.Run("pgrep", "--oldest", "--exact", "coredns"))
		r.Contains("CoreDNS's resolver", vm.Run("cat", "/proc/"+dns+"/root/etc/resolv.conf"), "nameserver 10.0.2.3")
	}
	r.Stage("a clock that is two hours off", func(r *rig.Rig) {
		vm.In(r).Run("date", "--set=+2 hours")
		r.Apply().Exits(rig.Refused, "the clock of vm is ", "ahead of the others")
		vm.In(r).Run("test", "!", "-e", "/etc/kubernetes")
		vm.In(r).Run("date", "--set=-118 minutes")
	})
	r.Stage("install, with it two minutes off", func(r *rig.Rig) {
		r.Apply().Exits(rig.Done, "vm has swap, which is turned off")
		expectRight(r)
	})
	r.Stage("reboot", func(r *rig.Rig) {
		vm := vm.In(r)
		rebootVM(r, vm)
		r.Contains("the boot's log", vm.Run("journalctl", "--boot", "--grep=swap"), "Activated swap")
		expectRight(r)
	})
}

// TestLongWithoutPodNetwork installs on a machine on which no rule of a firewall or a pod network loads nf_conntrack.
func TestLongWithoutPodNetwork(t *testing.T) {
	r := rig.New(t)
	vm := r.BootVM(rig.System{Debian: "bookworm"}.Networkd())
	r.Lacks("the modules of a blank host", vm.Run("lsmod"), "nf_conntrack")
	file := vm.File()
	file.Network.CNI = "none"
	r.Save(file)
	r.Apply().OK()
	restarts := r.Kube().Run("get", "pods", "--namespace=kube-system", "--selector=k8s-app=kube-proxy",
		"--output=jsonpath={.items[*].status.containerStatuses[*].restartCount}")
	rig.Equal(r, "kube-proxy's restarts", restarts, "0")
	rig.Equal(r, "the timeout that kube-proxy sets", vm.Run("sysctl", "--values", "net.netfilter.nf_conntrack_tcp_timeout_established"), "86400\n")
	r.Contains("kube-proxy's rules", vm.Run("nft", "list", "table", "ip", "kube-proxy"), "default/kubernetes")
}

// rebootVM returns once the cluster has come back by itself.
func rebootVM(r *rig.Rig, vm rig.VM) {
	r.Helper()
	vm.Reboot()
	r.Cleanup(func() {
		if r.Failed() {
			r.Log(vm.Try("journalctl", "--boot", "--lines=300").Output())
		}
	})
	for _, program := range []string{"kubelet", "kube-apiserver", "kube-proxy", "coredns"} {
		r.Eventually(program+" to run", func() error { return vm.Try("pgrep", "--exact", program).Err() })
	}
	awaitHealthy(r)
}

// inventory has a line for each process, mount, namespace and cgroup.
func inventory(vm rig.VM) []string {
	const kernelThreads = "2"
	return slices.Collect(strings.Lines(vm.Run("ps", "--deselect", "--pid", kernelThreads, "--ppid", kernelThreads, "-o", "comm=") +
		vm.Run("findmnt", "--raw", "--noheadings", "--output=TARGET") +
		vm.Run("lsns", "--raw", "--noheadings", "--output=NS,TYPE") +
		vm.Run("find", "/sys/fs/cgroup", "-type", "d")))
}

// added returns the lines that have become more frequent.
func added(before, after []string) []string {
	for _, line := range before {
		if i := slices.Index(after, line); i >= 0 {
			after = slices.Delete(after, i, i+1)
		}
	}
	return after
}
