//go:build bench

package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"

	"github.com/slipway-k8s/slipway/internal/agent/netpolicy"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
)

// witnessPolicy is the one whose chain is read from the kernel. That chain is small, so it can be read often.
const witnessPolicy = "witness"

var policyTable = &nftables.Table{Family: nftables.TableFamilyIPv4, Name: netpolicy.TableName}

// sign says whether one of the expressions in the witness's chain shows a change.
type sign func(*nftables.Conn, expr.Any) (bool, error)

func admitsPort(port uint16) sign {
	return func(_ *nftables.Conn, e expr.Any) (bool, error) {
		comparison, compares := e.(*expr.Cmp)
		return compares && bytes.Equal(comparison.Data, binary.BigEndian.AppendUint16(nil, port)), nil
	}
}

func admitsAddress(address netip.Addr) sign {
	return func(conn *nftables.Conn, e expr.Any) (bool, error) {
		lookup, looksUp := e.(*expr.Lookup)
		if !looksUp {
			return false, nil
		}
		elements, err := conn.GetSetElements(&nftables.Set{Table: policyTable, Name: lookup.SetName})
		return slices.ContainsFunc(elements, func(e nftables.SetElement) bool { return bytes.Equal(e.Key, address.AsSlice()) }), err
	}
}

// witness reads the kernel's table, which shows a reader nothing of a transaction until that is in force.
type witness struct {
	conn  *nftables.Conn
	chain *nftables.Chain
}

// find looks for the chain, whose name does not change with its rules.
func (w *witness) find() error {
	chains, err := w.conn.ListChainsOfTableFamily(policyTable.Family)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(chains, func(c *nftables.Chain) bool { return strings.Contains(c.Name, "/"+witnessPolicy+"-") })
	if i < 0 {
		return fmt.Errorf("the kernel has no chain for the policy %s", witnessPolicy)
	}
	w.chain = chains[i]
	return nil
}

// await returns as soon as the chain has the sign.
func (w *witness) await(ctx context.Context, wanted sign) error {
	return wait.For(ctx, 5*time.Millisecond, time.Minute, func(string) {}, func(context.Context) (string, error) {
		switch shown, err := w.shows(wanted); {
		case err != nil: // a reading can fail while the table is replaced
			return err.Error(), nil
		case !shown:
			return "the kernel's table does not show the change", nil
		}
		return "", nil
	})
}

func (w *witness) shows(wanted sign) (bool, error) {
	if w.chain == nil {
		if err := w.find(); err != nil {
			return false, err
		}
	}
	rules, err := w.conn.GetRules(policyTable, w.chain)
	if err != nil {
		return false, err
	}
	for _, rule := range rules {
		for _, e := range rule.Exprs {
			if shown, err := wanted(w.conn, e); shown || err != nil {
				return shown, err
			}
		}
	}
	return false, nil
}

// checkIsolated wants that many pods isolated in each direction, or else the daemon has had less to do than is claimed.
func (w *witness) checkIsolated(pods int) error {
	for _, name := range []string{"isolated-ingress", "isolated-egress"} {
		isolated, err := w.conn.GetSetElements(&nftables.Set{Table: policyTable, Name: name})
		if err != nil {
			return fmt.Errorf("read the map %s: %w", name, err)
		}
		if len(isolated) != pods {
			return fmt.Errorf("the map %s has %d pods, and not %d", name, len(isolated), pods)
		}
	}
	return nil
}
