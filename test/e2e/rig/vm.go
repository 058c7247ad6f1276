//go:build e2e

package rig

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/lab"
)

// VM is a virtual machine with Debian's own kernel and cgroup v2, under software
// emulation. It can reach nothing, and is reached through loopback ports.
type VM struct {
	// SSH logs in as root.
	SSH SSH
	// apiPort leads from loopback to the API server.
	apiPort int
	// connection is the socket of the one SSH connection that all commands share. A login for each
	// would take a large part of the emulated cores from the cluster.
	connection string
	// workload is the archive of the tests' image, for the VM's architecture.
	workload string
	rig      *Rig
}

// vmFiles are what a VM needs beyond a lab host's root filesystem and its keys.
var vmFiles = map[string]string{
	"etc/hostname":   "vm\n",
	"etc/hosts":      "127.0.0.1 localhost vm\n",
	"etc/machine-id": "",
}

// LabKit is what slipway lab needs in a VM, for System.Copies: the programs, and from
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
		"/usr/local/bin/slipway-upkeep":            programs.slipway + "-upkeep",
		cache + "rootfs/" + filepath.Base(rootFS):  rootFS,
		cache + "bundles/" + filepath.Base(bundle): bundle,
		cache + runc: filepath.Join(programs.cache, runc),
	}
}

// BootVM starts a VM that lasts until the test ends, and returns when it has booted.
func (r *Rig) BootVM(system System) VM {
	r.Helper()
	machine := system.hardware()
	packages := append([]string{"linux-image-cloud-" + machine.arch, "udev"}, system.Packages...)
	base, err := lab.Debian{Suite: system.Debian, Arch: machine.arch}.Prepare(r.ctx, r.Output(), packages...)
	r.NoError(err)
	r.pace = emulatedPace
	dir := r.newFolder("vm")
	vm := VM{rig: r, workload: system.workload(), apiPort: r.freePort(), connection: filepath.Join(dir, "connection"), SSH: SSH{
		Host: "127.0.0.1", Port: r.freePort(), User: "root",
		IdentityFile: filepath.Join(dir, "identity"), KnownHostsFile: filepath.Join(dir, "known_hosts"),
	}}
	disk, console := vm.makeDisk(dir, base, system), filepath.Join(dir, "console.log")

	ctx, powerOff := context.WithCancel(r.ctx)
	qemu := r.command(ctx, machine.emulator, append(machine.options, "-nodefaults", "-display", "none",
		"-accel", "tcg,thread=multi", "-smp", "2", "-m", "4G", "-device", "virtio-rng-pci",
		"-kernel", filepath.Join(base, "vmlinuz"), "-initrd", filepath.Join(base, "initrd.img"),
		"-append", "root=/dev/vda rw quiet net.ifnames=0 mitigations=off console="+machine.console+" "+strings.Join(system.Kernel, " "),
		"-drive", "if=virtio,format=raw,cache=unsafe,file="+disk, "-serial", "file:"+console,
		"-nic", fmt.Sprintf("user,model=virtio-net-pci,restrict=on,hostfwd=tcp:%s:%d-:22,hostfwd=tcp:%[1]s:%[3]d-:6443",
			vm.SSH.Host, vm.SSH.Port, vm.apiPort))...)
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
	r.Eventually("the VM to boot", func() error {
		if err := vm.Try("systemctl", "is-system-running", "--wait").Err(); err != nil {
			return fmt.Errorf("%w\n%s", err, vm.Try("systemctl", "--failed").Output())
		}
		return nil
	})
	return vm
}

// File returns a cluster file with the VM as its one node, and every setting at its default.
func (vm VM) File() File {
	return File{
		APIVersion: "slipway/v1", Kind: "Cluster", Name: "real", Kubernetes: Kubernetes, Bundles: []string{Bundle(Kubernetes)},
		API:   API{ExternalURL: fmt.Sprintf("https://%s:%d", vm.SSH.Host, vm.apiPort)},
		Nodes: []Node{{Address: VMAddress, Role: "control-plane", Settings: Settings{SSH: vm.SSH}}},
	}
}

