package state

import (
	"net/netip"
	"testing"
)

func TestOnlyWhatWorkedFromTheSamePlaceCanBeLost(t *testing.T) {
	api, dns := netip.MustParseAddr("10.96.0.1"), netip.MustParseAddr("10.96.0.10")
	before := &DataPath{Paths: []Path{{Kind: ToService, To: api}, {Kind: ToDNS, To: dns, Problem: "no answer"}}}
	lostAPI := []Path{{Kind: ToService, To: api, Problem: "no answer"}}
	for name, tc := range map[string]struct {
		after *DataPath
		lost  bool
	}{
		"as broken as before":   {before, false},
		"another is broken":     {&DataPath{Paths: lostAPI}, true},
		"it is no longer tried": {&DataPath{}, false},
		"tried from the host":   {&DataPath{FromHost: true, Paths: lostAPI}, false},
	} {
		if got := tc.after.Regression(before.Working()); (got != "") != tc.lost {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
