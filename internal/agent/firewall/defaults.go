package firewall

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

// rulesOf reads another chain of the same table.
type rulesOf func(chain string) ([]nft.FoundRule, error)

// defaultDrop finds where a base chain drops a packet that no condition matches. It returns nil if it does not.
func defaultDrop(c nft.FoundChain, rules []nft.FoundRule, read rulesOf) (*place, error) {
	verdict, by, err := follow(rules, read)
	switch {
	case verdict == nft.Drops, verdict == nft.Returns && c.PolicyDrops:
		return &place{before: by}, err
	default:
		return nil, err
	}
}

// follow takes such a packet through a chain. It ends accepted, dropped or returned, by the
// rule with the handle given back, or with zero at the chain's end. The kernel allows no loops.
func follow(rules []nft.FoundRule, read rulesOf) (nft.Verdict, uint64, error) {
	for _, r := range rules {
		if r.Conditional || r.Verdict == nft.Continues {
			continue
		}
		if r.Verdict != nft.Jumps && r.Verdict != nft.GoesTo {
			return r.Verdict, r.Handle, nil
		}
		inner, err := read(r.Target)
		if err != nil {
			return nft.Continues, 0, err
		}
		verdict, _, err := follow(inner, read)
		if comesBack := r.Verdict == nft.Jumps && verdict == nft.Returns; !comesBack {
			return verdict, r.Handle, err
		}
	}
	return nft.Returns, 0, nil
}

func openings(rules []nft.FoundRule) []nft.FoundRule {
	return slices.DeleteFunc(slices.Clone(rules), func(r nft.FoundRule) bool { return r.Comment != comment })
}

// inPlace says that a chain has one opening at the place, or with nil none at all.
func inPlace(rules []nft.FoundRule, at *place) bool {
	count := len(openings(rules))
	if at == nil || count != 1 {
		return at == nil && count == 0
	}
	next := len(rules)
	if at.before != 0 {
		next = slices.IndexFunc(rules, func(r nft.FoundRule) bool { return r.Handle == at.before })
	}
	return next > 0 && rules[next-1].Comment == comment
}
