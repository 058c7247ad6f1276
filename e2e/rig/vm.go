//go:build e2e

package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/lab"
)

// VM is a virtual machine with Debian's own kernel and cgroup v2, under software
// emulation. It can reach nothing, and is reached through one loopback port.
type VM struct {
	// SSH logs in as root.
	SSH SSH
	rig *Rig
}

// vmFiles are what a VM needs beyond a lab host's root filesystem and its keys.
var vmFiles = map[string]string{
	"etc/hostname":   "vm\n",
	"etc/hosts":      "127.0.0.1 localhost vm\n",
	"etc/machine-id": "",
	// The address to which QEMU's user network forwards.
	"etc/systemd/network/eth0.network": "[Match]\nName=eth0\n[Network]\nAddress=10.0.2.15/24\nGateway=10.0.2.2\nDNS=10.0.2.3\n",
}

// LabKit is what slipway lab needs in a VM, for BootVM: the programs, and from
// this machine's cache one bundle, runc and the hosts' root filesystem.
func (r *Rig) LabKit() map[string]string {
	r.Helper()
	rootFS, err := lab.Prepare(r.ctx, r.Output())
	r.NoError(err)
	const cache = "/root/.cache/slipway/"
	bundle, runc := Bundle(Kubernetes), "binaries/"+Kubernetes+"/runc"
	return map[string]string{
		"/usr/local/bin/slipway":                   programs.slipway,
		"/usr/local/bin/slipway-node":              programs.slipway + "-node",
		cache + "rootfs/" + filepath.Base(rootFS):  rootFS,
		cache + "bundles/" + filepath.Base(bundle): bundle,
		cache + runc: filepath.Join(programs.cache, runc),
	}
}

// BootVM starts a VM that lasts until the test ends, and returns when it has
// booted. copies gives, for paths in the VM, the local files or folders to put there.
func (r *Rig) BootVM(copies map[string]string) VM {
	r.Helper()
	base, err := lab.Prepare(r.ctx, r.Output(), "linux-image-cloud-amd64", "udev", "systemd-resolved")
	r.NoError(err)
	dir := r.newFolder("vm")
	vm := VM{rig: r, SSH: SSH{
		Host: "127.0.0.1", Port: r.freePort(), User: "root",
		IdentityFile: filepath.Join(dir, "identity"), KnownHostsFile: filepath.Join(dir, "known_hosts"),
	}}
	disk, console := vm.makeDisk(dir, base, copies), filepath.Join(dir, "console.log")

	ctx, powerOff := context.WithCancel(r.ctx)
	qemu := r.command(ctx, "qemu-system-x86_64", "-nodefaults", "-display", "none",
		"-accel", "tcg,thread=multi", "-smp", "2", "-m", "4G", "-device", "virtio-rng-pci",
		"-kernel", filepath.Join(base, "vmlinuz"), "-initrd", filepath.Join(base, "initrd.img"),
		"-append", "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off systemd.wants=systemd-networkd.service",
		"-drive", "if=virtio,format=raw,cache=unsafe,file="+disk, "-serial", "file:"+console,
		"-nic", fmt.Sprintf("user,model=virtio-net-pci,restrict=on,hostfwd=tcp:%s:%d-:22", vm.SSH.Host, vm.SSH.Port))
	qemu.SysProcAttr.Pdeathsig = syscall.SIGKILL
	qemu.Stdout, qemu.Stderr = r.Output(), r.Output()
	r.NoError(qemu.Start())
	r.Cleanup(func() {
		powerOff()
		_ = qemu.Wait() // it was killed
		if text, err := os.ReadFile(console); err == nil && r.Failed() {
			r.Logf("the VM's console:\n%s", text)
		}
	})
	r.Eventually("the VM to boot", func() error { return vm.Try("systemctl", "is-system-running", "--wait").Err() })
	return vm
}

// makeDisk also makes the keys that vm.SSH names.
func (vm VM) makeDisk(dir, base string, copies map[string]string) string {
	r := vm.rig
	r.Helper()
	tree, disk := filepath.Join(dir, "tree"), filepath.Join(dir, "disk")
	inTree := func(name string) string {
		r.NoError(os.MkdirAll(filepath.Dir(filepath.Join(tree, name)), 0o755))
		return filepath.Join(tree, name)
	}
	r.Local("cp", "--archive", base, tree).OK()
	for to, from := range copies {
		r.Local("cp", "--archive", from, inTree(to)).OK()
	}
	for name, content := range vmFiles {
		r.NoError(os.WriteFile(inTree(name), []byte(content), 0o644))
	}
	newKey := func(file string) []byte {
		r.Local("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", file).OK()
		public, err := os.ReadFile(file + ".pub")
		r.NoError(err)
		return public
	}
	r.NoError(os.WriteFile(inTree("root/.ssh/authorized_keys"), newKey(vm.SSH.IdentityFile), 0o600))
	known := fmt.Appendf(nil, "[%s]:%d %s", vm.SSH.Host, vm.SSH.Port, newKey(inTree("etc/ssh/ssh_host_ed25519_key")))
	r.NoError(os.WriteFile(vm.SSH.KnownHostsFile, known, 0o600))
	r.Local("mke2fs", "-q", "-t", "ext4", "-d", tree, disk, "12G").OK()
	r.NoError(os.RemoveAll(tree))
	return disk
}

func (r *Rig) freePort() int {
	r.Helper()
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	r.NoError(err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// In returns the VM as a subtest's rig sees it, so that a failure is that subtest's.
func (vm VM) In(r *Rig) VM { return VM{vm.SSH, r} }

// Run runs a command as root, expects success, and returns its stdout.
func (vm VM) Run(argv ...string) string {
	vm.rig.Helper()
	return vm.Try(argv...).OK()
}

// Try runs a command as root. Each word reaches it as it is.
func (vm VM) Try(argv ...string) Result {
	vm.rig.Helper()
	args := []string{
		"-F", "none", "-i", vm.SSH.IdentityFile, "-p", strconv.Itoa(vm.SSH.Port), "-o", "UserKnownHostsFile=" + vm.SSH.KnownHostsFile,
		"-o", "BatchMode=yes", "-o", "ConnectTimeout=30",
		// The default takes seconds under emulation.
		"-o", "KexAlgorithms=curve25519-sha256", vm.SSH.User + "@" + vm.SSH.Host,
	}
	for _, word := range argv {
		args = append(args, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	res := vm.rig.Local("ssh", args...)
	res.Command = "in the VM: " + strings.Join(argv, " ")
	return res
}
