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
	program := filepath.Join(root, "usr/sbin/xtables-nft-multi")
	if _, err := os.Stat(program); err != nil {
		return nil, nil //nolint:nilerr // the image then serves the nftables mode alone
	}
	l, err := readLinkage(program)
	if err != nil || l.arch != arch {
		return nil, err
	}
	var files []File
	for _, name := range []string{"iptables", "ip6tables"} {
		for _, verb := range []string{"", "-save", "-restore"} {
			files = append(files, File{Path: "/usr/sbin/" + name + verb, Source: program})
		}
	}
	for _, folder := range []string{"usr/lib/*/xtables", "usr/lib*/xtables"} {
		found, _ := filepath.Glob(filepath.Join(root, folder, "lib*t_*.so")) // the pattern is well-formed
		for _, file := range found {
			if _, name, _ := strings.Cut(strings.TrimSuffix(path.Base(file), ".so"), "_"); !slices.Contains(proxyExtensions, name) {
				continue
			}
			extension, err := readLinkage(file)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			l.libraries = append(l.libraries, extension.libraries...)
			files = append(files, File{Path: path.Join("/", strings.TrimPrefix(file, root)), Source: file})
		}
	}
	libraries, err := runtimeFiles(root, l)
	return append(files, libraries...), err
}

// ipvsFiles returns what kube-proxy's ipvs mode runs beside iptables, or nothing if the system under root lacks it.
func ipvsFiles(root, arch string) ([]File, error) {
	var files []File
	for _, name := range []string{"ipset", "modprobe"} {
		// Debian 12 has both in /sbin, which newer systems link to /usr/sbin.
		program := filepath.Join(root, "sbin", name)
		if _, err := os.Stat(program); err != nil {
			return nil, nil //nolint:nilerr // the image then serves the other modes alone
		}
		l, err := readLinkage(program)
		if err != nil || l.arch != arch {
			return nil, err
		}
		libraries, err := runtimeFiles(root, l)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		files = append(append(files, File{Path: "/usr/sbin/" + name, Source: program}), libraries...)
	}
	return files, nil
}
