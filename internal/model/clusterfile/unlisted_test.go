package clusterfile

import (
	"net/netip"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

func TestUnlisted(t *testing.T) {
	addr := netip.MustParseAddr("192.0.2.99")
	old := state.Member{Name: "old", Address: addr}
	c := resolveFull(t, "/work", map[string]string{"API_TOKEN": "t"})
	equal(t, "folder", c.Dir(), "/work")
	equal(t, "recorded folder", checkRecordRoundTrip(t, c).Dir(), "")

	want := c.Nodes[0].SSH
	want.Host = ""
	equal(t, "the cluster's login", c.SSH, want)
	want.Host = addr.String()
	n := c.Unlisted(state.MembershipNode{Member: old, SSHUser: "recorded"}, Worker)
	equal(t, "node", []string{n.Name, n.IP().String(), string(n.Role)}, []string{"old", "192.0.2.99", "worker"})
	equal(t, "login", string(yamltree.ToJSON(n.SSH)), string(yamltree.ToJSON(want)))
	equal(t, "a hop's passphrase", n.SSH.Jump[1].Passphrase.Reveal(), "open sesame")

	for env, user := range map[string]string{"": "recorded", "ci": "ci"} {
		c := mustParse(t, minimal+"ssh: {port: 2200, jump: 'gate@a,b'}")
		if err := c.Resolve("/work", workstation("/work", map[string]string{EnvSSHUser: env})); err != nil {
			t.Fatal(err)
		}
		s := c.Unlisted(state.MembershipNode{Member: old, SSHHost: "old.example.com", SSHPort: 2222, SSHUser: "recorded"}, Worker).SSH
		equal(t, "route", s.route(), "a:22,b:22,old.example.com:2222")
		equal(t, "users", []string{s.User, s.Jump[0].User, s.Jump[1].User}, []string{user, "gate", user})
		equal(t, "default route", c.Unlisted(state.MembershipNode{Member: old}, Worker).SSH.route(), "a:22,b:22,192.0.2.99:2200")
	}
}
