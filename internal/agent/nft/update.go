package nft

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
)

// shape sums up all of a table but the single addresses in its sets.
func (t Table) shape() string {
	t.Sets = slices.Clone(t.Sets)
	for i := range t.Sets {
		t.Sets[i].Addresses = nil
	}
	return t.stamp()
}

// EnsureAfter is Ensure for a table that follows another. Mostly pods have only come and gone
// elsewhere, and sending just their addresses costs far less than the whole table.
func (w Wanted) EnsureAfter(last Wanted) (written bool, err error) {
	if w.shape != last.shape || w.stamp == last.stamp {
		return w.Ensure()
	}
	if intact, err := last.intact(); !intact || err != nil {
		return w.Ensure()
	}
	err = Change(func(tx *Transaction) {
		for i, s := range w.Sets {
			set := &nftables.Set{Table: w.kernel(), Name: s.Name}
			gone, added := difference(last.Sets[i].Addresses, s.Addresses)
			tx.inParts(tx.conn.SetDeleteElements, set, Set{Addresses: gone}.elements())
			tx.inParts(tx.conn.SetAddElements, set, Set{Addresses: added}.elements())
		}
		for _, c := range w.Chains {
			if c.Hook != "" {
				tx.conn.FlushChain(ChainID{w.TableID, c.Name}.kernel())
				tx.addRules(w.TableID, c, w.stamp)
			}
		}
	})
	if err != nil {
		// The next call replaces it whole, since the kernel does not have this one either.
		return false, fmt.Errorf("update the nftables table %s: %w", w.TableID, err)
	}
	return true, nil
}

// difference compares two lists that are in order.
func difference(before, after []netip.Addr) (gone, added []netip.Addr) {
	for len(before) > 0 && len(after) > 0 {
		switch before[0].Compare(after[0]) {
		case -1:
			gone, before = append(gone, before[0]), before[1:]
		case 1:
			added, after = append(added, after[0]), after[1:]
		default:
			before, after = before[1:], after[1:]
		}
	}
	return append(gone, before...), append(added, after...)
}
