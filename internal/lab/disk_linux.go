package lab

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// installDisk gives a host that is off a blank disk, mounted in the
// supervisor's namespace, in place of any that it had.
func (l *Lab) installDisk(ctx context.Context, h Host) error {
	root, disk := l.hostPath(h.Name, rootDir), l.hostPath(h.Name, diskDir)
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	if err := unix.Unmount(root, unix.MNT_DETACH); err != nil && !errors.Is(err, unix.EINVAL) {
		return &os.PathError{Op: "unmount", Path: root, Err: err}
	}
	if err := removeTree(disk); err != nil {
		return err
	}
	if err := mountOverlay(l.RootFS, filepath.Join(disk, "upper"), filepath.Join(disk, "work"), root); err != nil {
		return err
	}
	if err := run(exec.CommandContext(ctx, "cp", "--archive", filepath.Join(l.RootFS, "var"), disk)); err != nil {
		return err
	}
	id, err := l.newIdentity(h)
	if err != nil {
		return err
	}
	for _, f := range l.hostFiles(h, id) {
		if err := f.write(root); err != nil {
			return err
		}
	}
	for _, unit := range maskedUnits {
		if err := os.Symlink(os.DevNull, filepath.Join(root, "etc/systemd/system", unit)); err != nil {
			return err
		}
	}
	return nil
}

// mountOverlay names the layers by descriptor, since mount options are
// limited in length and give commas and colons a meaning.
func mountOverlay(lower, upper, work, target string) error {
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return err
	}
	var layers []string
	for _, path := range []string{lower, upper, work} {
		dir, err := os.Open(path)
		if err != nil {
			return err
		}
		defer dir.Close()
		layers = append(layers, fdPath(dir))
	}
	return mount("overlay", target, "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", layers[0], layers[1], layers[2]))
}

func (l *Lab) newIdentity(h Host) (identity, error) {
	hostKey, err := os.ReadFile(l.hostPath(h.Name, hostKeyFile))
	if err != nil {
		return identity{}, err
	}
	authorizedKeys, err := os.ReadFile(l.state(authorizedKeysFile))
	if err != nil {
		return identity{}, err
	}
	machineID := uuid.New()
	return identity{hex.EncodeToString(machineID[:]), string(hostKey), string(authorizedKeys)}, nil
}

func (f hostFile) write(root string) error {
	path := filepath.Join(root, f.path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(f.content), f.mode); err != nil {
		return err
	}
	return errors.Join(os.Chown(filepath.Dir(path), f.owner, f.owner), os.Chown(path, f.owner, f.owner))
}
