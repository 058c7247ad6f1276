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

// Offsets in the IPv4 header.
const (
	sourceOffset      = 12
	destinationOffset = 16
)

const kubeProxyTable = "kube-proxy"

var (
	multicast = netip.MustParsePrefix("224.0.0.0/4")

	ownTable = &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "slipway"}
	ownChain = &nftables.Chain{
		Table: ownTable, Name: "postrouting", Type: nftables.ChainTypeNAT,
		Hooknum: nftables.ChainHookPostrouting, Priority: nftables.ChainPriorityNATSource,
	}
	kubeProxyTables = []*nftables.Table{
		{Family: nftables.TableFamilyIPv4, Name: kubeProxyTable},
		{Family: nftables.TableFamilyIPv6, Name: kubeProxyTable},
	}
)

// masqueradeRule is, in nft's words:
//
//	ip saddr PODS ip daddr != PODS ip daddr != 224.0.0.0/4 masquerade fully-random
//
// Random ports keep pods that dial at the same instant from racing for one.
func masqueradeRule(pods netip.Prefix) []expr.Any {
	return slices.Concat(
		matchAddress(sourceOffset, expr.CmpOpEq, pods),
		matchAddress(destinationOffset, expr.CmpOpNeq, pods),
		matchAddress(destinationOffset, expr.CmpOpNeq, multicast),
		[]expr.Any{&expr.Masq{FullyRandom: true}},
	)
}

func matchAddress(offset uint32, op expr.CmpOp, p netip.Prefix) []expr.Any {
	n := ipNetOf(p)
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: n.Mask, Xor: make([]byte, 4)},
		&expr.Cmp{Register: 1, Op: op, Data: n.IP},
	}
}

// ensureMasquerade replaces Slipway's table, in one transaction, unless its
// chain holds the wanted rule and no other.
func ensureMasquerade(pods netip.Prefix, log *slog.Logger) error {
	conn := new(nftables.Conn)
	want := masqueradeRule(pods)
	if have, err := conn.GetRules(ownTable, ownChain); err == nil && len(have) == 1 && reflect.DeepEqual(have[0].Exprs, want) {
		return nil
	}
	// Deleting a table that is not there would fail the transaction.
	conn.AddTable(ownTable)
	conn.DelTable(ownTable)
	conn.AddTable(ownTable)
	conn.AddChain(ownChain)
	conn.AddRule(&nftables.Rule{Table: ownTable, Chain: ownChain, Exprs: want})
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("write the nftables table %s: %w", ownTable.Name, err)
	}
	log.Info("masquerading set up", "pods", pods)
	return nil
}

func removeTables() error {
	var errs []error
	for _, table := range append([]*nftables.Table{ownTable}, kubeProxyTables...) {
		conn := new(nftables.Conn)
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
