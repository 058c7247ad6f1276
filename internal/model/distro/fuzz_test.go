package distro

import (
	"strings"
	"testing"
)

func FuzzReadRelease(f *testing.F) {
	f.Add("NAME=\"Rocky Linux\"\r\nID='rocky'\nID_LIKE=\"rhel centos\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		if id, like := ReadRelease(text); id == "" || strings.Contains(id+strings.Join(like, ""), "\n") {
			t.Errorf("got %q, %q", id, like)
		}
	})
}
