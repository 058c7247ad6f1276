// Package selinux labels files. It does nothing on a host where SELinux is off.
package selinux

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

const attribute = "security.selinux"

// Label gives a tree a context.
func Label(tree, context string) error {
	return relabel(tree, func(string) string { return context })
}

// LabelPrograms marks Slipway's files as programs, which later files then inherit. Policies take what is under /opt
// for data. Under Debian's, a service that is run from such a file stays in systemd's own domain, where it may not
// create the units that hold pods. The kubelet's unit repeats this at each start, since restorecon undoes it.
func LabelPrograms() error { return relabel(layout.Opt, asProgram) }

// LabelSettings lets the host's own programs read a file under /run, as they read those under /etc.
func LabelSettings(file string) error {
	return relabel(file, func(context string) string { return withType(context, "etc_t") })
}

// asProgram keeps any type but the default, such as one that the host's administrator chose.
func asProgram(context string) string {
	if isDefault := withType(context, "usr_t") == context; isDefault {
		return withType(context, "bin_t")
	}
	return context
}

func withType(context, name string) string {
	const typeField = 2 // A context is user:role:type, and may go on with a level.
	fields := strings.Split(context, ":")
	if len(fields) > typeField {
		fields[typeField] = name
	}
	return strings.Join(fields, ":")
}

func relabel(tree string, change func(context string) string) error {
	if !hostfs.Exists("/sys/fs/selinux/enforce") {
		return nil
	}
	return filepath.WalkDir(tree, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = relabelFile(path, change)
		}
		removedMeanwhile := errors.Is(err, fs.ErrNotExist) && path != tree
		if err != nil && !removedMeanwhile {
			return fmt.Errorf("give %s its SELinux label: %w", path, err)
		}
		return nil
	})
}

func relabelFile(path string, change func(context string) string) error {
	buffer := make([]byte, unix.PathMax)
	if _, err := unix.Lgetxattr(path, attribute, buffer); err != nil {
		return err
	}
	now := unix.ByteSliceToString(buffer)
	if wanted := change(now); wanted != now {
		return unix.Lsetxattr(path, attribute, []byte(wanted), 0)
	}
	return nil
}
