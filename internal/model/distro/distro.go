// Package distro is the one table of what differs between operating systems. All
// else about a host is found out by trying it.
package distro

import (
	"cmp"
	"slices"
	"strings"
)

// Family is a group of systems that are alike in all that Slipway cares about.
type Family struct {
	// IDs are those of os-release, in ID or ID_LIKE.
	IDs []string
	// TrustDirs hold the system's CA certificates, and all that their links lead to.
	TrustDirs []string
	// Install is the command that brings back packages' files. It is empty where /usr is
	// read-only, which Slipway never writes to on any system.
	Install string
	// Packages has the package of each program that is not in util-linux or systemd.
	Packages map[string]string
	// SharedLabel is the SELinux context of files that every container may use.
	SharedLabel string
}

const containerFile = "system_u:object_r:container_file_t:s0"

var (
	debianTrust = []string{"/etc/ssl/certs", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates"}
	fedoraTrust = []string{"/etc/ssl/certs", "/etc/pki/ca-trust", "/etc/pki/tls/certs"}

	families = []Family{
		{IDs: []string{"flatcar", "coreos"}, TrustDirs: debianTrust[:2], SharedLabel: containerFile},
		{
			IDs:       []string{"rhel", "centos", "rocky", "almalinux", "amzn", "fedora"},
			TrustDirs: fedoraTrust, Install: "dnf reinstall", SharedLabel: containerFile,
		},
		{
			IDs: []string{"debian", "ubuntu"}, TrustDirs: debianTrust, Install: "apt-get install --reinstall", SharedLabel: containerFile,
			Packages: map[string]string{"mount": "mount", "umount": "mount"},
		},
	}
)

// Of returns the family of a system with this ID, which is like the others. An unknown
// one may have its certificates in any of the known places.
func Of(id string, like ...string) Family {
	for _, id := range append([]string{id}, like...) {
		if i := slices.IndexFunc(families, func(f Family) bool { return slices.Contains(f.IDs, id) }); i >= 0 {
			return families[i]
		}
	}
	return Family{TrustDirs: TrustDirs(), SharedLabel: containerFile}
}

// TrustDirs lists those of all families. A host gets the ones that it has, whatever it calls itself.
func TrustDirs() []string {
	var all []string
	for _, f := range families {
		all = append(all, f.TrustDirs...)
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Compare(slices.Index(mountOrder, a), slices.Index(mountOrder, b)) })
	return slices.Compact(all)
}

// mountOrder is part of every manifest that mounts them.
var mountOrder = slices.Concat(fedoraTrust, debianTrust[1:])

// Programs lists those that a host needs besides systemd itself.
func Programs() []string { return []string{"journalctl", "mount", "umount"} }

// Remedy says how to get programs that a host lacks.
func (f Family) Remedy(programs []string) string {
	var packages []string
	for _, program := range programs {
		usual := "util-linux"
		if program == "journalctl" {
			usual = "systemd"
		}
		packages = append(packages, cmp.Or(f.Packages[program], usual))
	}
	list := strings.Join(slices.Compact(slices.Sorted(slices.Values(packages))), " ")
	switch {
	case f.Install != "":
		return "Run: " + f.Install + " " + list
	case f.IDs != nil:
		return "Its /usr is read-only, so boot an image that has " + list
	}
	return "Install these packages: " + list
}

// ReadRelease returns ID and ID_LIKE of an os-release file. The format's default ID is "linux".
func ReadRelease(text string) (id string, like []string) {
	for line := range strings.Lines(text) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); key {
		case "ID":
			id = strings.Trim(value, `"'`)
		case "ID_LIKE":
			like = strings.Fields(strings.Trim(value, `"'`))
		}
	}
	return cmp.Or(id, "linux"), like
}
