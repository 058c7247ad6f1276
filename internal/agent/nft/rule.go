package nft

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/nftables/expr"
	"github.com/google/nftables/xt"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// Rule is some matches, and then what is done with a packet that passes them all.
type Rule []Term

// Term is one match or statement, in nft's words and in the kernel's.
type Term struct {
	text string
	code []expr.Any
}

func (r Rule) String() string {
	return strings.Join(lists.Map(r, func(t Term) string { return t.text }), " ")
}

func (r Rule) code() []expr.Any {
	var code []expr.Any
	for _, term := range r {
		code = append(code, term.code...)
	}
	return code
}

// register is the only one that any term needs.
const register = 1

func term(text string, code ...expr.Any) Term { return Term{text, code} }

func equals(data ...byte) expr.Any {
	return &expr.Cmp{Register: register, Op: expr.CmpOpEq, Data: data}
}

func differs(data ...byte) expr.Any {
	return &expr.Cmp{Register: register, Op: expr.CmpOpNeq, Data: data}
}

func meta(key expr.MetaKey) expr.Any { return &expr.Meta{Key: key, Register: register} }

func payload(base expr.PayloadBase, offset, length uint32) expr.Any {
	return &expr.Payload{DestRegister: register, Base: base, Offset: offset, Len: length}
}

func bitwise(mask, xor []byte) expr.Any {
	return &expr.Bitwise{SourceRegister: register, DestRegister: register, Len: uint32(len(mask)), Mask: mask, Xor: xor}
}

func masked(mask []byte) expr.Any { return bitwise(mask, make([]byte, len(mask))) }

func native(n uint32) []byte { return binary.NativeEndian.AppendUint32(nil, n) }

// Address is one of the two addresses of a packet.
type Address struct {
	name string
	load expr.Any
}

// Source is the address that a packet of the family comes from.
func (f Family) Source() Address { return f.address("saddr", 0) }

// Destination is the address that it goes to.
func (f Family) Destination() Address { return f.address("daddr", 1) }

func (f Family) address(name string, index uint32) Address {
	first, size := uint32(12), f.keyType().Bytes
	if f == IPv6 {
		first = 8
	}
	return Address{f.String() + " " + name, payload(expr.PayloadBaseNetworkHeader, first+index*size, size)}
}

// Is matches one address.
func (a Address) Is(addr netip.Addr) Term {
	return term(a.name+" "+addr.String(), a.load, equals(addr.AsSlice()...))
}

// Within matches the addresses of a range.
func (a Address) Within(p netip.Prefix) Term {
	return term(a.name+" "+p.String(), a.load, masked(netipx.PrefixIPNet(p).Mask), equals(p.Addr().AsSlice()...))
}

// Outside matches all others.
func (a Address) Outside(p netip.Prefix) Term {
	return term(a.name+" != "+p.String(), a.load, masked(netipx.PrefixIPNet(p).Mask), differs(p.Addr().AsSlice()...))
}

// In matches the addresses of the named Set.
func (a Address) In(set string) Term {
	return term(a.name+" @"+set, a.load, &expr.Lookup{SourceRegister: register, SetName: set})
}

// NotIn matches all others.
func (a Address) NotIn(set string) Term {
	return term(a.name+" != @"+set, a.load, &expr.Lookup{SourceRegister: register, SetName: set, Invert: true})
}

// Dispatch jumps to the chain that the named Map has for the address, if it has one.
func (a Address) Dispatch(name string) Term {
	return term(a.name+" vmap @"+name, a.load, &expr.Lookup{SourceRegister: register, SetName: name, IsDestRegSet: true})
}

// From matches packets that came in through the named interface.
func From(link string) Term { return linkTerm("iifname", expr.MetaKeyIIFNAME, link) }

// To matches packets that are to leave through it.
func To(link string) Term { return linkTerm("oifname", expr.MetaKeyOIFNAME, link) }

func linkTerm(word string, key expr.MetaKey, link string) Term {
	return term(fmt.Sprintf("%s %q", word, link), meta(key), equals(linkName(link)...))
}

func linkName(link string) []byte {
	name := make([]byte, unix.IFNAMSIZ)
	copy(name, link)
	return name
}

// Protocol is one that has ports.
type Protocol string

// The protocols.
const (
	TCP  Protocol = "tcp"
	UDP  Protocol = "udp"
	SCTP Protocol = "sctp"
)

var protocolNumbers = map[Protocol]byte{TCP: unix.IPPROTO_TCP, UDP: unix.IPPROTO_UDP, SCTP: unix.IPPROTO_SCTP}

// Number is the protocol's in an IP header.
func (p Protocol) Number() byte { return protocolNumbers[p] }

// Any matches every packet of the protocol.
func (p Protocol) Any() Term {
	return term("meta l4proto "+string(p), meta(expr.MetaKeyL4PROTO), equals(p.Number()))
}

// Port matches packets to one port.
func (p Protocol) Port(port uint16) Term { return p.Ports(port, port) }

