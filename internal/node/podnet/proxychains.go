package podnet

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
)

// endpointChain is how kube-proxy names the chain that leads to one endpoint of a Service.
var endpointChain = regexp.MustCompile(`^endpoint-[^/]+/[^/]+/(tcp|udp|sctp)/[^/]*__([\da-f.]+)/(\d+)$`)

var protocols = map[string]byte{"tcp": syscall.IPPROTO_TCP, "udp": syscall.IPPROTO_UDP, "sctp": syscall.IPPROTO_SCTP}

// FillProxyChains works around a fault of kube-proxy 1.33 to 1.35 at least. It empties the chain
// of an endpoint that has gone, and deletes it later. A successor that starts in between takes
// the chain for complete, so if the endpoint is back by then, its traffic is lost for good.
// Rules in a chain that nothing leads to do no harm.
func FillProxyChains() error {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return ignoreAbsent(err)
	}
	defer func() { _ = conn.CloseLasting() }()
	chains, err := conn.ListChains()
	if err != nil {
		return ignoreAbsent(err)
	}
	for _, chain := range chains {
		parts := endpointChain.FindStringSubmatch(chain.Name)
		if parts == nil || chain.Table.Name != kubeProxyTable {
			continue
		}
		if chain.Table.Family == nftables.TableFamilyIPv6 {
			parts[2] = strings.ReplaceAll(parts[2], ".", ":") // a chain's name can have no colon
		}
		endpoint, err := netip.ParseAddrPort(net.JoinHostPort(parts[2], parts[3]))
		if err != nil {
			continue
		}
		if rules, err := conn.GetRules(chain.Table, chain); err != nil || len(rules) > 0 {
			continue
		}
		for _, rule := range endpointRules(protocols[parts[1]], endpoint) {
			conn.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: rule})
		}
		if err := ignoreAbsent(conn.Flush()); err != nil {
			return fmt.Errorf("fill kube-proxy's chain %s: %w", chain.Name, err)
		}
	}
	return nil
}

// endpointRules are, in nft's words:
//
//	ip saddr ADDRESS jump mark-for-masquerade
//	meta l4proto PROTOCOL dnat to ADDRESS:PORT
func endpointRules(protocol byte, to netip.AddrPort) [][]expr.Any {
	f := ipFamilies[familyOf(to.Addr())]
	return [][]expr.Any{
		slices.Concat(matchAddress(f.source, expr.CmpOpEq, netip.PrefixFrom(to.Addr(), to.Addr().BitLen())),
			[]expr.Any{&expr.Verdict{Kind: expr.VerdictJump, Chain: "mark-for-masquerade"}}),
		{
			&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1},
			&expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: []byte{protocol}},
			&expr.Immediate{Register: 1, Data: to.Addr().AsSlice()},
			&expr.Immediate{Register: 2, Data: binaryutil.BigEndian.PutUint16(to.Port())},
			&expr.NAT{Type: expr.NATTypeDestNAT, Family: uint32(f.table), RegAddrMin: 1, RegProtoMin: 2, Specified: true},
		},
	}
}

func ignoreAbsent(err error) error {
	if tableAbsent(err) {
		return nil
	}
	return err
}
