package podnet

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/firewall"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
)

// Proxy is the node's kube-proxy.
type Proxy interface {
	// Running returns its container and since when that runs, or "" if none does.
	Running(context.Context) (id string, age time.Duration, err error)
	// Replace has the kubelet start another at once.
	Replace(ctx context.Context, id string) error
}

// A kube-proxy that has made no rules gets firstPatience, and twice as long each time
// that a restart has not helped. That time passes more slowly on a starved host.
const (
	firstPatience = time.Minute
	mostDoublings = 6
)

// proxyKeeper restarts a kube-proxy whose rules have been flushed. In its nftables mode it would
// notice only at its next full sync, which is hourly (FullSyncPeriod in pkg/proxy/util of Kubernetes).
type proxyKeeper struct {
	proxy  Proxy
	family nft.Family
	log    *slog.Logger
	memory proxyMemory
	age    idleAge
	// filled is the last container of kube-proxy whose predecessor's empty chains have been filled.
	filled string
}

// proxyMemory is what earlier passes have seen.
type proxyMemory struct {
	// table is the handle of the one that last had the rules, or zero.
	table uint64
	// fruitless counts the restarts since then.
	fruitless int
}

// idleAge is the age of a container, less the time that it has lost to a starved host. kube-proxy requests no CPU,
// and so is the last to get any: there it takes minutes to start, and a restart would only make it begin again.
type idleAge struct {
	id string
	// last is its real age at the last reading.
	last, idle time.Duration
}

func (a *idleAge) update(id string, age time.Duration, slowdown float64) time.Duration {
	if id != a.id {
		*a = idleAge{id: id}
	}
	a.idle += time.Duration(float64(age-a.last) / slowdown)
	a.last = age
	return a.idle
}

// fine says that the rules are there, in the table that they were in. One that was loaded from a saved ruleset is out of date.
func (m proxyMemory) fine(found firewall.ProxyRules) bool {
	return found.Table != 0 && (m.table == 0 || m.table == found.Table)
}

// due says whether to restart a kube-proxy of that age, whose rules are not fine.
func (m proxyMemory) due(found firewall.ProxyRules, age time.Duration) bool {
	lost := m.table != 0
	return lost || found.Missing() && age > firstPatience<<min(m.fruitless, mostDoublings)
}

func (k *proxyKeeper) pass(ctx context.Context) bool {
	found, err := firewall.FindProxyRules(k.family)
	if err != nil {
		return false
	}
	id, age, err := k.proxy.Running(ctx)
	switch {
	case k.memory.fine(found):
		k.memory = proxyMemory{table: found.Table}
		return err == nil && k.fillChainsFor(id)
	case err != nil:
		return false
	case id == "":
		k.memory.table = 0 // the next one makes its rules anew in any case
		return true
	case !k.memory.due(found, k.age.update(id, age, wait.Slowdown(wait.OnThisHost).Now(ctx))):
		return true
	}
	if err := k.proxy.Replace(ctx, id); err != nil {
		k.log.Warn("cannot restart kube-proxy, whose rules are gone", "error", err)
		return false
	}
	k.log.Info("kube-proxy restarted, since its rules were gone")
	k.memory = proxyMemory{fruitless: k.memory.fruitless + 1}
	return true
}

// fillChainsFor does that once for each start of kube-proxy, whoever caused it.
func (k *proxyKeeper) fillChainsFor(container string) bool {
	if container == k.filled {
		return true
	}
	if err := FillProxyChains(); err != nil {
		k.log.Warn("cannot fill the empty chains of kube-proxy", "error", err)
		return false
	}
	k.filled = container
	return true
}

// endpointChain is how kube-proxy names the chain that leads to one endpoint of a Service.
var endpointChain = regexp.MustCompile(`^endpoint-[^/]+/[^/]+/(tcp|udp|sctp)/[^/]*__([\da-f.]+)/(\d+)$`)

// FillProxyChains works around a fault of kube-proxy 1.33 to 1.35 at least. It empties the chain
// of an endpoint that has gone, and deletes it later. A successor that starts in between takes
// the chain for complete, so if the endpoint is back by then, its traffic is lost for good.
// Rules in a chain that nothing leads to do no harm.
func FillProxyChains() error {
	chains, err := nft.Chains()
	if err != nil {
		return err
	}
	for _, chain := range chains {
		parts := endpointChain.FindStringSubmatch(chain.Name)
		if parts == nil || chain.Table.Name != firewall.ProxyTable {
			continue
		}
		family := chain.Table.Family
		if family == nft.IPv6 {
			parts[2] = strings.ReplaceAll(parts[2], ".", ":") // a chain's name can have no colon
		}
		endpoint, err := netip.ParseAddrPort(net.JoinHostPort(parts[2], parts[3]))
		if err != nil {
			continue
		}
		if rules, err := chain.Rules(); err != nil || len(rules) > 0 {
			continue
		}
		err = nft.Change(func(tx *nft.Transaction) {
			tx.AddRule(chain.ChainID, 0, nft.Rule{family.Source().Is(endpoint.Addr()), nft.Jump("mark-for-masquerade")}, "")
			tx.AddRule(chain.ChainID, 0, nft.Rule{nft.Protocol(parts[1]).Any(), nft.DNAT(endpoint)}, "")
		})
		if nft.IgnoreAbsent(err) != nil {
			return fmt.Errorf("fill kube-proxy's chain %s: %w", chain.Name, err)
		}
	}
	return nil
}
