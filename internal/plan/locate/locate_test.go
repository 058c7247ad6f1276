package locate

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// addresses reads a list in which .N stands for 192.0.2.N.
func addresses(text string) []netip.Addr {
	return lists.Map(strings.Fields(strings.ReplaceAll(" "+text, " .", " 192.0.2.")), netip.MustParseAddr)
}

func parse(t *testing.T, keys string) *clusterfile.Cluster {
	t.Helper()
	c, err := clusterfile.Parse([]byte("apiVersion: slipway/v1\nkind: Cluster\nname: prod\nkubernetes: v1.34.3\n" + keys))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

type dns map[string]string

func (d dns) resolve(name string) ([]netip.Addr, error) {
	if d[name] == "" {
		return nil, errors.New("no such host")
	}
	return addresses(d[name]), nil
}

// summary has each node's addresses, or the error.
func summary(c *clusterfile.Cluster, err error) string {
	if err != nil {
		return err.Error()
	}
	all := lists.Map(c.Nodes, func(n clusterfile.Node) string { return strings.Trim(fmt.Sprint(n.Address), "[]") })
	return strings.ReplaceAll(strings.Join(all, ", "), "192.0.2", "")
}

func TestWhatANameMayResolveTo(t *testing.T) {
	const dual = "network: {serviceCIDRs: ['fd00:10:96::/112', 10.96.0.0/16]}"
	for _, c := range []struct{ keys, other, found, want string }{
		{"", "b", ".1 ::ffff:192.0.2.1 2001:db8::1 127.0.1.1", ".1, .2"},
		{dual, "b", ".1 2001:db8::1 fe80::1", "2001:db8::1 .1, 2001:db8::2 .2"},
		{"", "'2001:db8::9'", ".1 2001:db8::1", "2001:db8::1, 2001:db8::9"},
		{dual, "b", ".1", "needs an IPv6 address"},
		{"", "b", "2001:db8::1", "needs an IPv4 address"},
		{"", "b", "127.0.1.1", "a resolves to 127.0.1.1, and the cluster needs"},
		{"", "b", ".3 .1", "several addresses (192.0.2.1,192.0.2.3)"},
		{"", "b", "10.244.0.9", "inside the cluster's range 10.244.0.0/16"},
		{"", "b", ".2", "b stands for 192.0.2.2, which is also the address of a"},
		{"", "192.0.2.1", ".1", "also the address of another node"},
		{"api: {virtualIP: 192.0.2.1}", "b", ".1", "also the address of api.virtualIP"},
		{"", "b", "", "5:19: nodes[0].address: a cannot be resolved on this machine"},
	} {
		file := parse(t, "nodes: [{address: A, role: control-plane}, {address: "+c.other+", role: worker}]\n"+c.keys)
		got := summary(Clues{Resolve: dns{"a": c.found, "b": ".2 2001:db8::2"}.resolve}.Settle(file, state.Cluster{}))
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %q: got %q, want %q", c.found, c.keys, got, c.want)
		}
	}
}

const fourNodes = `nodes:
- {name: a, address: a, role: control-plane}
- {name: b, address: b, role: control-plane}
- {address: c, role: control-plane}
- {name: w, address: w, role: worker}
`

// record has the nodes at .1 to .4.
func record() *state.Membership {
	m := &state.Membership{Serial: 1}
	for i, name := range []string{"a", "b", "c", "w"} {
		at := addresses(fmt.Sprint(".", i+1))
		m.Nodes = append(m.Nodes, state.MembershipNode{Member: state.Member{Name: name, Address: at[0]}, AddressName: name, Addresses: at})
	}
	m.Voters = lists.Map(m.Nodes[:3], func(r state.MembershipNode) state.Member { return r.Member })
	return m
}

// survey asks the hosts that the clues lead to, of which those at up answer. It also returns each round's addresses.
func survey(c Clues, file *clusterfile.Cluster, m *state.Membership, up string) (s state.Cluster, rounds string) {
	s.Hosts = map[netip.Addr]state.Fact[state.Host]{}
	for nodes := c.ToSurvey(file, s); len(nodes) > 0; nodes = c.ToSurvey(file, s) {
		rounds += "[" + summary(&clusterfile.Cluster{Nodes: nodes}, nil) + "]"
		for _, n := range nodes {
			s.Hosts[n.IP()] = state.Observed[state.Host](nil, errors.New("no answer"))
			if slices.Contains(addresses(up), n.SSH.Pinned()) {
				s.Hosts[n.IP()] = state.Observed(&state.Host{Identity: &state.Identity{Cluster: "prod", ControlPlane: true}, Membership: m}, nil)
			}
		}
	}
	return s, rounds
}

