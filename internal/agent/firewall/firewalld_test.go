package firewall

import (
	"slices"
	"strings"
	"testing"
)

func TestWhatAReloadOfFirewalldWouldChange(t *testing.T) {
	const saved = "home\n  interfaces: \n  ports: \n\npublic (default)\n  interfaces: \n  ports: 22/tcp 80/tcp\n  rich rules: \n"
	edited := func(old, with string) string { return strings.Replace(saved, old, with, 1) }
	for name, c := range map[string]struct {
		running string
		same    bool
	}{
		"an active zone":          {edited("(default)\n  interfaces: ", "(default, active)\n  interfaces: eth0"), true},
		"ports in another order":  {edited("22/tcp 80/tcp", "80/tcp 22/tcp"), true},
		"Slipway's zone":          {saved + "\nslipway (active)\n  target: ACCEPT\n", true},
		"a port that is unsaved":  {edited("80/tcp", "80/tcp 2222/tcp"), false},
		"a port that is not open": {edited("22/tcp ", ""), false},
		"a port in another zone":  {strings.Replace(edited(" 80/tcp", ""), "ports: \n", "ports: 80/tcp\n", 1), false},
		"a ban":                   {saved + "\trule family=\"ipv4\" source address=\"192.0.2.9\" drop\n", false},
		"a direct rule":           {saved + "ipv4 filter INPUT 0 -j ACCEPT\n", false},
	} {
		if same := slices.Equal(settingsIn(c.running), settingsIn(saved)); same != c.same {
			t.Errorf("%s: counts as the same: %v", name, same)
		}
	}
}
