package lab

import (
	"fmt"
	"io/fs"
	"strings"
)

// The entries of a host's folder.
const (
	// diskDir holds all that the host has written.
	diskDir = "disk"
	// rootDir is where the supervisor mounts the host's root filesystem.
	rootDir = "root"
)

// userID is User's ID and that of its group.
const userID = 1000

// maskedUnits would touch the machine's kernel, devices or clock, or spend
// its time on upkeep. systemd-sysctl is not among them: a host's network
// settings must come back after a reboot, and the others are read-only.
var maskedUnits = []string{
	"apt-daily.timer", "apt-daily-upgrade.timer", "dpkg-db-backup.timer", "e2scrub_all.timer", "e2scrub_reap.service",
	"fstrim.timer", "getty.target", "console-getty.service", "dev-hugepages.mount",
	"proc-sys-fs-binfmt_misc.automount", "proc-sys-fs-binfmt_misc.mount", "systemd-binfmt.service",
	"sys-fs-fuse-connections.mount", "sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount",
	"systemd-journald-audit.socket", "systemd-modules-load.service", "systemd-pstore.service",
	"systemd-timesyncd.service", "systemd-udevd.service",
}

// hostFile is a file of a blank host that the shared root filesystem lacks.
type hostFile struct {
	path    string
	mode    fs.FileMode
	owner   int
	content string
}

// identity is what sets a host apart from a copy of it.
type identity struct {
	machineID, hostKey, authorizedKeys string
}

func (l *Lab) hostFiles(h Host, id identity) []hostFile {
	var hosts strings.Builder
	hosts.WriteString("127.0.0.1 localhost\n::1 localhost\n")
	for _, other := range l.Hosts {
		fmt.Fprintln(&hosts, other.Address, other.Name)
	}
	return []hostFile{
		{"etc/hostname", 0o644, 0, h.Name + "\n"},
		{"etc/hosts", 0o644, 0, hosts.String()},
		{"etc/machine-id", 0o444, 0, id.machineID + "\n"},
		// Nothing listens there, so look-ups fail at once.
		{"etc/resolv.conf", 0o644, 0, fmt.Sprintln("nameserver", gateway.Addr())},
		{"etc/ssh/" + hostKeyFile, 0o600, 0, id.hostKey},
		{"etc/ssh/sshd_config.d/lab.conf", 0o644, 0, "HostKey /etc/ssh/" + hostKeyFile + "\nPasswordAuthentication no\n"},
		{"etc/sudoers.d/" + User, 0o440, 0, User + " ALL=(ALL:ALL) NOPASSWD: ALL\n"},
		{"etc/systemd/journald.conf.d/lab.conf", 0o644, 0,
			"[Journal]\nStorage=persistent\nReadKMsg=no\nAudit=\nSystemMaxUse=256M\nSystemKeepFree=16M\n"},
		{"root/.ssh/authorized_keys", 0o600, 0, id.authorizedKeys},
		{"home/" + User + "/.ssh/authorized_keys", 0o600, userID, id.authorizedKeys},
	}
}
