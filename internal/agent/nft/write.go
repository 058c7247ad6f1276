package nft

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"syscall"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"github.com/mdlayher/netlink"
)

const (
	// socketBuffer must hold a whole transaction, and all the answers to it. It is a limit, and takes no memory itself.
	socketBuffer = 256 << 20
	// elementsAtOnce keeps a list of elements within the 64 KiB of a netlink attribute, also with the longest names of chains.
	elementsAtOnce = 200
)

// writing guards a counter that the library shares between its connections.
var writing sync.Mutex

// Transaction is a list of changes, of which the kernel makes all or none.
type Transaction struct {
	conn *nftables.Conn
	err  error
}

// Change commits what fill asks for.
func Change(fill func(*Transaction)) error {
	writing.Lock()
	defer writing.Unlock()
	conn, err := nftables.New(nftables.WithSockOptions(func(c *netlink.Conn) error {
		return errors.Join(c.SetReadBuffer(socketBuffer), c.SetWriteBuffer(socketBuffer))
	}))
	if err != nil {
		return err
	}
	tx := &Transaction{conn: conn}
	if fill(tx); tx.err != nil {
		return tx.err
	}
	return conn.Flush()
}

// AddRule puts a rule before the one with the given handle, or with zero at the chain's end.
func (tx *Transaction) AddRule(chain ChainID, before uint64, r Rule, comment string) {
	rule := &nftables.Rule{Table: chain.Table.kernel(), Chain: chain.kernel(), Exprs: r.code(), Position: before}
	if comment != "" {
		rule.UserData = userdata.AppendString(nil, userdata.TypeComment, comment)
	}
	if before == 0 {
		tx.conn.AddRule(rule)
	} else {
		tx.conn.InsertRule(rule)
	}
}

// DeleteRule deletes the rule with the handle.
func (tx *Transaction) DeleteRule(chain ChainID, handle uint64) {
	tx.err = errors.Join(tx.err, tx.conn.DelRule(&nftables.Rule{Table: chain.Table.kernel(), Chain: chain.kernel(), Handle: handle}))
}

// DeleteChains deletes chains that only each other lead to.
func (tx *Transaction) DeleteChains(chains []ChainID) {
	for _, chain := range chains {
		tx.conn.FlushChain(chain.kernel())
	}
	for _, chain := range chains {
		tx.conn.DelChain(chain.kernel())
	}
}

// deleteTable adds it first, since deleting one that is not there would fail the transaction.
func (tx *Transaction) deleteTable(id TableID) {
	tx.conn.AddTable(id.kernel())
	tx.conn.DelTable(id.kernel())
}

func (tx *Transaction) addTable(t Table, stamp string) {
	table := tx.conn.AddTable(t.kernel())
	for _, c := range t.Chains {
		chain := &nftables.Chain{Table: table, Name: c.Name}
		if c.Hook != "" {
			chain.Type, chain.Priority = c.kind(), new(nftables.ChainPriority(c.Priority))
			chain.Hooknum = new(nftables.ChainHook(slices.Index(hooks, c.Hook)))
		}
		tx.conn.AddChain(chain)
	}
	for _, s := range t.Sets {
		set := &nftables.Set{Name: s.Name, Interval: s.Ranges != nil, HasTimeout: s.Lifetime > 0, Timeout: s.Lifetime}
		tx.addSet(t.TableID, set, s.elements())
	}
	for _, m := range t.Maps {
		tx.addSet(t.TableID, &nftables.Set{Name: m.Name, IsMap: true, DataType: nftables.TypeVerdict}, m.elements())
	}
	for _, c := range t.Chains {
		tx.addRules(t.TableID, c, stamp)
	}
}

func (tx *Transaction) addRules(table TableID, c Chain, stamp string) {
	for i, r := range c.Rules {
		comment := ""
		if c.Hook != "" && i == 0 {
			comment = stamp
		}
		tx.AddRule(ChainID{table, c.Name}, 0, r, comment)
	}
}

