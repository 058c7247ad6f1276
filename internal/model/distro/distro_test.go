package distro

import (
	"slices"
	"testing"
)

// The lines are those that each system's os-release has.
func TestEachSystemFindsItsRemedyAndTrustStore(t *testing.T) {
	const apt, dnf = "Run: apt-get install --reinstall mount systemd", "Run: dnf reinstall systemd util-linux"
	for release, want := range map[string][3]string{
		"ID=debian\n":                                            {"debian", apt, "/usr/share/ca-certificates"},
		"ID=ubuntu\nID_LIKE=debian\n":                            {"ubuntu", apt, "/usr/share/ca-certificates"},
		"ID=\"rhel\"\nID_LIKE=\"fedora\"\n":                      {"rhel", dnf, "/etc/pki/ca-trust"},
		"ID=\"centos\"\nID_LIKE=\"rhel fedora\"\n":               {"centos", dnf, "/etc/pki/ca-trust"},
		"ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n":         {"rocky", dnf, "/etc/pki/ca-trust"},
		"ID=\"almalinux\"\nID_LIKE=\"rhel centos fedora\"\n":     {"almalinux", dnf, "/etc/pki/ca-trust"},
		"ID=\"amzn\"\nID_LIKE=\"fedora\"\nVERSION_ID=\"2023\"\n": {"amzn", dnf, "/etc/pki/ca-trust"},
		"ID=flatcar\nID_LIKE=coreos\n":                           {"flatcar", "Its /usr is read-only, so boot an image that has systemd util-linux", "/usr/share/ca-certificates"},
		"ID=linuxmint\nID_LIKE='ubuntu debian'\n":                {"linuxmint", apt, "/usr/share/ca-certificates"},
		"NAME=Homegrown\n":                                       {"linux", "Install these packages: systemd util-linux", "/etc/pki/ca-trust"},
	} {
		id, like := ReadRelease(release)
		family := Of(id, like...)
		if remedy := family.Remedy(Programs()); id != want[0] || remedy != want[1] || !slices.Contains(TrustDirs(), want[2]) {
			t.Errorf("%q is %s, with %q and %v; want %q", release, id, remedy, TrustDirs(), want)
		}
	}
}

// Another order would restart every API server.
func TestTrustDirsKeepTheirOrder(t *testing.T) {
	want := []string{"/etc/ssl/certs", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates"}
	if got := TrustDirs(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
