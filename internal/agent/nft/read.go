package nft

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"syscall"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// ChainID names a chain.
type ChainID struct {
	Table TableID
	Name  string
}

func (id ChainID) kernel() *nftables.Chain {
	return &nftables.Chain{Table: id.Table.kernel(), Name: id.Name}
}

// FoundChain is a chain in the kernel, whoever made it.
type FoundChain struct {
	ChainID
	// Hook is empty except in a base chain, as are the other fields.
	Hook     Hook
	Priority int32
	NAT      bool
	// PolicyDrops says that it drops what no rule decides on.
	PolicyDrops bool
}

// Chains lists those of every table that sees IP packets.
func Chains() ([]FoundChain, error) {
	all, err := new(nftables.Conn).ListChains()
	var found []FoundChain
	for _, c := range all {
		family := Family(c.Table.Family)
		if family != IPv4 && family != IPv6 && family != Both {
			continue
		}
		chain := FoundChain{ChainID: ChainID{TableID{family, c.Table.Name}, c.Name}}
		if c.Hooknum != nil && int(*c.Hooknum) < len(hooks) {
			chain.Hook, chain.Priority, chain.NAT = hooks[*c.Hooknum], int32(*c.Priority), c.Type == nftables.ChainTypeNAT
			chain.PolicyDrops = c.Policy != nil && *c.Policy == nftables.ChainPolicyDrop
		}
		found = append(found, chain)
	}
	return found, IgnoreAbsent(err)
}

// Verdict is what a rule does with a packet that it matches.
type Verdict int

// The verdicts. A rejection counts as a drop.
const (
	Continues Verdict = iota
	Accepts
	Drops
	Returns
	Jumps
	GoesTo
)

// FoundRule is as much of anybody's rule as says where a packet goes by default.
type FoundRule struct {
	Handle  uint64
	Comment string
	// Conditional says that it matches only some packets.
	Conditional bool
	Verdict     Verdict
	// Target is the chain that it jumps or goes to.
	Target string
}

const (
	// tableHandle is the kernel's NFTA_TABLE_HANDLE.
	tableHandle = 4
	// tableOwner is the flag of a table that only the process which made it may change.
	tableOwner = 0x2
)

// Handle tells the table from any earlier one of its name. It is zero if there is none.
func (id TableID) Handle() (uint64, error) { return id.attribute(tableHandle) }

// Owned says that the table exists, and that the kernel lets only another process change it.
func (id TableID) Owned() (bool, error) {
	flags, err := id.attribute(unix.NFTA_TABLE_FLAGS)
	return flags&tableOwner != 0, err
}

// attribute returns zero for a table that does not exist.
func (id TableID) attribute(kind uint16) (uint64, error) {
	answers, err := ask(unix.NFT_MSG_GETTABLE, 0, id.Family, name(unix.NFTA_TABLE_NAME, id.Name))
	if len(answers) == 0 {
		return 0, err
	}
	return number(answers[0].get(kind)), nil
}

// Rules returns none for a chain that does not exist. The library's own reader will not do:
// it leaves out the expressions that it does not know, so a condition could be missed.
func (id ChainID) Rules() ([]FoundRule, error) {
	answers, err := ask(unix.NFT_MSG_GETRULE, netlink.Dump, id.Table.Family,
		name(unix.NFTA_RULE_TABLE, id.Table.Name), name(unix.NFTA_RULE_CHAIN, id.Name))
	rules := make([]FoundRule, len(answers))
	for i, rule := range answers {
		rules[i].Handle = number(rule.get(unix.NFTA_RULE_HANDLE))
		rules[i].Comment, _ = userdata.GetString(rule.get(unix.NFTA_RULE_USERDATA), userdata.TypeComment)
		for _, element := range rule.nested(unix.NFTA_RULE_EXPRESSIONS) {
			expression := parse(element.Data)
			rules[i].absorb(text(expression.get(unix.NFTA_EXPR_NAME)), expression.nested(unix.NFTA_EXPR_DATA))
		}
	}
	return rules, err
}

var verdicts = map[expr.VerdictKind]Verdict{
	expr.VerdictAccept: Accepts, expr.VerdictDrop: Drops, expr.VerdictReturn: Returns, expr.VerdictJump: Jumps, expr.VerdictGoto: GoesTo,
}

// absorb takes in one expression. Matches and targets are iptables' extensions.
func (r *FoundRule) absorb(kind string, data attributes) {
	switch {
	case kind == "immediate":
		if verdict := data.nested(unix.NFTA_IMMEDIATE_DATA).nested(unix.NFTA_DATA_VERDICT); verdict != nil {
			r.Verdict = verdicts[expr.VerdictKind(int32(number(verdict.get(unix.NFTA_VERDICT_CODE))))]
			r.Target = text(verdict.get(unix.NFTA_VERDICT_CHAIN))
		}
	case kind == "reject", kind == "target" && text(data.get(unix.NFTA_TARGET_NAME)) == "REJECT":
		r.Verdict = Drops
	case kind == "match" && text(data.get(unix.NFTA_MATCH_NAME)) == "comment":
		r.Comment = text(data.get(unix.NFTA_MATCH_INFO))
	case kind != "counter" && kind != "log" && kind != "target":
		r.Conditional = true
	}
}

// headerSize is that of the family and version that come before a message's attributes.
const headerSize = 4

func ask(request int, flags netlink.HeaderFlags, family Family, about ...netlink.Attribute) ([]attributes, error) {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return nil, IgnoreAbsent(err)
	}
	defer conn.Close()
	body, err := netlink.MarshalAttributes(about)
	if err != nil {
		return nil, err
	}
	messages, err := conn.Execute(netlink.Message{
		Header: netlink.Header{Type: netlink.HeaderType(unix.NFNL_SUBSYS_NFTABLES<<8 | request), Flags: netlink.Request | flags},
		Data:   append([]byte{byte(family), unix.NFNETLINK_V0, 0, 0}, body...),
	})
	if IgnoreAbsent(err) != nil {
		return nil, fmt.Errorf("read nftables: %w", err)
	}
	return lists.Map(messages, func(m netlink.Message) attributes { return parse(m.Data[headerSize:]) }), nil
}

type attributes []netlink.Attribute

func parse(data []byte) attributes {
	list, _ := netlink.UnmarshalAttributes(data) // the kernel's are well-formed
	return list
}

func (list attributes) get(kind uint16) []byte {
	for _, a := range list {
		if a.Type&^netlink.Nested == kind {
			return a.Data
		}
	}
	return nil
}

func (list attributes) nested(kind uint16) attributes { return parse(list.get(kind)) }

func name(kind uint16, value string) netlink.Attribute {
	return netlink.Attribute{Type: kind, Data: append([]byte(value), 0)}
}

func text(data []byte) string {
	value, _, _ := bytes.Cut(data, []byte{0})
	return string(value)
}

func number(data []byte) uint64 {
	return binary.BigEndian.Uint64(append(make([]byte, 8-len(data)), data...))
}

// Monitor calls changed after anybody's changes to nftables, until ctx ends.
func Monitor(ctx context.Context, changed func()) error {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, &netlink.Config{Groups: 1 << (unix.NFNLGRP_NFTABLES - 1)})
	if err != nil {
		return fmt.Errorf("monitor nftables: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for {
		switch _, err := conn.Receive(); {
		case ctx.Err() != nil:
			return nil
		case err != nil && !errors.Is(err, syscall.ENOBUFS): // reports were lost, which is a report too
			return fmt.Errorf("monitor nftables: %w", err)
		}
		changed()
	}
}
