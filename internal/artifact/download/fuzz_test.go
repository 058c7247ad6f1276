package download

import (
	"strings"
	"testing"
)

func FuzzChecksumList(f *testing.F) {
	digest := strings.Repeat("A1", 32)
	f.Add("-----BEGIN PGP SIGNED MESSAGE-----\n\n" + digest + "  other\r\n" + digest + " *./runc\n")
	f.Fuzz(func(t *testing.T, list string) {
		if found := findChecksum(list, "runc"); found != "" && (!IsDigest(found) || !strings.Contains(strings.ToLower(list), found)) {
			t.Errorf("got %q", found)
		}
	})
}
