//go:build e2e

package rig

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lab"
)

// AtEveryBoot runs commands now, and at each boot before the network counts as up.
func (h Host) AtEveryBoot(commands ...string) {
	h.rig.Helper()
	h.Write("/etc/systemd/system/e2e-boot.service", "[Unit]\nBefore=network-online.target ssh.service\n[Install]\nWantedBy=multi-user.target\n"+
		"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart="+strings.Join(commands, "\nExecStart=")+"\n")
	if res := h.Try("systemctl", "enable", "--now", "e2e-boot"); res.Code != 0 {
		h.rig.Fatalf("%v\n%s", res.Err(), h.Run("journalctl", "--unit=e2e-boot"))
	}
}

// MainPID is that of a unit's process, or "0".
func (h Host) MainPID(unit string) string {
	h.rig.Helper()
	return strings.TrimSpace(h.Run("systemctl", "show", "--value", "--property=MainPID", unit))
}

// debianRoot is a host's root filesystem with further packages of Debian's.
func (r *Rig) debianRoot(packages ...string) string {
	r.Helper()
	root, err := lab.Debian{Suite: r.debian}.Prepare(r.ctx, r.Output(), packages...)
	r.NoError(err)
	return root
}

// Unpack gives the host the files that Debian's packages add, and starts none of their services.
// Those under skip are left out.
func (h Host) Unpack(packages []string, skip ...string) {
	r := h.rig
	r.Helper()
	args := []string{"--directory", r.debianRoot(packages...), "--create", "--exclude=*.target.wants"}
	for _, path := range skip {
		args = append(args, "--exclude="+path)
	}
	archive := filepath.Join(r.newFolder("packages"), "files.tar")
	r.Local("tar", append(args, "--file", archive, "etc", "usr")...).OK()
	files, err := os.Open(archive)
	r.NoError(err)
	defer files.Close()
	h.Feed(files, "tar", "--directory=/", "--extract", "--skip-old-files").OK()
	h.Run("sh", "-c", "ldconfig && systemd-sysusers && systemctl daemon-reload && systemctl reload dbus")
}

// DebianSocket is where InstallDebianContainerd has it listen.
const DebianSocket = "/run/packaged/containerd.sock"

// InstallDebianContainerd gives the host the files of Debian's packages, and starts it. It keeps
// its cgroupfs driver, and Debian's folder for CNI plugins.
func (h Host) InstallDebianContainerd(pause string) {
	r := h.rig
	r.Helper()
	root := r.debianRoot("containerd")
	for _, name := range []string{"/usr/bin/containerd", "/usr/bin/containerd-shim-runc-v2", "/usr/sbin/runc", "/lib/systemd/system/containerd.service"} {
		h.putProgram(name, filepath.Join(root, name))
	}
	h.Write("/etc/containerd/config.toml", `version = 2
[grpc]
address = "`+DebianSocket+`"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "`+pause+`"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
cni.bin_dir = "/usr/lib/cni"
`)
	h.Run("systemctl", "enable", "--now", "containerd")
}
