// Package nft describes nftables tables as values, and reads and writes them over
// netlink, since a host need not have the nft program.
package nft

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/google/nftables"
	"go4.org/netipx"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// Family is that of a table.
type Family nftables.TableFamily

// The families. Both sees the packets of IPv4 and IPv6, and Bridge the frames on a bridge.
const (
	IPv4   = Family(nftables.TableFamilyIPv4)
	IPv6   = Family(nftables.TableFamilyIPv6)
	Both   = Family(nftables.TableFamilyINet)
	Bridge = Family(nftables.TableFamilyBridge)
)

// FamilyOf returns the family of an address.
func FamilyOf(addr netip.Addr) Family {
	if addr.Is4() {
		return IPv4
	}
	return IPv6
}

var familyNames = map[Family]string{IPv4: "ip", IPv6: "ip6", Both: "inet", Bridge: "bridge"}

func (f Family) String() string { return familyNames[f] }

// keyType is what the sets and maps of a table hold.
func (f Family) keyType() nftables.SetDatatype {
	switch f {
	case IPv4:
		return nftables.TypeIPAddr
	case Bridge:
		return nftables.TypeIFName
	default:
		return nftables.TypeIP6Addr
	}
}

// TableID names a table.
type TableID struct {
	Family Family
	Name   string
}

func (id TableID) String() string { return id.Family.String() + " " + id.Name }

func (id TableID) kernel() *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamily(id.Family), Name: id.Name}
}

// Table is all that a table should hold. One without chains should not exist.
type Table struct {
	TableID
	Sets   []Set
	Maps   []Map
	Chains []Chain
}

// Set holds single addresses or else ranges, in order. The kernel hashes the former.
type Set struct {
	Name      string
	Addresses []netip.Addr
	Ranges    []netipx.IPRange
	// Lifetime, unless zero, is how long the kernel keeps each element.
	Lifetime time.Duration
}

// Map leads to chains from addresses or, in the family Bridge, from ports.
type Map struct {
	Name    string
	Entries []MapEntry
}

// MapEntry has an Address or a Port.
type MapEntry struct {
	Address netip.Addr
	Port    string
	Chain   string
}

// Hook is where in the kernel a base chain sees packets.
type Hook string

// The hooks of IP.
const (
	Prerouting  Hook = "prerouting"
	Input       Hook = "input"
	Forward     Hook = "forward"
	Output      Hook = "output"
	Postrouting Hook = "postrouting"
)

// hooks is in the order of the kernel's numbers.
var hooks = []Hook{Prerouting, Input, Forward, Output, Postrouting}

// Chain is a list of rules. With a Hook it is a base chain, which accepts what no rule decides on.
type Chain struct {
	Name     string
	Hook     Hook
	Priority int32
	NAT      bool
	Rules    []Rule
}

func (c Chain) kind() nftables.ChainType {
	if c.NAT {
		return nftables.ChainTypeNAT
	}
	return nftables.ChainTypeFilter
}

// String gives the table in nft's syntax.
func (t Table) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "table %s {\n", t.TableID)
	key := t.Family.keyType().Name
	for _, s := range t.Sets {
		fmt.Fprintf(&text, "\tset %s {\n\t\ttype %s\n", s.Name, key)
		if s.Ranges != nil {
			text.WriteString("\t\tflags interval\n")
		}
		if s.Lifetime > 0 {
			fmt.Fprintf(&text, "\t\ttimeout %dms\n", s.Lifetime.Milliseconds())
		}
		writeElements(&text, s.Addresses)
		writeElements(&text, s.Ranges)
		text.WriteString("\t}\n")
	}
	for _, m := range t.Maps {
		fmt.Fprintf(&text, "\tmap %s {\n\t\ttype %s : verdict\n", m.Name, key)
		writeElements(&text, m.Entries)
		text.WriteString("\t}\n")
	}
	for _, c := range t.Chains {
		fmt.Fprintf(&text, "\tchain %s {\n", c.Name)
		if c.Hook != "" {
			fmt.Fprintf(&text, "\t\ttype %s hook %s priority %d\n", c.kind(), c.Hook, c.Priority)
		}
		for _, r := range c.Rules {
			fmt.Fprintf(&text, "\t\t%s\n", r)
		}
		text.WriteString("\t}\n")
	}
	return text.String() + "}\n"
}

func (e MapEntry) String() string {
	if e.Address.IsValid() {
		return e.Address.String() + " : jump " + e.Chain
	}
	return fmt.Sprintf("%q : jump %s", e.Port, e.Chain)
}

func (e MapEntry) key() []byte {
	if e.Address.IsValid() {
		return e.Address.AsSlice()
	}
	return linkName(e.Port)
}

func writeElements[T fmt.Stringer](text *strings.Builder, elements []T) {
	if len(elements) > 0 {
		fmt.Fprintf(text, "\t\telements = { %s }\n", strings.Join(lists.Map(elements, T.String), ", "))
	}
}

// stamp is the comment by which a table in the kernel is known to be this one.
func (t Table) stamp() string {
	return fmt.Sprintf("slipway %.8x", sha256.Sum256([]byte(t.String())))
}
