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
	const targets = `trixie deb http://mirror.test/debian/ stable main
trixie deb http://mirror.test/debian/ stable main
sid deb http://mirror.test/debian/ unstable main
trixie-security deb http://mirror.test/security/ trixie-security main
`
	const want = `deb http://mirror.test/debian/ stable main
deb http://mirror.test/security/ trixie-security main
`
	if got, err := selectSources(targets, "trixie"); got != want {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := selectSources(targets, "bookworm")
	wantError(t, err, "apt-get update")
}
