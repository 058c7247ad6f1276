package nft

import (
	"encoding/binary"
	"net/netip"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// These terms are for a table of the family Bridge, which sees frames of any protocol.

func carries(protocol uint16, t Term) Term {
	t.code = append([]expr.Any{meta(expr.MetaKeyPROTOCOL), equals(binary.BigEndian.AppendUint16(nil, protocol)...)}, t.code...)
	return t
}

// SentFrom matches the IP packets whose source is in a range.
func SentFrom(p netip.Prefix) Term {
	source, protocol := FamilyOf(p.Addr()).Source(), uint16(unix.ETH_P_IPV6)
	if p.Addr().Is4() {
		protocol = unix.ETH_P_IP
	}
	if p.IsSingleIP() {
		return carries(protocol, source.Is(p.Addr()))
	}
	return carries(protocol, source.Within(p))
}

// ARPFrom matches ARP that speaks for an address.
func ARPFrom(addr netip.Addr) Term {
	const senderAddress = 14
	sender := term("arp saddr ip "+addr.String(), payload(expr.PayloadBaseNetworkHeader, senderAddress, 4), equals(addr.AsSlice()...))
	return carries(unix.ETH_P_ARP, sender)
}

// Tagged match the frames of either kind of VLAN.
var Tagged = []Term{etherType("8021q", unix.ETH_P_8021Q), etherType("8021ad", unix.ETH_P_8021AD)}

func etherType(name string, number uint16) Term {
	const offset = 12
	return term("ether type "+name, payload(expr.PayloadBaseLLHeader, offset, 2), equals(binary.BigEndian.AppendUint16(nil, number)...))
}

// DispatchPort jumps to the chain that the named Map has for the port that a frame came in through, if it has one.
func DispatchPort(name string) Term {
	return term("iifname vmap @"+name, meta(expr.MetaKeyIIFNAME), &expr.Lookup{SourceRegister: register, SetName: name, IsDestRegSet: true})
}
