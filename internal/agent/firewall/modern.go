package firewall

import (
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// modern is a table of nftables. It may be one that iptables keeps there.
type modern struct {
	id    nft.TableID
	found []nft.FoundChain
}

func modernTables() ([]table, error) {
	chains, err := nft.Chains()
	var all []table
	byID := map[nft.TableID]*modern{}
	for _, c := range chains {
		if byID[c.Table] == nil {
			byID[c.Table] = &modern{id: c.Table}
			all = append(all, byID[c.Table])
		}
		byID[c.Table].found = append(byID[c.Table].found, c)
	}
	return all, err
}

func (t *modern) String() string { return "the table " + t.id.String() }

func (t *modern) name() string { return t.id.Name }

func (t *modern) chains() []nft.FoundChain { return t.found }

func (t *modern) chain(name string) nft.ChainID { return nft.ChainID{Table: t.id, Name: name} }

func (t *modern) rules(chain string) ([]nft.FoundRule, error) { return t.chain(chain).Rules() }

func (t *modern) edit(chain string, remove []nft.FoundRule, at *place) error {
	marked := nft.Marked(Mark)
	if ofIptables := t.id.Family != nft.Both && chain == strings.ToUpper(chain); ofIptables {
		marked = nft.MarkedForIptables(Mark)
	}
	return nft.Change(func(tx *nft.Transaction) {
		for _, r := range remove {
			tx.DeleteRule(t.chain(chain), r.Handle)
		}
		if at != nil {
			tx.AddRule(t.chain(chain), at.before, nft.Rule{marked, nft.Accept}, comment)
		}
	})
}

func (t *modern) deleteChains(names []string) error {
	return nft.Change(func(tx *nft.Transaction) { tx.DeleteChains(lists.Map(names, t.chain)) })
}
