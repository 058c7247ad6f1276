package podnet

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"reflect"
	"slices"
	"syscall"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
)

const (
	ownTable       = "slipway"
	kubeProxyTable = "kube-proxy"
)

// ipFamily is what rules need to know of IPv4 or IPv6.
type ipFamily struct {
	table nftables.TableFamily
	// source and destination are offsets in the header.
	source, destination uint32
	multicast           netip.Prefix
}

var ipFamilies = map[int]ipFamily{
	syscall.AF_INET:  {nftables.TableFamilyIPv4, 12, 16, netip.MustParsePrefix("224.0.0.0/4")},
	syscall.AF_INET6: {nftables.TableFamilyIPv6, 8, 24, netip.MustParsePrefix("ff00::/8")},
}

// masqueradeRule is, in nft's words:
//
//	ip saddr PODS ip daddr != PODS ip daddr != 224.0.0.0/4 masquerade fully-random
//
// Random ports keep pods that dial at the same instant from racing for one.
func masqueradeRule(pods netip.Prefix) []expr.Any {
	f := ipFamilies[familyOf(pods.Addr())]
	return slices.Concat(
		matchAddress(f.source, expr.CmpOpEq, pods),
		matchAddress(f.destination, expr.CmpOpNeq, pods),
		matchAddress(f.destination, expr.CmpOpNeq, f.multicast),
		[]expr.Any{&expr.Masq{FullyRandom: true}},
	)
}

func matchAddress(offset uint32, op expr.CmpOp, p netip.Prefix) []expr.Any {
	n := ipNetOf(p)
	size := uint32(len(n.IP)) //nolint:gosec // it is 4 or 16
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: size},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: size, Mask: n.Mask, Xor: make([]byte, size)},
		&expr.Cmp{Register: 1, Op: op, Data: n.IP},
	}
}

// ensureMasquerade replaces Slipway's table, in one transaction, unless its
// chain holds the wanted rule and no other.
func ensureMasquerade(pods netip.Prefix, log *slog.Logger) error {
	conn := new(nftables.Conn)
	table := &nftables.Table{Family: ipFamilies[familyOf(pods.Addr())].table, Name: ownTable}
	chain := &nftables.Chain{
		Table: table, Name: "postrouting", Type: nftables.ChainTypeNAT,
		Hooknum: nftables.ChainHookPostrouting, Priority: nftables.ChainPriorityNATSource,
	}
	want := masqueradeRule(pods)
	if have, err := conn.GetRules(table, chain); err == nil && len(have) == 1 && reflect.DeepEqual(have[0].Exprs, want) {
		return nil
	}
	// Deleting a table that is not there would fail the transaction.
	conn.AddTable(table)
	conn.DelTable(table)
	conn.AddTable(table)
	conn.AddChain(chain)
	conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: want})
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("write the nftables table %s: %w", ownTable, err)
	}
	log.Info("masquerading set up", "pods", pods)
	return nil
}

func removeTables(name string) error {
	var errs []error
	for _, f := range ipFamilies {
		conn, table := new(nftables.Conn), &nftables.Table{Family: f.table, Name: name}
		conn.DelTable(table)
		if err := conn.Flush(); err != nil && !tableAbsent(err) {
			errs = append(errs, fmt.Errorf("delete the nftables table %s: %w", table.Name, err))
		}
	}
	return errors.Join(errs...)
}

// tableAbsent also covers a kernel without netfilter, which can have no table.
func tableAbsent(err error) bool {
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.EPROTONOSUPPORT)
}
