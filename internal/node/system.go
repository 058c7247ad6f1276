//go:build linux

package node

import (
	"net"
	"net/netip"
	"os"
	goruntime "runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/state"
)

func observeSystem() (state.System, error) {
	system := state.System{
		MachineID:  readLine("/etc/machine-id"),
		Arch:       goruntime.GOARCH,
		Systemd:    exists("/run/systemd/system"),
		CgroupV2:   exists("/sys/fs/cgroup/cgroup.controllers"),
		HugeTLB:    exists("/sys/fs/cgroup/hugetlb") || slices.Contains(strings.Fields(readLine("/sys/fs/cgroup/cgroup.controllers")), "hugetlb"),
		ResolvConf: "/etc/resolv.conf",
	}
	// systemd-resolved's stub is on the host's loopback, which pods cannot reach.
	if upstream := "/run/systemd/resolve/resolv.conf"; strings.Contains(readLine(system.ResolvConf), "127.0.0.53") && exists(upstream) {
		system.ResolvConf = upstream
	}
	for _, dir := range []string{"/etc/ssl/certs", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates"} {
		if exists(dir) {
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
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			system.Addresses = append(system.Addresses, prefix.Addr())
		}
	}
	return system, err
}
