package networking

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Check checks the ranges against each other, the nodes' addresses and api.virtualIP. It is given the
// file's root, and the nodes in the file's order. It also puts each node's primary address first.
func (n Network) Check(root *yamltree.Element, nodes []Addresses, virtualIP string) {
	network := root.Get("network")
	podsAt, servicesAt := network.Get("podCIDRs"), network.Get("serviceCIDRs")
	var pods []netip.Prefix
	if len(n.PodCIDRs) > 0 || n.CNI != None {
		pods = validRanges(podsAt, n.PodCIDRs)
	}
	if proxy := root.Get("components", "kubeProxy"); n.KubeProxy == None && proxy.Given() {
		proxy.FailKey("has no effect with network.kubeProxy: none, so remove it")
	}
	if n.Tunnel == Always && n.CNI == None {
		network.Get("tunnel").FailKey("has no effect with network.cni: none, so remove it")
	}
	services := validRanges(servicesAt, n.ServiceCIDRs)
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
			nodes[i].checkAndOrder(node.Get("address"), familiesOf(services))
		}
		for _, addr := range nodes[i] {
			checkOutside(node.Get("address"), addr, pods, services)
		}
	}
	for _, f := range []family{ipv4, ipv6} {
		if mask := network.Get(f.maskKey()); mask.Given() && !podsAt.Failed && !slices.Contains(familiesOf(pods), f) {
			mask.FailKey("has no effect without an %s pod range, so remove it", f.name)
		}
	}
	if virtualIP != "" {
		checkVirtualIP(root.Get("api", "virtualIP"), nodes, pods, services)
	}
	if len(validation.IsDNS1123Subdomain(n.DNSDomain)) > 0 {
		network.Get("dnsDomain").Fail("%s is not a domain in lower case, such as cluster.local", yamltree.Quote(n.DNSDomain))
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
			e.Fail("the cluster has %[1]s ranges, so the node needs an %[1]s address; "+
				"the families are those of network.serviceCIDRs, or those that all nodes have", f.name)
		case has && !needs:
			e.Fail("the cluster has no %[1]s ranges; "+
				"give every node an %[1]s address and the network a range of each family, or leave this one out", f.name)
		}
	}
	if familyOf(a[0]) != families[0] {
		slices.Reverse(a)
	}
}

func checkOutside(e *yamltree.Element, addr netip.Addr, pods, services []netip.Prefix) {
	for _, r := range slices.Concat(pods, services) {
		if r.Contains(addr) {
			kind := "service"
			if slices.Contains(pods, r) {
				kind = "pod"
			}
			e.Fail("%s is inside the %s range %s; set network.%[2]sCIDRs to a range that no host uses", addr, kind, r)
		}
	}
}

func checkVirtualIP(e *yamltree.Element, nodes []Addresses, pods, services []netip.Prefix) {
	addr := validate.ReadAddress(e)
	checkOutside(e, addr, pods, services)
	if slices.ContainsFunc(nodes, func(own Addresses) bool { return slices.Contains(own, addr) }) {
		e.Fail("%s is a node's own address; give a spare one on the same subnet", addr)
	}
	if f := familyOf(addr); services != nil && !slices.Contains(familiesOf(services), f) {
		e.Fail("the cluster has no %s ranges, so its nodes have no subnet for %s", f.name, addr)
	}
}

// CheckRoom reports whether a controller manager can give each of that many nodes a part of every pod
// range. If it cannot, CheckRoom also reports why. args are its flags, and sources the layers that gave them.
func (n Network) CheckRoom(network *yamltree.Element, nodes int, args map[string][]string, sources yamltree.Layers) bool {
	if !onePerFamily(n.PodCIDRs) {
		return true // There are none, or Check has reported them.
	}
	return lists.All(n.PodCIDRs, func(pods netip.Prefix) bool { return n.hasRoom(pods, network, nodes, args, sources) })
}

// hasRoom is CheckRoom for one pod range.
func (n Network) hasRoom(pods netip.Prefix, network *yamltree.Element, nodes int, args map[string][]string, sources yamltree.Layers) bool {
	f := familyOf(pods.Addr())
	mask, at := cmp.Or(n.nodeMask(f), f.nodeMask), network.Get("podCIDRs")
	field := network.Get(f.maskKey())
	if field.Given() {
		at = field
	}
	for _, flag := range []string{"node-cidr-mask-size", f.maskFlag()} {
		values := args[flag]
		if len(values) == 0 {
			continue
		}
		given := sources.Last("components", "controllerManager", "args", flag)
		var err error
		if mask, err = strconv.Atoi(values[len(values)-1]); err != nil || mask < 1 || mask > f.bits-2 {
			given.Fail("must be a prefix length from 1 to %d", f.bits-2)
		} else if field.Given() || flag != f.maskFlag() && len(n.PodCIDRs) > 1 {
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
	case mask == f.bits-2 && n.CNI != None:
		at.Fail("a /%d leaves no address for a pod, since the built-in network takes two of each node's range", mask)
	case f == ipv6 && mask-pods.Bits() > mostBits:
		at.Fail("Kubernetes cannot split the pod range %s into /%d ranges; the lengths may differ by %d at most", pods, mask, mostBits)
	case room < nodes:
		at.Fail("the pod range %s has room for %d of the %d nodes at /%d each; widen network.podCIDRs, or raise network.%s",
			pods, room, nodes, mask, f.maskKey())
	}
	return !at.Failed
}
