// Package survey reports the facts of a host that do not depend on what Slipway has installed: its system, disks,
// ports and boot.
package survey

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/command"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/podnet"
	"github.com/slipway-k8s/slipway/internal/agent/sysctl"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Take collects the facts that the preflight checks need.
func Take(ctx context.Context, req agentapi.SurveyRequest) (*state.Survey, error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return nil, err
	}
	chains, nftErr := new(nftables.Conn).ListChains()
	works := map[string]bool{
		"overlay":      slices.Contains(strings.Fields(hostfs.ReadLine("/proc/filesystems")), "overlay"),
		"br_netfilter": hostfs.Exists("/proc/sys/net/bridge"),
		"vxlan":        hostfs.Exists("/sys/module/vxlan"),
		"nf_conntrack": hostfs.Exists("/proc/sys/net/netfilter/nf_conntrack_max"),
		"nf_tables":    nftErr == nil,
	}
	s := &state.Survey{
		Now: time.Now(), Kernel: sysctl.Get("kernel.osrelease"), Disks: map[string]state.Disk{},
		Memory:       int64(info.Totalram) * int64(info.Unit), //nolint:gosec // no host has 2^63 bytes
		Controllers:  controllers(hostfs.ReadLine("/sys/fs/cgroup/cgroup.controllers"), hostfs.ReadLine("/proc/cgroups")),
		Swap:         SwapAreas(hostfs.ReadLine("/proc/swaps"), hostfs.ReadLine("/etc/fstab")),
		Nameservers:  nameservers(hostfs.ReadLine(req.ResolvConf)),
		Networks:     slices.DeleteFunc(podnet.OtherNetworks(layout.CNIConfig), func(path string) bool { return path > layout.CNIConfig }),
		Firewall:     firewall(chains),
		MissingFiles: slices.DeleteFunc(req.Files, hostfs.Exists),
		MissingModules: slices.DeleteFunc(req.Modules, func(module string) bool {
			if works[module] {
				return true
			}
			_, err := command.Run(ctx, nil, "modprobe", "--dry-run", module)
			return err == nil
		}),
		MissingPrograms: slices.DeleteFunc(req.Programs, func(program string) bool {
			_, err := exec.LookPath(program)
			return err == nil
		}),
	}
	for _, folder := range req.Folders {
		nearest := filepath.Join("/", folder)
		for !hostfs.Exists(nearest) {
			nearest = filepath.Dir(nearest)
		}
		if disk, ok := DiskOf(nearest); ok {
			s.Disks[folder] = disk
		}
	}
	var routesErr, listenersErr error
	s.Routes, routesErr = podnet.HostRoutes()
	s.Listeners, listenersErr = listeners(req.Ports)
	return s, errors.Join(routesErr, listenersErr)
}

// rows splits a table into lines and fields, without blank lines and comments.
func rows(text string) [][]string {
	var table [][]string
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 0 && !strings.HasPrefix(fields[0], "#") {
			table = append(table, fields)
		}
	}
	return table
}

// controllers reads the list of cgroup v2, or without one the table of v1.
func controllers(v2, v1 string) []string {
	if v2 != "" {
		return strings.Fields(v2)
	}
	var names []string
	for _, row := range rows(v1) {
		if len(row) == 4 && row[1] != "0" && row[3] == "1" { // mounted and enabled
			names = append(names, row[0])
		}
	}
	return names
}

// SwapAreas names the swap areas in use or, if there are none, those that a boot turns on.
func SwapAreas(procSwaps, fstab string) []string {
	var areas []string
	for _, row := range rows(procSwaps) {
		if row[0] != "Filename" {
			areas = append(areas, row[0])
		}
	}
	if areas != nil {
		return areas
	}
	for _, row := range rows(fstab) {
		isSwap := len(row) > 2 && row[2] == "swap"
		isManual := len(row) > 3 && slices.Contains(strings.Split(row[3], ","), "noauto")
		if isSwap && !isManual {
			areas = append(areas, row[0]+" in /etc/fstab")
		}
	}
	return areas
}

func nameservers(resolvConf string) []netip.Addr {
	var servers []netip.Addr
	for _, row := range rows(resolvConf) {
		if len(row) > 1 && row[0] == "nameserver" {
			if addr, err := netip.ParseAddr(row[1]); err == nil {
				servers = append(servers, addr)
			}
		}
	}
	return servers
}

// firewall names a firewall that drops incoming or forwarded packets by default, or is "". It also sees ufw and
// iptables, unless they use the kernel's legacy tables.
func firewall(chains []*nftables.Chain) string {
	for _, c := range chains {
		seesIncoming := c.Hooknum != nil && (*c.Hooknum == *nftables.ChainHookInput || *c.Hooknum == *nftables.ChainHookForward)
		switch {
		case !seesIncoming:
		case c.Table.Name == "firewalld": // its policy accepts, and its last rule rejects
			return "firewalld"
		case c.Policy != nil && *c.Policy == nftables.ChainPolicyDrop:
			return fmt.Sprintf("the chain %s of the table %s", c.Name, c.Table.Name)
		}
	}
	return ""
}
