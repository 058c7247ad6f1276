package lab

import (
	"os"

	"github.com/opencontainers/runtime-spec/specs-go"
)

const searchPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// containerSpec describes a host to runc. What runc refuses to mount inside
// /proc is added by shieldKernel.
func (l *Lab) containerSpec(h Host, capabilities []string) *specs.Spec {
	return &specs.Spec{
		Version:  "1.0.2",
		Hostname: h.Name,
		Root:     &specs.Root{Path: l.hostPath(h.Name, rootDir)},
		Process: &specs.Process{
			Args: []string{"/sbin/init"},
			Env:  []string{searchPath, "container=slipway-lab"},
			Cwd:  "/",
			Capabilities: &specs.LinuxCapabilities{
				Bounding:  capabilities,
				Effective: capabilities,
				Permitted: capabilities,
			},
		},
		Mounts: []specs.Mount{
			kernelMount("proc", "/proc", "nosuid", "nodev", "noexec"),
			// Read-only, since module parameters and the rest belong to the machine.
			kernelMount("sysfs", "/sys", "nosuid", "nodev", "noexec", "ro"),
			kernelMount("cgroup", cgroupRoot, "nosuid", "nodev", "noexec", "rw"),
			kernelMount("tmpfs", "/dev", "nosuid", "mode=755", "size=64m"),
			kernelMount("devpts", "/dev/pts", "nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"),
			kernelMount("tmpfs", "/dev/shm", "nosuid", "nodev", "mode=1777"),
			kernelMount("mqueue", "/dev/mqueue", "nosuid", "nodev", "noexec"),
			kernelMount("tmpfs", "/run", "nosuid", "nodev", "mode=755"),
			// A real folder, because containerd cannot put an overlay on an overlay.
			{Type: "bind", Source: l.hostPath(h.Name, diskDir, "var"), Destination: "/var", Options: []string{"bind", "private"}},
		},
		Linux: &specs.Linux{
			CgroupsPath: l.Cgroups.child(h.Name).Path,
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace},
				{Type: specs.IPCNamespace},
				{Type: specs.UTSNamespace},
				{Type: specs.MountNamespace},
				{Type: specs.CgroupNamespace},
				{Type: specs.NetworkNamespace},
			},
			// A privileged pod asks for every device, and cannot have more than its host.
			Resources: &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: true, Access: "rwm"}}},
			// The kubelet must be able to open the kernel's log. It gets the null device.
			Devices:       []specs.LinuxDevice{{Path: "/dev/kmsg", Type: "c", Major: 1, Minor: 3, FileMode: new(os.FileMode(0o666))}},
			ReadonlyPaths: []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sysrq-trigger"},
		},
	}
}

func kernelMount(fsType, destination string, options ...string) specs.Mount {
	return specs.Mount{Type: fsType, Source: fsType, Destination: destination, Options: options}
}
