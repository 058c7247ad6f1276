package clusterfile

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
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
	var families []family
	for _, r := range ranges {
		families = append(families, familyOf(r.Addr()))
	}
	return families
}

// nodeFamilies returns the address families that every node has, or IPv4 if they share none.
func nodeFamilies(nodes []Node) []family {
	families := slices.DeleteFunc([]family{ipv4, ipv6}, func(f family) bool {
		return len(nodes) == 0 || slices.ContainsFunc(nodes, func(n Node) bool { return !n.Address.of(f).IsValid() })
	})
	if len(families) == 0 {
		return []family{ipv4}
	}
	return families
}

func (a Addresses) of(f family) netip.Addr {
	if i := slices.IndexFunc(a, func(addr netip.Addr) bool { return addr.BitLen() == f.bits }); i >= 0 {
		return a[i]
	}
	return netip.Addr{}
}

// Like returns the address that is of the same family as other, or the zero value.
func (a Addresses) Like(other netip.Addr) netip.Addr { return a.of(familyOf(other)) }

// setDefaults takes the families from a range that is given, or else from the nodes.
func (n *Network) setDefaults(nodes []Node) {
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
	n.PodCIDRs, n.ServiceCIDRs = replaceList(pods, n.PodCIDRs), replaceList(services, n.ServiceCIDRs)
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
func Commas[T netip.Addr | netip.Prefix](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = any(item).(interface{ String() string }).String()
	}
	return strings.Join(texts, ",")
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

// checkNetwork checks the ranges against each other and against the nodes' addresses. It also puts each
// node's primary address first.
func (c *Cluster) checkNetwork(root *yamltree.Element) {
	network := root.Get("network")
	podsAt, servicesAt := network.Get("podCIDRs"), network.Get("serviceCIDRs")
	var pods []netip.Prefix
	if len(c.Network.PodCIDRs) > 0 || c.Network.CNI != None {
		pods = validRanges(podsAt, c.Network.PodCIDRs)
	}
	if proxy := root.Get("components", keyKubeProxy); c.Network.KubeProxy == None && proxy.Given() {
		proxy.FailKey("has no effect with network.kubeProxy: none, so remove it")
	}
	if c.Network.Tunnel == Always && c.Network.CNI == None {
		network.Get("tunnel").FailKey("has no effect with network.cni: none, so remove it")
	}
	services := validRanges(servicesAt, c.Network.ServiceCIDRs)
	given := servicesAt
	if !given.Given() {
		given = podsAt
	}
	if pods != nil && services != nil && !slices.Equal(familiesOf(pods), familiesOf(services)) {
		given.Fail("the pod ranges and the service ranges must be of the same families, in the same order")
	}
	for _, r := range services {
		if smallest := r.Addr().BitLen() - 4; r.Bits() > smallest {
			servicesAt.Fail("the service range %s is too small; give a /%d or a wider one", r, smallest)
		} else if r.Addr().Is6() && r.Bits() < 108 {
			servicesAt.Fail("the service range %s is too large; give a /108 or a narrower one", r)
		}
		if i := slices.IndexFunc(pods, r.Overlaps); i >= 0 {
			given.Fail("the pod range %s overlaps the service range %s", pods[i], r)
		}
	}
	for i, node := range root.Get("nodes").Items() {
		if !podsAt.Failed && !servicesAt.Failed {
			c.Nodes[i].Address.checkAndOrder(node.Get("address"), familiesOf(services))
		}
		for _, addr := range c.Nodes[i].Address {
			checkOutside(node.Get("address"), addr, pods, services)
		}
	}
	for _, f := range []family{ipv4, ipv6} {
		if mask := network.Get(f.maskKey()); mask.Given() && !podsAt.Failed && !slices.Contains(familiesOf(pods), f) {
			mask.FailKey("has no effect without an %s pod range, so remove it", f.name)
		}
	}
	c.checkVirtualIP(root.Get("api", "virtualIP"), pods, services)
	if len(validation.IsDNS1123Subdomain(c.Network.DNSDomain)) > 0 {
		network.Get("dnsDomain").Fail("%s is not a domain in lower case, such as cluster.local", yamltree.Quote(c.Network.DNSDomain))
	}
}

// validRanges returns the ranges, or nil if a problem with them has been reported.
func validRanges(e *yamltree.Element, ranges []netip.Prefix) []netip.Prefix {
	if slices.Contains(ranges, netip.Prefix{}) {
		e.Failed = true // the item has been reported
	} else if !onePerFamily(ranges) {
		e.Fail("give one range, or one IPv4 and one IPv6 range")
	}
	if e.Failed {
		return nil
	}
	return ranges
}

// checkAndOrder checks that a node has addresses of exactly the cluster's families, and puts the
// primary one first.
func (a Addresses) checkAndOrder(e *yamltree.Element, families []family) {
	if len(a) == 0 || slices.Contains(a, netip.Addr{}) {
		return
	}
	for _, f := range []family{ipv4, ipv6} {
		switch has, needs := a.of(f).IsValid(), slices.Contains(families, f); {
		case needs && !has:
			e.Fail("the cluster has %[1]s ranges, so the node needs an %[1]s address; the families are those of network.serviceCIDRs, or those that all nodes have", f.name)
		case has && !needs:
			e.Fail("the cluster has no %[1]s ranges; give every node an %[1]s address and the network a range of each family, or leave this one out", f.name)
		}
	}
	if familyOf(a[0]) != families[0] {
		slices.Reverse(a)
	}
}

func checkOutside(e *yamltree.Element, addr netip.Addr, pods, services []netip.Prefix) {
	for _, r := range slices.Concat(pods, services) {
		if kind := "service"; r.Contains(addr) {
			if slices.Contains(pods, r) {
				kind = "pod"
			}
			e.Fail("%s is inside the %s range %s; set network.%[2]sCIDRs to a range that no host uses", addr, kind, r)
		}
	}
}

// Virtual is VirtualIP as an address, or the zero value.
func (a API) Virtual() netip.Addr {
	if a.VirtualIP == "" {
		return netip.Addr{}
	}
	addr, _ := netip.ParseAddr(a.VirtualIP) // Parse has checked it
	return addr
}

func (c *Cluster) checkVirtualIP(e *yamltree.Element, pods, services []netip.Prefix) {
	if c.API.VirtualIP == "" {
		return
	}
	addr := validate.ReadAddress(e)
	checkOutside(e, addr, pods, services)
	if slices.ContainsFunc(c.Nodes, func(n Node) bool { return slices.Contains(n.Address, addr) }) {
		e.Fail("%s is a node's own address; give a spare one on the same subnet", addr)
	}
	if f := familyOf(addr); services != nil && !slices.Contains(familiesOf(services), f) {
		e.Fail("the cluster has no %s ranges, so its nodes have no subnet for %s", f.name, addr)
	}
}

// checkPodCapacity makes sure that every node can get a part of each pod range.
func (c *Cluster) checkPodCapacity(root *yamltree.Element, sources []yamltree.Layers) {
	for i, n := range c.Nodes {
		for _, pods := range c.Network.PodCIDRs {
			if n.Role == ControlPlane && onePerFamily(c.Network.PodCIDRs) && !c.hasRoom(pods, root.Get("network"), n, sources[i]) {
				return
			}
		}
	}
}

// hasRoom reports whether the controller manager of n can give every node a part of a pod range. If it
// cannot, hasRoom also reports why.
func (c *Cluster) hasRoom(pods netip.Prefix, network *yamltree.Element, n Node, sources yamltree.Layers) bool {
	f := familyOf(pods.Addr())
	mask, at := cmp.Or(c.Network.nodeMask(f), f.nodeMask), network.Get("podCIDRs")
	field := network.Get(f.maskKey())
	if field.Given() {
		at = field
	}
	for _, flag := range []string{"node-cidr-mask-size", f.maskFlag()} {
		values := n.Components.ControllerManager.Args[flag]
		if len(values) == 0 {
			continue
		}
		given := sources.Last("components", keyControllerManager, "args", flag)
		var err error
		if mask, err = strconv.Atoi(values[len(values)-1]); err != nil || mask < 1 || mask > f.bits-2 {
			given.Fail("must be a prefix length from 1 to %d", f.bits-2)
		} else if field.Given() || flag != f.maskFlag() && len(c.Network.PodCIDRs) > 1 {
			given.FailKey("set only network.%s instead", f.maskKey())
		}
		if given.Failed {
			return false
		}
		if !at.Given() {
			at = given
		}
	}
	// The controller manager keeps a bit for each range, and so has a limit for IPv6.
	const mostBits = 16
	room := 0
	if spare := mask - pods.Bits(); spare >= 0 {
		room = 1 << min(spare, mostBits)
	}
	switch {
	case mask > f.bits-2:
		at.Fail("must be a prefix length from 1 to %d", f.bits-2)
	case mask == f.bits-2 && c.Network.CNI != None:
		at.Fail("a /%d leaves no address for a pod, since the built-in network takes two of each node's range", mask)
	case f == ipv6 && mask-pods.Bits() > mostBits:
		at.Fail("Kubernetes cannot split the pod range %s into /%d ranges; the lengths may differ by %d at most", pods, mask, mostBits)
	case room < len(c.Nodes):
		at.Fail("the pod range %s has room for %d of the %d nodes at /%d each; widen network.podCIDRs, or raise network.%s", pods, room, len(c.Nodes), mask, f.maskKey())
	}
	return !at.Failed
}
