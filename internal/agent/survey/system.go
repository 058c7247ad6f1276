package survey

import (
	"cmp"
	"net"
	"net/netip"
	"os"
	goruntime "runtime"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
	"github.com/slipway-k8s/slipway/internal/model/distro"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// System describes the host's machine, operating system and addresses.
func System() (state.System, error) {
	controllers := strings.Fields(hostfs.ReadLine("/sys/fs/cgroup/cgroup.controllers"))
	system := state.System{
		MachineID:  hostfs.ReadLine("/etc/machine-id"),
		Sources:    map[netip.Addr]netip.Addr{},
		Arch:       goruntime.GOARCH,
		Systemd:    hostfs.Exists("/run/systemd/system"),
		CgroupV2:   hostfs.Exists("/sys/fs/cgroup/cgroup.controllers"),
		HugeTLB:    hostfs.Exists("/sys/fs/cgroup/hugetlb") || slices.Contains(controllers, "hugetlb"),
		ResolvConf: "/etc/resolv.conf",
	}
	system.OS, system.OSLike = distro.ReadRelease(cmp.Or(hostfs.ReadLine("/etc/os-release"), hostfs.ReadLine("/usr/lib/os-release")))
	// systemd-resolved's stub is on the host's loopback, which pods cannot reach.
	const upstream = "/run/systemd/resolve/resolv.conf"
	if strings.Contains(hostfs.ReadLine(system.ResolvConf), "127.0.0.53") && hostfs.Exists(upstream) {
		system.ResolvConf = upstream
	}
	for _, dir := range distro.TrustDirs() {
		if hostfs.Exists(dir) {
			system.TrustDirs = append(system.TrustDirs, dir)
		}
	}
	capable, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_SYS_RESOURCE, 0, 0, 0)
	if err != nil {
		return system, err
	}
	system.CanLowerOOMScore = capable == 1
	if system.Hostname, err = os.Hostname(); err != nil {
		return system, err
	}
	addrs, err := net.InterfaceAddrs()
	// The virtual address comes and goes, and is not the host's own.
	borrowed, _ := daemon.ParseVirtualIP([]byte(hostfs.ReadLine(layout.VirtualIPConfig)))
	var seen []netip.Prefix
	for _, addr := range addrs {
		prefix, err := netip.ParsePrefix(addr.String())
		isVirtual := prefix.Addr() == borrowed.Virtual && prefix.IsSingleIP()
		if err != nil || !prefix.Addr().IsGlobalUnicast() || isVirtual {
			continue
		}
		if i := slices.IndexFunc(seen, func(first netip.Prefix) bool { return first.Contains(prefix.Addr()) }); i >= 0 {
			system.Sources[prefix.Addr()] = seen[i].Addr()
		}
		system.Addresses, seen = append(system.Addresses, prefix.Addr()), append(seen, prefix)
	}
	return system, err
}

// Disks returns the size and free space of the disk under each of the cluster's data folders that exists.
func Disks() map[string]state.Disk {
	disks := map[string]state.Disk{}
	for _, dir := range []string{layout.Store, layout.ContainerdData, layout.KubeletData, layout.Records, layout.EtcdData} {
		if disk, ok := DiskOf(dir); ok {
			disks[dir] = disk
		}
	}
	return disks
}

// DiskOf measures the file system that has a folder, or returns false.
func DiskOf(dir string) (state.Disk, bool) {
	var file unix.Stat_t
	var system unix.Statfs_t
	if unix.Stat(dir, &file) != nil || unix.Statfs(dir, &system) != nil {
		return state.Disk{}, false
	}
	//nolint:gosec // no disk has 2^63 blocks
	return state.Disk{Device: file.Dev, Size: int64(system.Blocks) * system.Bsize, Free: int64(system.Bavail) * system.Bsize}, true
}

// OnLink returns the ranges that the host reaches without a gateway, or nil if the routes cannot be read.
func OnLink() []netip.Prefix {
	var ranges []netip.Prefix
	unicast := &netlink.Route{Type: unix.RTN_UNICAST}
	_ = netlink.RouteListFilteredIter(netlink.FAMILY_ALL, unicast, netlink.RT_FILTER_TYPE, func(route netlink.Route) bool {
		isDirect := route.Gw == nil && route.MultiPath == nil && route.Via == nil
		if prefix, err := netip.ParsePrefix(route.Dst.String()); err == nil && isDirect && prefix.Addr().IsGlobalUnicast() {
			ranges = append(ranges, prefix)
		}
		return true
	})
	return ranges
}