func TestTheRecordIsFoundAndWins(t *testing.T) {
	right, moved := dns{"a": ".1", "b": ".2", "c": ".3", "w": ".4"}, dns{"a": ".1", "b": ".12", "c": ".13", "w": ".14"}
	hints := Hints{"a": addresses(".1"), "b": addresses(".2"), "c": addresses(".3"), "w": addresses(".4")}
	stale := Hints{"a": addresses(".21"), "b": addresses(".22"), "w": addresses(".24")}
	const asRecorded = ".1, .2, .3, .4"
	for name, c := range map[string]struct {
		hints            Hints
		dns              dns
		record           *state.Membership
		up, rounds, want string
	}{
		"a new cluster":           {nil, right, nil, ".1 .2 .3", "[.1, .2, .3]", asRecorded},
		"a new workstation":       {nil, moved, record(), ".1 .2 .3", "[.1, .12, .13][.2, .3]", asRecorded},
		"DNS has changed":         {hints, moved, record(), ".1 .2", "[.1, .2, .3]", asRecorded},
		"DNS is down":             {hints, nil, record(), ".3", "[.1, .2, .3]", asRecorded},
		"the hints are stale":     {stale, right, record(), ".1 .2 .3", "[.21, .22][.1, .2, .3]", asRecorded},
		"all is down":             {hints, nil, record(), "", "[.1, .2, .3]", asRecorded},
		"the hosts were replaced": {stale, right, nil, ".1 .2 .3", "[.21, .22][.1, .2, .3]", asRecorded},
		"there is no way in":      {nil, nil, record(), ".1", "", "a cannot be resolved"},
	} {
		file, clues := parse(t, fourNodes), Clues{Hints: c.hints, Resolve: c.dns.resolve}
		s, rounds := survey(clues, file, c.record, c.up)
		settled, err := clues.Settle(file, s)
		if got := summary(settled, err); rounds != c.rounds || !strings.Contains(got, c.want) {
			t.Errorf("%s: asks %s, and ends with %s", name, rounds, got)
		}
		if kept := HintsFrom(settled, s); err == nil && (kept == nil) != (c.up == "") {
			t.Errorf("%s: remembers %v", name, kept)
		}
	}
}

func TestTheRecordIsFoundOnHostsThatNoSelectorMatches(t *testing.T) {
	file := parse(t, "nodes: [{name: a, address: a}, {name: new, address: new, labels: {age: new}}]\n"+
		"pools: [{name: p, role: control-plane, count: 1, selector: age=new}]")
	clues := Clues{Hints: Hints{"a": addresses(".1")}, Resolve: dns{"a": ".11", "new": ".9"}.resolve}
	s, _ := survey(clues, file, record(), ".1")
	if got := summary(clues.Settle(file, s)); got != ".1, .9" {
		t.Errorf("got %s", got)
	}
}

func TestAMovedNameIsToldInTheUsualForm(t *testing.T) {
	node := parse(t, fourNodes).Nodes[0].At(addresses(".1"))
	if same := Moved(node, addresses("::ffff:192.0.2.1")); same != "" {
		t.Error(same)
	}
	if got := Moved(node, addresses("::ffff:192.0.2.9")); !strings.HasPrefix(got, "a now resolves to 192.0.2.9,") {
		t.Error(got)
	}
}

func TestWhenANameIsResolvedAnew(t *testing.T) {
	removed := record()
	removed.Nodes[3].Removed = true
	pooled := strings.Replace(fourNodes, "name: w, address: w, role: worker", "name: spare, address: gone", 1) + "pools: [{name: p, role: worker, count: 1}]"
	for name, c := range map[string]struct {
		nodes, rejoin string
		record        *state.Membership
		want          string
	}{
		"removed":                 {fourNodes, "", removed, ".1, .2, .3, .4"},
		"rejoining":               {fourNodes, "w", removed, ".1, .2, .3, .14"},
		"rejoining, and not gone": {fourNodes, "w", record(), ".1, .2, .3, .4"},
		"another node":            {strings.Replace(fourNodes, "name: w", "name: heir", 1), "", removed, ".1, .2, .3, .14"},
		"a spare that is gone":    {pooled, "", record(), ".1, .2, .3"},
	} {
		file, clues := parse(t, c.nodes), Clues{Resolve: dns{"a": ".1", "w": ".14"}.resolve, Rejoin: []string{c.rejoin}}
		s, _ := survey(clues, file, c.record, ".1")
		if got := summary(clues.Settle(file, s)); got != c.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestTheAppliedSpecHasNameAndAddress(t *testing.T) {
	file := parse(t, "nodes: [{address: a, role: control-plane}]\nfiles: [{name: f, path: /etc/f, content: x, nodes: [a]}]")
	settled, err := Clues{Resolve: dns{"a": ".1"}.resolve}.Settle(file, state.Cluster{})
	spec, recordErr := settled.Record()
	again, parseErr := clusterfile.ParseRecord(spec)
	if err := errors.Join(err, recordErr, parseErr); err != nil {
		t.Fatal(err)
	}
	if n := again.Nodes[0]; n.AddressName() != "a" || summary(again, nil) != ".1" || !again.Files[0].Takes(n) {
		t.Errorf("got %+v", n)
	}
}
