package bundle

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// proxyExtensions are the matches and targets in kube-proxy's rules, by all the names that releases of iptables have for them.
var proxyExtensions = []string{
	"addrtype", "comment", "conntrack", "mark", "nfacct", "recent", "sctp", "set", "standard", "statistic", "tcp", "udp",
	"DNAT", "MARK", "MASQUERADE", "NAT", "REJECT",
}

// iptablesFiles returns what kube-proxy's iptables mode runs, or nothing if the system under root lacks it.
func iptablesFiles(root, arch string) ([]File, error) {
	var extensions []File
	for _, folder := range []string{"usr/lib/*/xtables", "usr/lib*/xtables"} {
		found, _ := filepath.Glob(filepath.Join(root, folder, "lib*t_*.so")) // the pattern is well-formed
		for _, file := range found {
			if _, name, _ := strings.Cut(strings.TrimSuffix(path.Base(file), ".so"), "_"); slices.Contains(proxyExtensions, name) {
				extensions = append(extensions, File{Path: path.Join("/", strings.TrimPrefix(file, root)), Source: file})
			}
		}
	}
	names := []string{"iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore"}
	return systemProgram(root, arch, "usr/sbin/xtables-nft-multi", names, extensions)
}

// ipvsFiles returns what kube-proxy's ipvs mode runs beside iptables, or nothing if the system under root lacks it.
func ipvsFiles(root, arch string) ([]File, error) {
	var files []File
	for _, name := range []string{"ipset", "modprobe"} {
		// Debian 12 has both in /sbin, which newer systems link to /usr/sbin.
		found, err := systemProgram(root, arch, "sbin/"+name, []string{name}, nil)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if found == nil {
			return nil, nil
		}
		files = append(files, found...)
	}
	return files, nil
}

// systemProgram returns a program of the system under root by each of its names in /usr/sbin, its plugins, and
// the libraries that they all need. It returns nothing if the system has no such program for the architecture.
func systemProgram(root, arch, program string, names []string, plugins []File) ([]File, error) {
	program = filepath.Join(root, program)
	if _, err := os.Stat(program); err != nil {
		return nil, nil //nolint:nilerr // the image then serves kube-proxy's other modes alone
	}
	l, err := readLinkage(program)
	if err != nil || l.arch != arch {
		return nil, err
	}
	var files []File
	for _, name := range names {
		files = append(files, File{Path: "/usr/sbin/" + name, Source: program})
	}
	for _, plugin := range plugins {
		needs, err := readLinkage(plugin.Source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", plugin.Source, err)
		}
		l.libraries = append(l.libraries, needs.libraries...)
	}
	libraries, err := runtimeFiles(root, l)
	return slices.Concat(files, plugins, libraries), err
}
