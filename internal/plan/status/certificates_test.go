package status

import (
	"testing"
	"time"
)

func TestWhenACertificateNeedsAttention(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		onDisk, served int
		soon           bool
		ailments       int
	}{{31, 31, false, 0}, {29, 29, true, 0}, {365, 31, false, 0}, {365, 29, true, 1}} {
		cert := CertificateStatus{Now: now, Expires: now.AddDate(0, 0, c.onDisk), ServedExpires: now.AddDate(0, 0, c.served)}
		if got := ServedFindings([]CertificateStatus{cert}); cert.ExpiresSoon() != c.soon || len(got) != c.ailments {
			t.Errorf("%+v: got %v and %+v", c, cert.ExpiresSoon(), got)
		}
	}
}
