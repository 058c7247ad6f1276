package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// planCgroups chooses the place of a new lab's cgroup. runc makes it.
func planCgroups() (cgroupLayout, error) {
	name := "slipway-lab-" + strings.ToLower(rand.Text()[:10])
	var stat unix.Statfs_t
	if err := unix.Statfs(cgroupRoot, &stat); err != nil {
		return cgroupLayout{}, &os.PathError{Op: "statfs", Path: cgroupRoot, Err: err}
	}
	if stat.Type == unix.CGROUP2_SUPER_MAGIC {
		return unifiedLayout(name), checkDelegation(cgroupRoot)
	}
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return cgroupLayout{}, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(cgroupRoot))
	if err != nil {
		return cgroupLayout{}, err
	}
	layout := nestedLayout(name, string(membership), mounts)
	if len(layout.Dirs) == 0 {
		return cgroupLayout{}, errors.New("the lab needs cgroups, and none are mounted in " + cgroupRoot)
	}
	return layout, nil
}

// checkDelegation says why the top of a v2 hierarchy cannot give hosts the
// controllers that a kubelet needs, if it cannot.
func checkDelegation(top string) error {
	controllers, err := os.ReadFile(filepath.Join(top, "cgroup.controllers"))
	if err != nil {
		return err
	}
	for _, need := range []string{"cpu", "cpuset", "memory", "pids"} {
		if !slices.Contains(strings.Fields(string(controllers)), need) {
			return fmt.Errorf("the lab needs the %s cgroup controller, which %s lacks", need, top)
		}
	}
	// Only the kernel's true root, which has no type, may hold processes and
	// hand controllers down. The top that a container sees may not.
	if !exists(filepath.Join(top, "cgroup.type")) {
		return nil
	}
	processes, err := os.ReadFile(filepath.Join(top, "cgroup.procs"))
	if err != nil {
		return err
	}
	if len(processes) > 0 {
		return fmt.Errorf("%s holds processes, so it cannot give controllers to the lab; move them into a child cgroup", top)
	}
	return nil
}

// descendants lists the cgroup and all below it, children before parents.
func (c cgroupLayout) descendants() []string {
	var dirs []string
	for _, top := range c.Dirs {
		// A cgroup that cannot be read has gone, or will fail its parent's removal.
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	slices.Reverse(dirs)
	return dirs
}

// thaw lets killed processes die: on cgroup v1, frozen ones do not.
func (c cgroupLayout) thaw() {
	for _, dir := range c.descendants() {
		if state := filepath.Join(dir, "freezer.state"); exists(state) {
			_ = os.WriteFile(state, []byte("THAWED"), 0) // a failure shows as a cgroup that stays busy
		}
	}
}

// remove waits for the cgroup's processes, which must have been killed, and removes it.
func (c cgroupLayout) remove(ctx context.Context) error {
	return await(ctx, "the cgroup "+c.Path+" to empty", func() error {
		c.thaw()
		for _, dir := range c.descendants() {
			if err := unix.Rmdir(dir); err != nil && !errors.Is(err, unix.ENOENT) {
				return &os.PathError{Op: "rmdir", Path: dir, Err: err}
			}
		}
		return nil
	})
}
