//go:build e2e

package podnet

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	networking "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/agent/kubeapi"
	"github.com/slipway-k8s/slipway/internal/agent/netpolicy"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

// site is a node with three pods on its bridge, beside another with three more and a host outside the cluster.
type site struct {
	t       *testing.T
	cluster cluster
	ends    []*end
	// attached has the local pods.
	attached []attachment

	mu      sync.Mutex
	arrived map[string]bool
}

// end is a pod, or without a namespace the host outside.
type end struct {
	netpolicy.Pod
	local bool
	in    neighbour
}

var sitePorts = []uint16{80, 81, 90}

func newSite(t *testing.T) *site {
	s := &site{t: t, arrived: map[string]bool{}}
	own := node{Name: "me", PodCIDR: netip.MustParsePrefix("10.244.1.0/24"), PodCIDR6: netip.MustParsePrefix("fd00:1::/64")}
	s.cluster.nodes.replace([]node{own}, heard)
	sh(t, "sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv6.conf.default.accept_dad=0 "+
		"net.bridge.bridge-nf-call-iptables=0 net.bridge.bridge-nf-call-ip6tables=0")
	check(t, new(bridge).ensure([]netip.Prefix{own.PodCIDR, own.PodCIDR6}, 1450, quiet))
	for i := range 7 {
		e, subnet := &end{local: i < 3}, 1
		if !e.local {
			subnet = i
		}
		e.Addresses = []netip.Addr{netip.MustParseAddr(fmt.Sprintf("10.244.%d.%d", subnet, i+2)), netip.MustParseAddr(fmt.Sprintf("fd00:%d::%d", subnet, i+2))}
		cable, gateway6 := fmt.Sprint("cable", i), fmt.Sprintf("fd00:%d::1", subnet)
		e.in = newNeighbour(t, cable, fmt.Sprintf("10.244.%d.1/24", subnet), e.Addresses[0].String()+"/24")
		if e.local {
			sh(t, fmt.Sprintf("ip -4 address flush dev %s; ip link set %[1]s master %s", cable, bridgeName))
		} else {
			check(t, bringUp(cable, gateway6+"/64"))
		}
		check(t, e.in.do(func() error {
			check(t, bringUp("far", e.Addresses[1].String()+"/64"))
			s.listen(sitePorts...)
			return netlink.RouteAdd(&netlink.Route{Gw: net.ParseIP(gateway6)})
		}))
		if i < 6 {
			e.Namespace, e.Name = []string{"red", "blue"}[i%2], fmt.Sprint("pod", i)
			e.Labels = []map[string]string{{"app": "a"}, {"app": "b"}, nil}[i%3]
			e.Ports = []netpolicy.NamedPort{{Name: "named", Protocol: []string{"UDP", "UDP", "TCP"}[i%3], Number: sitePorts[i/2]}}
		}
		s.ends = append(s.ends, e)
		for _, addr := range e.Addresses {
			if e.local {
				s.attached = append(s.attached, attachment{Attachment: netpolicy.Attachment{Address: addr, Port: cable, Namespace: e.Namespace, Name: e.Name}})
			}
		}
	}
	var pods []netpolicy.Pod
	for _, e := range s.ends[:6] {
		pods = append(pods, e.Pod)
	}
	s.cluster.pods.replace(pods, heard)
	s.cluster.namespaces.replace([]netpolicy.Namespace{{Name: "red", Labels: namespaceLabels("red")}, {Name: "blue", Labels: namespaceLabels("blue")}}, heard)
	return s
}

func (s *site) listen(ports ...uint16) {
	for _, port := range ports {
		for _, network := range []string{"udp4", "udp6"} {
			conn := must(net.ListenUDP(network, &net.UDPAddr{Port: int(port)}))
			s.t.Cleanup(func() { _ = conn.Close() })
			go s.record(conn)
		}
	}
}

func (s *site) record(conn *net.UDPConn) {
	for packet := make([]byte, 200); ; {
		n, err := conn.Read(packet)
		if err != nil {
			return
		}
		s.mu.Lock()
		s.arrived[string(packet[:n])] = true
		s.mu.Unlock()
	}
}

