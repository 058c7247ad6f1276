//go:build e2e

package rig

import "maps"

// System is what a VM runs, beyond a lab host's packages and a kernel.
type System struct {
	// Debian is the code name of a release.
	Debian string
	// ARM64 has the VM emulate that architecture, in place of amd64.
	ARM64    bool
	Packages []string
	// Files has contents by path, and Copies local files or folders.
	Files, Copies map[string]string
	// Setup has commands to run in the root filesystem, before the first boot.
	Setup [][]string
	// Kernel has further parameters.
	Kernel []string
}

// hardware is a machine that QEMU emulates.
type hardware struct {
	arch, emulator, console string
	options                 []string
}

func (s System) hardware() hardware {
	if s.ARM64 {
		// QEMU's newest processor has pointer authentication, which is many times slower to emulate.
		return hardware{"arm64", "qemu-system-aarch64", "ttyAMA0", []string{"-machine", "virt", "-cpu", "neoverse-n1"}}
	}
	return hardware{"amd64", "qemu-system-x86_64", "ttyS0", nil}
}

// VMAddress is the address to which QEMU's user network forwards.
const VMAddress = "10.0.2.15"

// Networkd returns the system with systemd's own network manager and resolver.
func (s System) Networkd() System {
	s.Packages = append(s.Packages, "systemd-resolved")
	s.Kernel = append(s.Kernel, "systemd.wants=systemd-networkd.service")
	return s.with("etc/systemd/network/eth0.network", "[Match]\nName=eth0\n[Network]\nAddress="+VMAddress+"/24\nGateway=10.0.2.2\nDNS=10.0.2.3\n")
}

// NetworkManager returns the system with that manager, which also writes /etc/resolv.conf.
func (s System) NetworkManager() System {
	const profile = "etc/NetworkManager/system-connections/eth0.nmconnection"
	s.Packages = append(s.Packages, "network-manager")
	s.Setup = append(s.Setup, []string{"chmod", "600", "/" + profile})
	return s.with(profile, "[connection]\nid=eth0\ntype=ethernet\ninterface-name=eth0\n"+
		"[ipv4]\nmethod=manual\naddress1="+VMAddress+"/24,10.0.2.2\ndns=10.0.2.3;\n")
}

func (s System) with(path, content string) System {
	files := map[string]string{path: content}
	maps.Copy(files, s.Files)
	s.Files = files
	return s
}
