package firewall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

const (
	// Mark is the bit that the cluster's packets carry between the priorities MarkPriority and
	// UnmarkPriority. kube-proxy has 0x4000 and 0x8000, and portmap 0x2000.
	Mark = 0x1000
	// MarkPriority is after DNAT, and before any usual filter.
	MarkPriority = -90
	// UnmarkPriority is after every filter.
	UnmarkPriority = 1000

	comment = "Slipway: traffic of the Kubernetes cluster"
)

// Hooks are those at which the cluster's packets must be marked.
var Hooks = []nft.Hook{nft.Input, nft.Forward, nft.Output}

// table is one of nftables, or of the kernel's legacy iptables.
type table interface {
	fmt.Stringer
	name() string
	chains() []nft.FoundChain
	rules(chain string) ([]nft.FoundRule, error)
	// edit deletes some of a chain's rules. Unless at is nil, it then adds the opening.
	edit(chain string, remove []nft.FoundRule, at *place) error
	deleteChains(names []string) error
}

// place is before a rule, or with the zero value at a chain's end.
type place struct{ before uint64 }

func tables() ([]table, error) {
	modern, err := modernTables()
	legacy, legacyErr := legacyTables()
	return append(modern, legacy...), errors.Join(err, legacyErr)
}

// eachFilter visits the base chains that see the mark, but for those of the cluster's own tables.
func eachFilter(visit func(t table, c nft.FoundChain, rules []nft.FoundRule) error) error {
	all, err := tables()
	for _, t := range all {
		if t.name() == ProxyTable || strings.HasPrefix(t.name(), "slipway") {
			continue
		}
		for _, c := range t.chains() {
			seesMark := slices.Contains(Hooks, c.Hook) && c.Priority > MarkPriority && c.Priority < UnmarkPriority
			if !seesMark || c.NAT {
				continue
			}
			rules, problem := t.rules(c.Name)
			if problem == nil {
				problem = visit(t, c, rules)
			}
			// A firewall that is being reloaded loses its chains, and is looked at again.
			if nft.IgnoreAbsent(problem) != nil {
				err = errors.Join(err, fmt.Errorf("the chain %s of %s: %w", c.Name, t, problem))
			}
		}
	}
	return err
}

// Open makes the opening in each chain that needs one, and returns those that it changed. It leaves a firewalld that
// owns its table to Zone.
func Open() (changed []string, err error) {
	takesZone, err := firewalldTable.Owned()
	if err != nil {
		return nil, err
	}
	err = eachFilter(func(t table, c nft.FoundChain, rules []nft.FoundRule) error {
		if takesZone && c.Table == firewalldTable {
			return nil
		}
		at, err := defaultDrop(c, rules, t.rules)
		if err != nil || inPlace(rules, at) {
			return err
		}
		if err := t.edit(c.Name, openings(rules), at); err != nil {
			return err
		}
		changed = append(changed, fmt.Sprintf("%s of %s", c.Name, t))
		return nil
	})
	return changed, err
}

// Close takes every opening away.
func Close() error {
	err := eachFilter(func(t table, c nft.FoundChain, rules []nft.FoundRule) error {
		if inPlace(rules, nil) {
			return nil
		}
		return t.edit(c.Name, openings(rules), nil)
	})
	return errors.Join(err, removeZone(context.Background()))
}

// Denying names the chains that have a rule which drops certain packets, as the likely cause of a broken path.
func Denying() []string {
	var names []string
	_ = eachFilter(func(t table, c nft.FoundChain, rules []nft.FoundRule) error { // a guess may be incomplete
		if slices.ContainsFunc(rules, func(r nft.FoundRule) bool { return r.Conditional && r.Verdict == nft.Drops }) {
			names = append(names, fmt.Sprintf("the chain %s of %s", c.Name, t))
		}
		return nil
	})
	return names
}