// enforce reads the policies as the daemon does, and puts them in force.
func (s *site) enforce(policies []networking.NetworkPolicy) []nft.Wanted {
	list := networking.NetworkPolicyList{Items: policies}
	list.ResourceVersion = "1"
	items, _, err := kubeapi.DecodeList(strings.NewReader(string(must(json.Marshal(list)))), policyKind.decode)
	check(s.t, err)
	s.cluster.policies.replace(items, heard)
	tables := compileTables(testConfig(), &s.cluster, s.attached)
	for _, table := range tables {
		must(table.Ensure())
	}
	return tables
}

// send has a datagram begin a new connection. Each has a source port of its own, so none follows an earlier one through.
func (s *site) send(from *end, to netip.AddrPort, text string, source int) {
	check(s.t, from.in.do(func() error {
		conn := must(net.DialUDP("udp", &net.UDPAddr{Port: source}, net.UDPAddrFromAddrPort(to)))
		must(conn.Write([]byte(text)))
		return conn.Close()
	}))
}

// TestRandomPoliciesPassWhatTheirDefinitionSays holds the kernel, with real packets, against a plain reading of the API's words.
func TestRandomPoliciesPassWhatTheirDefinitionSays(t *testing.T) {
	isolated(t, func() {
		s := newSite(t)
		want, rounds := map[string]bool{}, map[string]string{}
		// The first and the last round have no policy. Whatever got through before the last has arrived once that has.
		const last = 60
		for seed := range last + 1 {
			var policies []networking.NetworkPolicy
			if seed%last != 0 {
				policies = randomPolicies(rand.New(rand.NewPCG(uint64(seed), 0)))
			}
			s.enforce(policies)
			for _, from := range s.ends {
				for _, to := range s.ends {
					for family := 0; family < 2 && from != to && (from.local || to.local); family++ {
						for _, port := range sitePorts {
							target := netip.AddrPortFrom(to.Addresses[family], port)
							text := fmt.Sprintf("seed %d: %s to %s", seed, from.Addresses[family], target)
							want[text], rounds[text] = allowed(policies, from, to, family, port), string(must(json.Marshal(policies)))
							s.send(from, target, text, 20000+seed)
						}
					}
				}
			}
			eventually(t, "", func() string { return s.differs(want, rounds, true) })
		}
		if wrong := s.differs(want, rounds, false); wrong != "" {
			t.Error(wrong)
		}
		if passed := len(s.arrived); passed < len(want)/3 || passed > len(want)*9/10 {
			t.Errorf("%d of %d passed, so the policies show little", passed, len(want))
		}
	})
}

// differs names a datagram that should have arrived and has not, or else the opposite.
func (s *site) differs(want map[string]bool, policies map[string]string, should bool) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range slices.Sorted(maps.Keys(want)) {
		if want[text] == should && s.arrived[text] != should {
			return fmt.Sprintf("%s: arrived is %v under %s", text, !should, policies[text])
		}
	}
	return ""
}

func TestAnIsolatedPodCannotBeReachedByOtherAddresses(t *testing.T) {
	isolated(t, func() {
		s := newSite(t)
		from, to := s.ends[1], s.ends[0]
		check(t, to.in.do(func() error { return bringUp("far", "fe80::2/64") }))
		check(t, from.in.do(func() error { return bringUp("far", "fe80::3/64") }))
		// Only the target listens on this port, since a sender hears its own broadcasts.
		check(t, to.in.do(func() error {
			s.listen(99)
			return nil
		}))
		ways := []string{"10.244.1.255:99", "255.255.255.255:99", "[fe80::2%far]:99", "[ff02::1%far]:99"}
		want := map[string]bool{}
		for round, policies := range [][]networking.NetworkPolicy{nil, {denyAll(to.Namespace)}, nil} {
			s.enforce(policies)
			for _, way := range ways {
				text := fmt.Sprint("round ", round, " to ", way)
				want[text] = policies == nil
				s.send(from, netip.MustParseAddrPort(way), text, 20000+round)
			}
			eventually(t, "", func() string { return s.differs(want, nil, true) })
		}
		if wrong := s.differs(want, nil, false); wrong != "" {
			t.Error(wrong)
		}
	})
}

