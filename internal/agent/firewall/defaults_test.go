package firewall

import (
	"fmt"
	"testing"
)

const opening = `-m mark --mark 0x1000/0x1000 -m comment --comment "` + comment + `" -j ACCEPT`

func TestWhereTheOpeningGoes(t *testing.T) {
	for name, tc := range map[string]struct{ listing, want string }{
		"no firewall":       {"-P FORWARD ACCEPT", "nowhere, as it is"},
		"a denial by name":  {"-P FORWARD ACCEPT\n-A FORWARD -s 192.0.2.1/32 -j DROP", "nowhere, as it is"},
		"a policy":          {"-P FORWARD DROP\n-A FORWARD -s 192.0.2.1/32 -j DROP", "before 0"},
		"accepted anyway":   {"-P FORWARD DROP\n-A FORWARD -j ACCEPT", "nowhere, as it is"},
		"a last rejection":  {"-P FORWARD ACCEPT\n-A FORWARD -j LOG\n-A FORWARD -m comment --comment \"it\\'s -j ACCEPT\" -j REJECT --reject-with x", "before 2"},
		"a chain returns":   {"-P FORWARD DROP\n-N USER\n-A FORWARD -j USER\n-A USER -j RETURN\n-A USER -j ACCEPT", "before 0"},
		"a zone rejects":    {"-P FORWARD ACCEPT\n-N A\n-N B\n-N C\n-A FORWARD -j A\n-A FORWARD -j B\n-A B -g C\n-A B -j ACCEPT\n-A C -j REJECT", "before 2"},
		"no way back":       {"-P FORWARD DROP\n-N A\n-A FORWARD -g A\n-A FORWARD -j ACCEPT", "before 1"},
		"open already":      {"-P FORWARD DROP\n-A FORWARD " + opening, "before 0, as it is"},
		"open before":       {"-P FORWARD ACCEPT\n-A FORWARD " + opening + "\n-A FORWARD -j DROP", "before 2, as it is"},
		"a denial is added": {"-P FORWARD DROP\n-A FORWARD " + opening + "\n-A FORWARD -s 192.0.2.1/32 -j DROP", "before 0"},
		"no longer needed":  {"-P FORWARD ACCEPT\n-A FORWARD " + opening, "nowhere"},
	} {
		table := &legacy{table: "filter"}
		if err := table.parse(tc.listing); err != nil {
			t.Fatal(err)
		}
		rules, _ := table.rules("FORWARD")
		at, err := defaultDrop(table.found[0], rules, table.rules)
		got := "nowhere"
		if at != nil {
			got = fmt.Sprint("before ", at.before)
		}
		if inPlace(rules, at) {
			got += ", as it is"
		}
		if got != tc.want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, tc.want)
		}
	}
}