func (tx *Transaction) addSet(table TableID, set *nftables.Set, elements []nftables.SetElement) {
	set.Table, set.KeyType, set.KeyByteOrder = table.kernel(), table.Family.keyType(), binaryutil.BigEndian
	if table.Family == Bridge {
		set.KeyByteOrder = binaryutil.NativeEndian // or nft would list the names backwards
	}
	tx.err = errors.Join(tx.err, tx.conn.AddSet(set, nil))
	tx.inParts(tx.conn.SetAddElements, set, elements)
}

func (tx *Transaction) inParts(change func(*nftables.Set, []nftables.SetElement) error, set *nftables.Set, elements []nftables.SetElement) {
	for some := range slices.Chunk(elements, elementsAtOnce) {
		tx.err = errors.Join(tx.err, change(set, some))
	}
}

func (s Set) elements() []nftables.SetElement {
	elements := make([]nftables.SetElement, 0, len(s.Addresses)+2*len(s.Ranges))
	for _, addr := range s.Addresses {
		elements = append(elements, nftables.SetElement{Key: addr.AsSlice()})
	}
	for _, r := range s.Ranges {
		elements = append(elements, nftables.SetElement{Key: r.From().AsSlice()})
		// A range that goes up to the last address has no end.
		if after := r.To().Next(); after.IsValid() {
			elements = append(elements, nftables.SetElement{Key: after.AsSlice(), IntervalEnd: true})
		}
	}
	return elements
}

func (m Map) elements() []nftables.SetElement {
	var elements []nftables.SetElement
	for _, e := range m.Entries {
		jump := &expr.Verdict{Kind: expr.VerdictJump, Chain: e.Chain}
		elements = append(elements, nftables.SetElement{Key: e.key(), VerdictData: jump})
	}
	return elements
}

// Wanted is a table that is ready to be compared with the kernel's, again and again.
type Wanted struct {
	Table
	stamp, shape string
}

// Want prepares a table, which must not be edited afterwards.
func Want(t Table) Wanted { return Wanted{t, t.stamp(), t.shape()} }

// Ensure replaces the kernel's table in one transaction, unless it is the wanted one. It says whether it wrote.
func (w Wanted) Ensure() (written bool, err error) {
	if intact, err := w.intact(); intact || err != nil {
		return false, err
	}
	err = w.replace()
	return err == nil, err
}

// Replace writes a table in one transaction, even if the kernel has it. That renews its sets' elements.
func Replace(t Table) error { return Want(t).replace() }

func (w Wanted) replace() error {
	err := Change(func(tx *Transaction) {
		if tx.deleteTable(w.TableID); len(w.Chains) > 0 {
			tx.addTable(w.Table, w.stamp)
		}
	})
	if err != nil {
		return fmt.Errorf("write the nftables table %s: %w", w.TableID, err)
	}
	return nil
}

// intact goes by the base chains, which any flush empties and whose first rules carry the stamp.
func (w Wanted) intact() (bool, error) {
	if len(w.Chains) == 0 {
		handle, err := w.Handle()
		return handle == 0, err
	}
	for _, c := range w.Chains {
		if c.Hook == "" {
			continue
		}
		rules, err := ChainID{w.TableID, c.Name}.Rules()
		if err != nil || len(rules) != len(c.Rules) || rules[0].Comment != w.stamp {
			return false, err
		}
	}
	return true, nil
}

// Delete removes the tables of that name, in each family that Slipway writes. What is already gone is no error.
func Delete(name string) (err error) {
	for _, family := range []Family{IPv4, IPv6, Bridge} {
		_, failure := Want(Table{TableID: TableID{family, name}}).Ensure()
		err = errors.Join(err, failure)
	}
	return err
}

// IgnoreAbsent drops the error for something that is not there. That covers a kernel without netfilter.
func IgnoreAbsent(err error) error {
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.EPROTONOSUPPORT) {
		return nil
	}
	return err
}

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