// forge has a pod write a frame to a neighbour's port 99, with any source and with or without a VLAN tag.
func (s *site) forge(from, to *end, source netip.Addr, tagged bool, text string) {
	var frame []byte
	for _, e := range []*end{to, from} {
		check(s.t, e.in.do(func() error {
			frame = append(frame, must(netlink.LinkByName("far")).Attrs().HardwareAddr...)
			return nil
		}))
	}
	if tagged {
		frame = append(frame, 0x81, 0, 0, 0) // a receiver takes VLAN 0 for none
	}
	size := byte(8 + len(text))
	header := slices.Concat([]byte{0x45, 0, 0, 20 + size, 0, 0, 0, 0, 64, unix.IPPROTO_UDP, 0, 0}, source.AsSlice(), to.Addresses[0].AsSlice())
	sum := 0
	for word := range slices.Chunk(header, 2) {
		sum += int(binary.BigEndian.Uint16(word))
	}
	binary.BigEndian.PutUint16(header[10:], ^uint16(sum+sum>>16))
	// The text's first letter makes each source port another.
	frame = slices.Concat(frame, []byte{8, 0}, header, []byte{100, text[0], 0, 99, 0, size, 0, 0}, []byte(text))
	check(s.t, from.in.do(func() error {
		raw := must(unix.Socket(unix.AF_PACKET, unix.SOCK_RAW, 0))
		defer unix.Close(raw)
		return unix.Sendto(raw, frame, 0, &unix.SockaddrLinklayer{Ifindex: must(netlink.LinkByName("far")).Attrs().Index})
	}))
}

func TestAPodCannotPassAPolicyWithRawFrames(t *testing.T) {
	isolated(t, func() {
		s := newSite(t)
		target, stranger, friend := s.ends[0], s.ends[1], s.ends[2]
		check(t, target.in.do(func() error {
			s.listen(99)
			return nil
		}))
		friends := denyAll(target.Namespace)
		friends.Spec.PolicyTypes = friends.Spec.PolicyTypes[:1]
		friends.Spec.Ingress = []networking.NetworkPolicyIngressRule{{From: []networking.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{}}}}}
		want := map[string]bool{}
		for round, policies := range [][]networking.NetworkPolicy{nil, {friends}, nil} {
			s.enforce(policies)
			say := func(what string, arrives bool) string {
				text := fmt.Sprintf("%c: %s in round %d", 'a'+len(want), what, round)
				want[text] = arrives
				return text
			}
			s.forge(stranger, target, friend.Addresses[0], false, say("a stranger under a friend's address", policies == nil))
			s.forge(stranger, target, stranger.Addresses[0], true, say("a stranger with a tag", policies == nil))
			s.forge(friend, target, friend.Addresses[0], false, say("a friend", true))
			eventually(t, "", func() string { return s.differs(want, nil, true) })
		}
		if wrong := s.differs(want, nil, false); wrong != "" {
			t.Error(wrong)
		}
	})
}

// TestNftReadsTheTables shows that the golden files say what the kernel is given, and that an
// administrator who saves the ruleset can load it again.
func TestNftReadsTheTables(t *testing.T) {
	isolated(t, func() {
		s := newSite(t)
		var policies []networking.NetworkPolicy
		for seed := range 20 {
			for _, p := range randomPolicies(rand.New(rand.NewPCG(uint64(seed), 0))) {
				p.Name = fmt.Sprint("1.", seed, "-", p.Name)
				policies = append(policies, p)
			}
		}
		own := nft.Want(renderTable(testConfig(), parseNodes(nodeA, nodeMe)))
		must(own.Ensure())
		text := own.String()
		for _, table := range s.enforce(policies) {
			text += table.String()
		}
		const list = `nft list ruleset | sed 's/ comment "slipway .*//'`
		written := sh(t, list)
		sh(t, "nft list ruleset >/run/saved; nft flush ruleset; nft -f /run/saved")
		if loaded := sh(t, list); loaded != written || must(own.Ensure()) {
			t.Errorf("saved and loaded, the rules are\n%s\nin place of\n%s", loaded, written)
		}
		check(t, os.WriteFile("/run/text", []byte(text), 0o600))
		if loaded := sh(t, "nft flush ruleset; nft -f /run/text; "+list); loaded != written {
			t.Errorf("from their text, the rules are\n%s\nin place of\n%s", loaded, written)
		}
	})
}

