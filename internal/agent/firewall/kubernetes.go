package firewall

import (
	"errors"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

const (
	// ProxyTable holds kube-proxy's rules in its nftables mode.
	ProxyTable = "kube-proxy"
	// portmapTable holds those of hostPorts on a host without iptables.
	portmapTable = "cni_hostport"
	// portmapChains begins the names of its chains on any other.
	portmapChains = "CNI-HOSTPORT-"
)

// ProxyRules is what can be seen of kube-proxy's rules.
type ProxyRules struct {
	// Table is the handle of the table that has them, or zero if none has.
	Table uint64
	// MayBeLegacy says that they could be in the kernel's legacy tables, which nft does not flush.
	MayBeLegacy bool
}

// Missing says that the host has none.
func (r ProxyRules) Missing() bool { return r.Table == 0 && !r.MayBeLegacy }

// FindProxyRules looks for a chain that kube-proxy always fills, and keeps short, in each of its modes.
func FindProxyRules(family nft.Family) (found ProxyRules, err error) {
	for _, list := range legacyLists {
		found.MayBeLegacy = found.MayBeLegacy || slices.Contains(listedTables(list.file), "nat")
	}
	for _, chain := range []nft.ChainID{
		{Table: nft.TableID{Family: family, Name: ProxyTable}, Name: "services"},
		{Table: nft.TableID{Family: family, Name: "nat"}, Name: "KUBE-POSTROUTING"},
	} {
		rules, err := chain.Rules()
		if err == nil && len(rules) > 0 {
			found.Table, err = chain.Table.Handle()
		}
		if err != nil || found.Table != 0 {
			return found, err
		}
	}
	return found, nil
}

// RemoveKubernetes deletes what kube-proxy, the kubelet and the plugin for hostPorts have put
// in netfilter, in any mode. Stop them first.
func RemoveKubernetes() error {
	err := nft.Delete(ProxyTable)
	all, listErr := tables()
	for _, t := range all {
		err = errors.Join(err, removeChains(t, "KUBE-"), removePortmap(t))
	}
	return errors.Join(err, listErr)
}

// HasHostPorts says that the plugin has a rule for some hostPort, in any of its back ends.
func HasHostPorts() (bool, error) {
	candidates, err := legacyTables()
	for _, family := range []nft.Family{nft.IPv4, nft.IPv6} {
		for _, name := range []string{"nat", portmapTable} {
			candidates = append(candidates, &modern{id: nft.TableID{Family: family, Name: name}})
		}
	}
	for _, t := range candidates {
		if mapped, err := mapsPorts(t); mapped || err != nil {
			return mapped, err
		}
	}
	return false, err
}

func mapsPorts(t table) (bool, error) {
	chain := portmapChains + "DNAT"
	if t.name() == portmapTable {
		chain = "hostports"
	}
	rules, err := t.rules(chain)
	return len(rules) > 0, err
}

// removePortmap spares the plugin's chains while they still map a port, which another program's container may have.
func removePortmap(t table) error {
	if mapped, err := mapsPorts(t); mapped || err != nil {
		return err
	}
	if own, ok := t.(*modern); ok && t.name() == portmapTable {
		_, err := nft.Want(nft.Table{TableID: own.id}).Ensure()
		return err
	}
	return removeChains(t, portmapChains)
}

// removeChains deletes the chains whose names have a prefix, and the rules that lead to them.
func removeChains(t table, prefix string) error {
	var doomed, others []string
	for _, c := range t.chains() {
		if strings.HasPrefix(c.Name, prefix) {
			doomed = append(doomed, c.Name)
		} else {
			others = append(others, c.Name)
		}
	}
	if doomed == nil {
		return nil
	}
	for _, chain := range others {
		rules, err := t.rules(chain)
		if rules = slices.DeleteFunc(rules, func(r nft.FoundRule) bool { return !strings.HasPrefix(r.Target, prefix) }); len(rules) > 0 {
			err = t.edit(chain, rules, nil)
		}
		if err != nil {
			return err
		}
	}
	return t.deleteChains(doomed)
}
