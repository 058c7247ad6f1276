package input

import (
	"strings"
	"testing"
)

func TestHostRanges(t *testing.T) {
	for pattern, want := range map[string]string{
		"n[1:3]":        "n1 n2 n3",
		"n[08:10].x":    "n08.x n09.x n10.x",
		"n[:1]":         "n0 n1",
		"n[1:6:2]":      "n1 n3 n5",
		"r[a:b]n[1:2]":  "ran1 ran2 rbn1 rbn2",
		"n[1:2]:2222":   "n1 n2",
		"n1 # n2 x='y":  "n1",
		"n1 x='a # b'":  "n1",
		"n[1:2]\nn2\n;": "n1 n2",
	} {
		root, err := readINI("in", "[g]\n"+pattern)
		if err != nil {
			t.Fatal(err)
		}
		inv, err := ReadInventory(root)
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, h := range inv.Hosts {
			names = append(names, h.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s: got %s, want %s", pattern, got, want)
		}
	}
}
