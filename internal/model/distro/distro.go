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
	// Install is the command that brings back packages' files. It is empty where /usr is
	// read-only, which Slipway never writes to on any system.
	Install string
	// Packages has the package of each program that is not in util-linux or systemd.
	Packages map[string]string
}

// SharedLabel is the SELinux context of files that every container may use. All families have the same.
const SharedLabel = "system_u:object_r:container_file_t:s0"

var families = []Family{
	{IDs: []string{"flatcar", "coreos"}},
	{IDs: []string{"rhel", "centos", "rocky", "almalinux", "amzn", "fedora"}, Install: "dnf reinstall"},
	{
		IDs: []string{"debian", "ubuntu"}, Install: "apt-get install --reinstall",
		Packages: map[string]string{"mount": "mount", "umount": "mount"},
	},
}

// Of returns the family of a system with this ID, which is like the others. That of an unknown one is the zero value.
func Of(id string, like ...string) Family {
	for _, id := range append([]string{id}, like...) {
		if i := slices.IndexFunc(families, func(f Family) bool { return slices.Contains(f.IDs, id) }); i >= 0 {
			return families[i]
		}
	}
	return Family{}
}

// TrustDirs lists the folders in which any family keeps its CA certificates, and all that their links lead to. A host
// gets the ones that it has, whatever it calls itself. Their order is part of every manifest that mounts them.
func TrustDirs() []string {
	return []string{
		"/etc/ssl/certs",
		"/etc/pki/ca-trust", "/etc/pki/tls/certs", // Fedora's family
		"/usr/share/ca-certificates", "/usr/local/share/ca-certificates", // Debian's, and Flatcar has the first
	}
}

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
