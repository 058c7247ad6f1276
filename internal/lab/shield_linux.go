package lab

import (
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// standInDir holds, inside a host, the plain files that cover the kernel's.
const standInDir = "/run/lab"

// globalNetSettings lie among those of a network namespace, but on some
// kernels change the whole machine.
var globalNetSettings = []string{
	"/proc/sys/net/nf_conntrack_max",
	"/proc/sys/net/netfilter/nf_conntrack_max",
	"/proc/sys/net/netfilter/nf_conntrack_buckets",
	"/proc/sys/net/netfilter/nf_conntrack_expect_max",
	"/proc/sys/net/netfilter/nf_hooks_lwtunnel",
	"/proc/sys/net/ipv4/tcp_allowed_congestion_control",
}

// standIn is a file of the kernel's that a host sees with content of its own.
type standIn struct {
	path, content string
	writable      bool
}

func standIns() []standIn {
	return []standIn{
		// What the kubelet insists on setting.
		{"/proc/sys/vm/overcommit_memory", "1", true},
		{"/proc/sys/vm/panic_on_oom", "0", true},
		{"/proc/sys/kernel/panic", "10", true},
		{"/proc/sys/kernel/panic_on_oops", "1", true},
		{"/proc/sys/kernel/keys/root_maxkeys", "1000000", true},
		{"/proc/sys/kernel/keys/root_maxbytes", "25000000", true},

		{"/proc/sys/kernel/random/boot_id", uuid.NewString(), false},
		// The machine's swap is not the host's to refuse or turn off.
		{"/proc/swaps", "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority", false},
	}
}

// shieldKernel keeps a host from changing the kernel that it shares with the
// machine. It runs in the host's mount and network namespaces, before init.
func shieldKernel() error {
	// A bind takes its source's flags, so net gets its own while all is writable.
	if err := bind("/proc/sys/net", "/proc/sys/net", true); err != nil {
		return err
	}
	if err := bind("/proc/sys", "/proc/sys", false); err != nil {
		return err
	}
	for _, path := range globalNetSettings {
		if !exists(path) {
			continue
		}
		if err := bind(path, path, false); err != nil {
			return err
		}
	}
	if err := os.Mkdir(standInDir, 0o755); err != nil {
		return err
	}
	for _, s := range standIns() {
		if !exists(s.path) {
			continue
		}
		source := filepath.Join(standInDir, filepath.Base(s.path))
		if err := os.WriteFile(source, []byte(s.content+"\n"), 0o644); err != nil {
			return err
		}
		if err := bind(source, s.path, s.writable); err != nil {
			return err
		}
	}
	// Pods need shared mounts, which systemd arranges only outside containers.
	return mount("", "/", "", unix.MS_SHARED|unix.MS_REC, "")
}

// bind mounts source, and what is mounted below it, on target. Only target
// itself is made read-only.
func bind(source, target string, writable bool) error {
	if err := mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil || writable {
		return err
	}
	return mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
}
