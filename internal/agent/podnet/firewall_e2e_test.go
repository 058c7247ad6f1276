//go:build e2e

package podnet

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/firewall"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// throughFirewall has a firewall that rejects by default and denies port 10250 by name, and shows what the opening lets in.
func throughFirewall(t *testing.T, rules, save string) {
	isolated(t, func() {
		node := newNeighbour(t, "uplink", "192.0.2.1/24", "192.0.2.2/24")
		stranger := newNeighbour(t, "other", "198.51.100.1/24", "198.51.100.2/24")
		for _, port := range []string{":6443", ":10250", ":2380", ":8080"} {
			listener := must(net.Listen("tcp4", port))
			t.Cleanup(func() { _ = listener.Close() })
		}
		expect := func(from neighbour, port string, want bool) {
			t.Helper()
			err := from.do(func() error {
				conn, err := net.DialTimeout("tcp4", "192.0.2.1"+port, patience)
				if err == nil {
					err = conn.Close()
				}
				return err
			})
			if (err == nil) != want {
				t.Errorf("port %s: %v\n%s", port, err, sh(t, save))
			}
		}
		before := sh(t, rules+"; "+save)
		nodes := parseNodes(nodeA, nodeMe)
		nodes[1].ControlPlane = true
		must(nft.Want(renderTable(testConfig(), nodes)).Ensure())
		expect(node, ":6443", false)

		if first, second := must(firewall.Open()), must(firewall.Open()); len(first) != 1 || second != nil {
			t.Errorf("the first pass changed %v, and the second %v", first, second)
		}
		expect(node, ":6443", true)
		expect(node, ":10250", false)
		expect(node, ":2380", false)
		expect(node, ":8080", false)
		expect(stranger, ":6443", false)
		if opened := sh(t, save); !strings.Contains(opened, "1000") || !strings.Contains(opened, "Slipway") {
			t.Errorf("the firewall's own program shows\n%s", opened)
		}
		if denying := firewall.Denying(); len(denying) != 1 {
			t.Errorf("these deny by name: %v", denying)
		}

		check(t, Remove())
		if after := sh(t, save); after != before {
			t.Errorf("the firewall is left as\n%s\nand was\n%s", after, before)
		}
	})
}

func iptablesRules(program string) string {
	return strings.ReplaceAll("X -N last; X -A last -j REJECT; X -A INPUT -p tcp --dport 10250 -j REJECT; X -A INPUT -j last", "X", program)
}

func TestThroughIptables(t *testing.T) {
	throughFirewall(t, iptablesRules("iptables-nft"), "iptables-nft -S")
}

func TestThroughLegacyIptables(t *testing.T) {
	throughFirewall(t, iptablesRules("iptables-legacy"), "iptables-legacy -S")
}

func TestThroughNftables(t *testing.T) {
	throughFirewall(t, `nft 'add table inet filter; add chain inet filter input { type filter hook input priority 0; policy drop; };
		add rule inet filter input tcp dport 10250 reject; add rule inet filter input log reject'`, "nft list table inet filter")
}

func TestRemoveTakesKubeProxysChainsOfIptablesToo(t *testing.T) {
	isolated(t, func() {
		for _, program := range []string{"iptables-nft", "iptables-legacy", "ip6tables-nft"} {
			run := func(commands string) string { return sh(t, strings.ReplaceAll(commands, "X ", program+" -t nat ")) }
			before := run("X -N DOCKER; X -A OUTPUT -j DOCKER; X -S")
			run(`X -N KUBE-SERVICES; X -N KUBE-SVC-1; X -N CNI-HOSTPORT-DNAT; X -A KUBE-SERVICES -j KUBE-SVC-1
				X -A OUTPUT -m comment --comment "kubernetes' service portals" -j KUBE-SERVICES; X -A PREROUTING -j CNI-HOSTPORT-DNAT`)
			check(t, Remove())
			if after := run("X -S"); after != before {
				t.Errorf("%s is left with\n%s", program, after)
			}
		}
	})
}

func TestOnlyANodeCanSendIntoTheTunnel(t *testing.T) {
	isolated(t, func() {
		s := &site{t: t, arrived: map[string]bool{}}
		peer := &end{in: newNeighbour(t, "uplink", "192.0.2.1/24", "192.0.2.2/24")}
		stranger := &end{in: newNeighbour(t, "other", "198.51.100.1/24", "198.51.100.2/24")}
		pod := &end{in: newNeighbour(t, "pod", "10.244.1.1/24", "10.244.1.2/24")}
		sh(t, "sysctl -qw net.ipv4.ip_forward=1")
		s.listen(layout.TunnelPort)
		check(t, peer.in.do(func() error {
			s.listen(layout.TunnelPort)
			return nil
		}))
		must(nft.Want(renderTable(testConfig(), parseNodes(nodeA, nodeMe))).Ensure())
		want := map[string]bool{}
		send := func(from *end, to string, network byte, arrives bool) {
			packet := string([]byte{8, 0, 0, 0, 0, 0, network, 0}) + fmt.Sprint("packet ", len(want))
			want[packet] = arrives
			s.send(from, netip.AddrPortFrom(netip.MustParseAddr(to), layout.TunnelPort), packet, 20000+len(want))
		}
		const own, another = byte(tunnelNetwork), 1
		send(stranger, "192.0.2.1", own, false)
		send(pod, "192.0.2.1", own, false)
		send(pod, "192.0.2.2", own, false)
		send(peer, "192.0.2.1", own, true)
		send(stranger, "192.0.2.1", another, true)
		send(pod, "192.0.2.1", another, true)
		send(pod, "192.0.2.2", another, true)
		eventually(t, "", func() string { return s.differs(want, nil, true) })
		if wrong := s.differs(want, nil, false); wrong != "" {
			t.Errorf("%q", wrong)
		}
	})
}