// Reboot returns once the VM can be logged in to again.
func (vm VM) Reboot() {
	vm.rig.Helper()
	const bootID = "/proc/sys/kernel/random/boot_id"
	before := vm.Run("cat", bootID)
	vm.Try("systemctl", "reboot") // the connection may end first
	vm.rig.Eventually("the machine to boot", func() error {
		if res := vm.Try("cat", bootID); res.Code != 0 || res.Stdout == before {
			return fmt.Errorf("it says %s", res.Output())
		}
		return nil
	})
}

// Hostname is the name of the VM's node.
func (VM) Hostname() string { return "vm" }

// ImportWorkload gives the VM's containerd the tests' image.
func (vm VM) ImportWorkload() {
	vm.rig.Helper()
	image, err := os.Open(vm.workload)
	vm.rig.NoError(err)
	defer image.Close()
	vm.feed(image, "/opt/slipway/bin/ctr", "-n", "k8s.io", "images", "import", "--local", "-").OK()
}

// ImportWorkloadToDocker gives Docker that image's top layer, which has the program, since its own store takes no OCI archive.
func (vm VM) ImportWorkloadToDocker() {
	vm.rig.Helper()
	layers := vm.rig.Builds(Kubernetes).Image("workload", runtime.GOARCH).Layers
	vm.feed(bytes.NewReader(layers[len(layers)-1]), "docker", "import", `--change=ENTRYPOINT ["/workload"]`, "-", WorkloadImage).OK()
}

// makeDisk also makes the keys that vm.SSH names.
func (vm VM) makeDisk(dir, base string, system System) string {
	r := vm.rig
	r.Helper()
	tree, disk := filepath.Join(dir, "tree"), filepath.Join(dir, "disk")
	inTree := func(name string) string {
		r.NoError(os.MkdirAll(filepath.Dir(filepath.Join(tree, name)), 0o755))
		return filepath.Join(tree, name)
	}
	r.Local("cp", "--archive", base, tree).OK()
	for to, from := range system.Copies {
		r.Local("cp", "--archive", from, inTree(to)).OK()
	}
	for _, files := range []map[string]string{vmFiles, system.Files} {
		for name, content := range files {
			r.NoError(os.WriteFile(inTree(name), []byte(content), 0o644))
		}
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
	for _, command := range system.Setup {
		r.Local("chroot", append([]string{tree}, command...)...).OK()
	}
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
func (vm VM) In(r *Rig) VM {
	vm.rig = r
	return vm
}

// Run runs a command as root, expects success, and returns its stdout.
func (vm VM) Run(argv ...string) string {
	vm.rig.Helper()
	return vm.Try(argv...).OK()
}

// Try runs a command as root. Each word reaches it as it is.
func (vm VM) Try(argv ...string) Result {
	vm.rig.Helper()
	return vm.feed(nil, argv...)
}

func (vm VM) feed(stdin io.Reader, argv ...string) Result {
	vm.rig.Helper()
	args := []string{
		"-F", "none", "-i", vm.SSH.IdentityFile, "-p", strconv.Itoa(vm.SSH.Port), "-o", "UserKnownHostsFile=" + vm.SSH.KnownHostsFile,
		"-o", "BatchMode=yes", "-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=30",
		"-o", "ControlMaster=auto", "-o", "ControlPath=" + vm.connection, "-o", "ControlPersist=10m",
		// The default takes seconds under emulation.
		"-o", "KexAlgorithms=curve25519-sha256", vm.SSH.User + "@" + vm.SSH.Host,
	}
	for _, word := range argv {
		args = append(args, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	res := vm.rig.run(vm.rig.ctx, stdin, "ssh", args...)
	res.Command = "in the VM: " + strings.Join(argv, " ")
	return res
}
