package networking

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
)

// The ranges of a file that gives none.
const (
	DefaultPodRange         = "10.244.0.0/16"
	DefaultServiceRange     = "10.96.0.0/12"
	DefaultPodRangeIPv6     = "fd00:10:244::/56"
	DefaultServiceRangeIPv6 = "fd00:10:96::/112"
)

// family is IPv4 or IPv6, with what differs between them.
type family struct {
	name           string
	pods, services netip.Prefix
	// nodeMask is the default length of a node's pod range.
	nodeMask int
	bits     int
}

var (
	ipv4 = family{"IPv4", netip.MustParsePrefix(DefaultPodRange), netip.MustParsePrefix(DefaultServiceRange), 24, 32}
	ipv6 = family{"IPv6", netip.MustParsePrefix(DefaultPodRangeIPv6), netip.MustParsePrefix(DefaultServiceRangeIPv6), 64, 128}
)

func familyOf(addr netip.Addr) family {
	if addr.Is6() {
		return ipv6
	}
	return ipv4
}

func familiesOf(ranges []netip.Prefix) []family {
	return lists.Map(ranges, func(r netip.Prefix) family { return familyOf(r.Addr()) })
}

// nodeFamilies returns the address families that every node has, or IPv4 if they share none.
// A node with a host name has no say, so that DNS cannot change them.
func nodeFamilies(nodes []Addresses) []family {
	nodes = lists.Without(nodes, func(a Addresses) bool { return a == nil })
	families := slices.DeleteFunc([]family{ipv4, ipv6}, func(f family) bool {
		return len(nodes) == 0 || slices.ContainsFunc(nodes, func(a Addresses) bool { return !a.of(f).IsValid() })
	})
	if len(families) == 0 {
		return []family{ipv4}
	}
	return families
}

func (a Addresses) of(f family) netip.Addr {
	return lists.Find(a, func(addr netip.Addr) bool { return addr.BitLen() == f.bits })
}

// Like returns the address that is of the same family as other, or the zero value.
func (a Addresses) Like(other netip.Addr) netip.Addr { return a.of(familyOf(other)) }

// SetDefaults takes the families from a range that is given, or else from the nodes.
func (n *Network) SetDefaults(nodes []Addresses) {
	families := nodeFamilies(nodes)
	for _, ranges := range [][]netip.Prefix{n.PodCIDRs, n.ServiceCIDRs} {
		if onePerFamily(ranges) {
			families = familiesOf(ranges)
		}
	}
	var pods, services []netip.Prefix
	for _, f := range families {
		pods, services = append(pods, f.pods), append(services, f.services)
	}
	if n.PodCIDRs == nil {
		n.PodCIDRs = pods
	}
	if n.ServiceCIDRs == nil {
		n.ServiceCIDRs = services
	}
	n.DNSDomain = cmp.Or(n.DNSDomain, "cluster.local")
	n.CNI = cmp.Or(n.CNI, "builtin")
	n.KubeProxy = cmp.Or(n.KubeProxy, "nftables")
}

// onePerFamily reports whether the ranges are valid, and are either one range or one of each family.
func onePerFamily(ranges []netip.Prefix) bool {
	if slices.Contains(ranges, netip.Prefix{}) {
		return false
	}
	dualStack := len(ranges) == 2 && ranges[0].Addr().Is4() != ranges[1].Addr().Is4()
	return len(ranges) == 1 || dualStack
}

// HasIPv6 says whether the cluster is dual-stack or IPv6-only.
func (n Network) HasIPv6() bool { return slices.Contains(familiesOf(n.ServiceCIDRs), ipv6) }

// Commas joins addresses or ranges as Kubernetes' flags take them.
func Commas[T fmt.Stringer](items []T) string {
	return strings.Join(lists.Map(items, T.String), ",")
}

// NodeMaskFlags are the controller manager's flags for the sizes that are given.
func (n Network) NodeMaskFlags() map[string]string {
	flags := map[string]string{}
	for _, f := range []family{ipv4, ipv6} {
		if size := n.nodeMask(f); size != 0 {
			flags[f.maskFlag()] = strconv.Itoa(size)
		}
	}
	return flags
}

func (n Network) nodeMask(f family) int {
	if f == ipv6 {
		return int(n.NodeCIDRMaskSizeIPv6)
	}
	return int(n.NodeCIDRMaskSizeIPv4)
}

func (f family) maskFlag() string { return "node-cidr-mask-size-" + strings.ToLower(f.name) }

func (f family) maskKey() string { return "nodeCIDRMaskSize" + f.name }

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
