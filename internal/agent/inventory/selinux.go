//go:build linux

package inventory

import (
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// relabel gives a tree an SELinux context. It does nothing where SELinux is off.
func relabel(label agentapi.Label) error {
	if !hostfs.Exists("/sys/fs/selinux/enforce") {
		return nil
	}
	return filepath.WalkDir(label.Path, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = unix.Lsetxattr(path, "security.selinux", []byte(label.Context), 0)
		}
		if err != nil {
			return fmt.Errorf("label %s as %s: %w", path, label.Context, err)
		}
		return nil
	})
}