// Ports matches packets to the ports from first to last.
func (p Protocol) Ports(first, last uint16) Term {
	from, to := binary.BigEndian.AppendUint16(nil, first), binary.BigEndian.AppendUint16(nil, last)
	text, match := fmt.Sprintf("%s dport %d", p, first), equals(from...)
	if last != first {
		text, match = fmt.Sprintf("%s-%d", text, last), &expr.Range{Register: register, Op: expr.CmpOpEq, FromData: from, ToData: to}
	}
	return Term{text, append(p.Any().code, payload(expr.PayloadBaseTransportHeader, 2, 2), match)}
}

// VXLAN matches the packets of one VXLAN network, whose number follows UDP's header and four bytes of flags.
func VXLAN(port uint16, network uint32) Term {
	udp, number := UDP.Port(port), binary.BigEndian.AppendUint32(nil, network)[1:]
	return Term{
		fmt.Sprintf("%s @th,96,24 %d", udp.text, network),
		slices.Concat(udp.code, []expr.Any{payload(expr.PayloadBaseTransportHeader, 12, 3), equals(number...)}),
	}
}

// Marked matches packets whose mark has the bit.
func Marked(bit uint32) Term {
	return term(fmt.Sprintf("meta mark & %#x == %#[1]x", bit), meta(expr.MetaKeyMARK), masked(native(bit)), equals(native(bit)...))
}

// Mark sets a bit of the packet's mark.
func Mark(bit uint32) Term { return remark(fmt.Sprintf("| %#x", bit), ^bit, bit) }

// Unmark clears it.
func Unmark(bit uint32) Term { return remark(fmt.Sprintf("& %#x", ^bit), ^bit, 0) }

func remark(operation string, keep, set uint32) Term {
	store := &expr.Meta{Key: expr.MetaKeyMARK, SourceRegister: true, Register: register}
	return term("meta mark set meta mark "+operation, meta(expr.MetaKeyMARK), bitwise(native(keep), native(set)), store)
}

func tracked(text string, key expr.CtKey, bits uint32) Term {
	return term(text, &expr.Ct{Key: key, Register: register}, masked(native(bits)), differs(native(0)...))
}

// destinationNAT is the kernel's IPS_DST_NAT.
const destinationNAT = 1 << 5

// These terms take no argument.
var (
	// Established matches all but the packets that begin a connection.
	Established = tracked("ct state established,related", expr.CtKeySTATE, expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED)
	// Translated matches both directions of a connection whose destination was rewritten, as one to a Service is.
	Translated = tracked("ct status dnat", expr.CtKeySTATUS, destinationNAT)
	// NeighbourDiscovery matches what IPv6 has in place of ARP.
	NeighbourDiscovery = term("icmpv6 type 135-136", meta(expr.MetaKeyL4PROTO), equals(unix.IPPROTO_ICMPV6),
		payload(expr.PayloadBaseTransportHeader, 0, 1),
		&expr.Range{Register: register, Op: expr.CmpOpEq, FromData: []byte{135}, ToData: []byte{136}})
	// Masquerade takes random ports, which keeps pods that dial at the same instant from racing for one.
	Masquerade = term("masquerade fully-random", &expr.Masq{FullyRandom: true})
	// Accept ends only this base chain's say: any other may still drop the packet.
	Accept = term("accept", &expr.Verdict{Kind: expr.VerdictAccept})
	// Drop is final.
	Drop = term("drop", &expr.Verdict{Kind: expr.VerdictDrop})
)

// Jump runs another chain, and goes on here if that decides nothing.
func Jump(chain string) Term {
	return term("jump "+chain, &expr.Verdict{Kind: expr.VerdictJump, Chain: chain})
}

// DNAT rewrites the destination of a connection.
func DNAT(to netip.AddrPort) Term {
	const portRegister = register + 1
	return term("dnat to "+to.String(),
		&expr.Immediate{Register: register, Data: to.Addr().AsSlice()},
		&expr.Immediate{Register: portRegister, Data: binary.BigEndian.AppendUint16(nil, to.Port())},
		&expr.NAT{
			Type: expr.NATTypeDestNAT, Family: uint32(FamilyOf(to.Addr())),
			RegAddrMin: register, RegProtoMin: portRegister, Specified: true,
		})
}

// MarkedForIptables is Marked as iptables writes it. Before 1.8.9 iptables does not understand the
// other form, and iptables-save would turn a rule that has it into one that matches every packet.
func MarkedForIptables(bit uint32) Term {
	const notInverted = 0
	info := xt.Unknown(slices.Concat(native(bit), native(bit), native(notInverted), make([]byte, 4)))
	return term(fmt.Sprintf("-m mark --mark %#x/%#[1]x", bit), &expr.Match{Name: "mark", Rev: 1, Info: &info})
}

// The terms below are for a table of the family Bridge, which sees frames of any protocol.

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