func TestAnUpdateOfAddressesGivesTheSameTableAsAWholeOne(t *testing.T) {
	isolated(t, func() {
		s := newSite(t)
		everyone := denyAll("red")
		everyone.Spec.Ingress = []networking.NetworkPolicyIngressRule{{From: []networking.NetworkPolicyPeer{{NamespaceSelector: &metav1.LabelSelector{}}}}}
		last, random := s.enforce([]networking.NetworkPolicy{everyone})[0], rand.New(rand.NewPCG(1, 0))
		for range 5 {
			for i := range 1000 {
				addr := netip.AddrFrom4([4]byte{10, 244, byte(10 + random.IntN(9)), byte(random.IntN(256))})
				s.cluster.pods.put(netpolicy.Pod{Namespace: "blue", Name: fmt.Sprint("far", i), Addresses: []netip.Addr{addr}})
			}
			next, handle := compileTables(testConfig(), &s.cluster, s.attached)[0], must(last.Handle())
			if !must(next.EnsureAfter(last)) || must(next.Handle()) != handle || must(next.Ensure()) {
				t.Fatal("the table was not updated in place")
			}
			const list = "nft list table ip " + netpolicy.TableName
			updated := sh(t, list)
			sh(t, "nft flush ruleset")
			if must(next.EnsureAfter(last)); sh(t, list) != updated {
				t.Fatalf("the update left\n%s", updated)
			}
			last = next
		}
	})
}

func TestPoliciesOutlastTheDaemonAndTheAPI(t *testing.T) {
	isolated(t, func() {
		newNeighbour(t, "uplink", "192.0.2.1/24", "192.0.2.2/24")
		f := newFakeAPI(t)
		f.lists.Store(policyKind.plural, string(must(json.Marshal(denyAll("red")))))
		f.lists.Store(podKind.plural, `{"metadata": {"namespace": "red", "name": "web", "uid": "u"}}`)
		isolates := func(address string) func() string {
			return func() string {
				return fmt.Sprint(strings.Contains(sh(t, "nft list ruleset"), address+" : jump pod-ingress/red/"))
			}
		}
		admit := func(address string) error {
			pod := netpolicy.Attachment{Address: netip.MustParseAddr(address), Port: "veth", Namespace: "red", Name: "web", UID: "u"}
			check(t, attachment{pod, "sandbox"}.save())
			return askDaemon(t.Context(), admitCall, pod, new(struct{}))
		}
		stop := start(t, f.config)
		f.expect("list", 200).finish(listJSON("1", nodeMe))
		if err := admit("10.244.1.2"); err != nil || isolates("10.244.1.2")() != "true" {
			t.Fatalf("a pod was admitted before it was isolated: %v", err)
		}
		sh(t, "nft flush ruleset")
		eventually(t, "true", isolates("10.244.1.2"))

		stop()
		f.Close()
		if isolates("10.244.1.2")() != "true" || admit("10.244.1.3") == nil {
			t.Error("without the daemon, the rules go or a pod is admitted")
		}
		stop = start(t, f.config)
		eventually(t, "200 me\n", healthz)
		if err := admit("10.244.1.3"); err != nil || isolates("10.244.1.3")() != "true" {
			t.Errorf("the pod that waited for the daemon is not isolated: %v", err)
		}
		stop()

		// A reboot, with the API still down.
		check(t, Remove())
		start(t, f.config)
		eventually(t, "200 me\n", healthz)
		if err := admit("10.244.1.9"); err != nil || isolates("10.244.1.9")() != "true" {
			t.Errorf("after a reboot, the pod is not isolated at its new address: %v", err)
		}
	})
}
