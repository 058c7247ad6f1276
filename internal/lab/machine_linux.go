package lab

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// inotifyPerHost is the inotify instances to allow for one host with
// Kubernetes on it. All hosts draw on root's one allowance.
const inotifyPerHost = 24

func needRoot() error {
	if os.Geteuid() != 0 {
		return errors.New("the lab needs root, to make namespaces, mounts and cgroups")
	}
	return nil
}

// checkInotify names the setting to raise if the kernel's limit is too low for the hosts.
func checkInotify(hosts int) error {
	data, err := os.ReadFile("/proc/sys/fs/inotify/max_user_instances")
	if err != nil {
		return err
	}
	have, err := strconv.Atoi(strings.TrimSpace(string(data)))
	if err != nil {
		return fmt.Errorf("read fs.inotify.max_user_instances: %w", err)
	}
	if need := hosts * inotifyPerHost; have < need {
		return fmt.Errorf("%d hosts need %d inotify instances and the kernel allows %d; run: sysctl fs.inotify.max_user_instances=%d",
			hosts, need, have, 2*need)
	}
	return nil
}

// checkBridgeFilter looks for the one module that the kernel does not load by itself.
func checkBridgeFilter() error {
	if _, err := os.Stat("/proc/sys/net/bridge"); err != nil {
		return fmt.Errorf("the hosts' pod network needs br_netfilter, and they cannot load it; run: modprobe br_netfilter (%w)", err)
	}
	return nil
}

// checkFilesystem refuses a folder that cannot hold the writable layer of an overlay.
func checkFilesystem(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	if stat.Type == unix.OVERLAYFS_SUPER_MAGIC || stat.Type == unix.NFS_SUPER_MAGIC {
		return fmt.Errorf("%s is on an overlay or on NFS, which cannot hold the hosts' disks; choose a folder on a local filesystem", dir)
	}
	return nil
}
