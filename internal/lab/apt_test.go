package lab

import "testing"

func TestDebianSuite(t *testing.T) {
	if got, err := debianSuite("ID=debian\nVERSION_CODENAME=\"trixie\"\n"); got != "trixie" {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := debianSuite("PRETTY_NAME=\"Ubuntu 24.04\"\nID=ubuntu\nID_LIKE=debian\nVERSION_CODENAME=noble\n")
	wantError(t, err, `needs a Debian release, not "Ubuntu 24.04"`)
}

func TestSelectSources(t *testing.T) {
	// A machine with two architectures lists each source twice.
	const targets = `bookworm http://mirror.test/debian/
bookworm http://mirror.test/debian/
sid http://other.test/debian/
bookworm-security http://mirror.test/security/
`
	for _, suite := range []string{"bookworm", "trixie"} {
		want := "deb http://mirror.test/debian/ " + suite + " main\ndeb http://mirror.test/security/ " + suite + "-security main\n"
		if got, err := selectSources(targets, "bookworm", suite); got != want {
			t.Errorf("%s: got %q, %v", suite, got, err)
		}
	}
	_, err := selectSources(targets, "trixie", "trixie")
	wantError(t, err, "apt-get update")
}
