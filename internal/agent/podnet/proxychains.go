package podnet

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/firewall"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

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
