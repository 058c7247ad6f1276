package lab

import (
	"math"
	"strings"
	"testing"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestBadOptions(t *testing.T) {
	for text, o := range map[string]Options{
		"must have a name":         {ControlPlanes: 1},
		"control character":        {Dir: "a\nb", ControlPlanes: 1},
		"at least 1 control-plane": {Dir: "d"},
		"-1 workers":               {Dir: "d", ControlPlanes: 1, Workers: -1},
		"-2 spares":                {Dir: "d", ControlPlanes: 1, Spares: -2},
		"room for 240":             {Dir: "d", ControlPlanes: 1, Workers: maxHosts},
		"hosts in all":             {Dir: "d", ControlPlanes: 1, Workers: math.MaxInt},
	} {
		wantError(t, o.Validate(), text)
	}
}

func TestLargestLabFitsItsSubnet(t *testing.T) {
	o := Options{Dir: "d", ControlPlanes: 1, Workers: maxHosts - 1}
	must(t, o.Validate())
	previous := gateway.Addr()
	for _, h := range o.hosts() {
		if !previous.Less(h.Address) || !gateway.Contains(h.Address.Next()) {
			t.Fatalf("%s has %s, after %s", h.Name, h.Address, previous)
		}
		previous = h.Address
	}
}
