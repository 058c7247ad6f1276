package networking

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
)

// Pick takes a node's addresses from those that its host name resolves to: one of each of the cluster's families, the primary first.
func (n Network) Pick(name string, found []netip.Addr) (Addresses, error) {
	var picked Addresses
	for _, f := range familiesOf(n.ServiceCIDRs) {
		var fit []netip.Addr
		for _, addr := range found {
			if addr = addr.Unmap(); familyOf(addr) == f && validate.IsNodeAddress(addr) {
				fit = lists.AppendNew(fit, addr)
			}
		}
		switch {
		case len(fit) == 0:
			return nil, fmt.Errorf("%s resolves to %s, and the cluster needs an %s address that other nodes can reach; "+
				"give the address itself, or ranges of another family under network", name, Commas(found), f.name)
		case len(fit) > 1:
			slices.SortFunc(fit, netip.Addr.Compare)
			return nil, fmt.Errorf("%s resolves to several addresses (%s); give the one that the node is to have", name, Commas(fit))
		}
		picked = append(picked, fit[0])
	}
	for _, r := range slices.Concat(n.PodCIDRs, n.ServiceCIDRs) {
		if addr := picked.Like(r.Addr()); r.Contains(addr) {
			return nil, fmt.Errorf("%s resolves to %s, which is inside the cluster's range %s; "+
				"under network, give a range that no host uses", name, addr, r)
		}
	}
	return picked, nil
}
