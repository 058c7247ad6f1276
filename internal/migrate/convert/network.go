package convert

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// rangeField is a field with ranges, joined by commas, and the tool's default for it.
type rangeField struct {
	*input.Value
	fallback string
}

// rangeFields are those of pods or of Services, the primary family first.
type rangeFields []rangeField

// ranges sets the pod and service ranges: the user's, the input's, or the tool's own defaults.
func (c *conversion) ranges(pods, services rangeFields) {
	c.cluster.Network.PodCIDRs = c.readRanges(c.in.PodRange, "--pod-cidr", pods)
	c.cluster.Network.ServiceCIDRs = c.readRanges(c.in.ServiceRange, "--service-cidr", services)
}

// readRanges never puts a default in the place of a range that it cannot read. The user's range replaces that of its family.
func (c *conversion) readRanges(chosen netip.Prefix, flag string, fields rangeFields) (ranges []netip.Prefix) {
	for _, f := range fields {
		text := f.Text()
		if !f.Given() {
			text = f.fallback
		}
		for part := range strings.SplitSeq(text, ",") {
			prefix, err := netip.ParsePrefix(strings.TrimSpace(part))
			switch {
			case chosen.IsValid() && (err != nil || prefix.Addr().Is4() == chosen.Addr().Is4()):
				f.Refuse(flag + " replaces it")
				ranges = lists.AppendNew(ranges, chosen)
			case err != nil:
				c.fail(f.Value, "there is no range such as "+networking.DefaultPodRange+"; give one with "+flag)
			default:
				if prefix != prefix.Masked() {
					c.notef("%s does not start at the beginning of its range. It is written as %s, which is what Kubernetes used.",
						prefix, prefix.Masked())
				}
				if input.Consume(f.Value); isIPv6(prefix) {
					c.ipv6Fields = append(c.ipv6Fields, f.Value)
				}
				ranges = append(ranges, prefix.Masked())
			}
		}
	}
	if chosen.IsValid() && !slices.Contains(ranges, chosen) {
		return []netip.Prefix{chosen}
	}
	return ranges
}

func isIPv6(r netip.Prefix) bool { return r.Addr().Is6() }

// secondAddress gives a node of a dual-stack cluster its IPv6 address.
func (c *conversion) secondAddress(n *clusterfile.Node, v *input.Value) {
	addr, err := netip.ParseAddr(v.Text())
	switch {
	case !v.WantText():
	case !c.cluster.Network.HasIPv6():
		v.Dismiss("the cluster has no IPv6 ranges")
	case n.AddressName() != "":
		v.Refuse("the node's host name stands for all of its addresses")
	case err != nil || !addr.Is6():
		v.Refuse(cmp.Or(input.WhyUnusable(v), "it is not an IPv6 address"))
	default:
		input.Consume(v)
		n.Address, c.ipv6Fields = lists.AppendNew(n.Address, addr), append(c.ipv6Fields, v)
	}
}

// fitFamilies makes a dual-stack cluster one of IPv4 if the input lacks a part of what IPv6 needs. Most
// tools ask the hosts for their addresses, which import cannot. Call it once all nodes are added.
func (c *conversion) fitFamilies() {
	network := &c.cluster.Network
	lacksIPv6 := func(n *clusterfile.Node) bool {
		return n.AddressName() == "" && !slices.ContainsFunc(n.Address, netip.Addr.Is6)
	}
	dualStack := len(network.PodCIDRs) > 1 || len(network.ServiceCIDRs) > 1
	complete := slices.ContainsFunc(network.PodCIDRs, isIPv6) && network.HasIPv6() && !slices.ContainsFunc(c.nodes, lacksIPv6)
	if !dualStack || complete || len(c.ipv6Fields) == 0 {
		return
	}
	network.PodCIDRs, network.ServiceCIDRs = slices.DeleteFunc(network.PodCIDRs, isIPv6), slices.DeleteFunc(network.ServiceCIDRs, isIPv6)
	for _, n := range c.nodes {
		n.Address = slices.DeleteFunc(n.Address, netip.Addr.Is6)
	}
	input.RefuseAll(c.ipv6Fields, "IPv6 needs a pod range, a service range and an address of each node")
	c.warnf("The cluster has only IPv4, since the input lacks an IPv6 range or a node's IPv6 address. " +
		"Add them before the install, as the families cannot change later: see docs/networks.md#ipv6.")
}

// nodeMask sets the size of each node's part of the pod range, in IPv4 or IPv6. Call it after fitFamilies.
func (c *conversion) nodeMask(ipv6 bool, v *input.Value, fallback string) {
	if !slices.ContainsFunc(c.cluster.Network.PodCIDRs, func(r netip.Prefix) bool { return isIPv6(r) == ipv6 }) {
		v.Dismiss("the cluster has no pod range of this family")
		return
	}
	text, usual := cmp.Or(v.Text(), fallback), "24"
	if ipv6 {
		usual = "64"
	}
	size, err := strconv.Atoi(text)
	switch {
	case text == "" || text == usual:
		input.Consume(v)
	case err != nil:
		v.Refuse(cmp.Or(input.WhyUnusable(v), "it is not a prefix length"))
	case ipv6:
		c.setCluster(func(cluster *clusterfile.Cluster) {
			cluster.Network.NodeCIDRMaskSizeIPv6 = networking.PrefixLength(size)
		}, v)
	default:
		c.setCluster(func(cluster *clusterfile.Cluster) {
			cluster.Network.NodeCIDRMaskSizeIPv4 = networking.PrefixLength(size)
		}, v)
	}
}

// ownPodNetwork leaves the pod network to the user, as the field does.
func (c *conversion) ownPodNetwork(from *input.Value) {
	c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Network.CNI = networking.None }, from)
}

// proxyMode sets kube-proxy's mode, which from stands for. Call it before any of kube-proxy's settings.
func (c *conversion) proxyMode(mode string, from *input.Value) {
	if mode == "" || c.cluster.Network.KubeProxy == networking.None {
		return
	}
	c.setCluster(func(cluster *clusterfile.Cluster) {
		// The built-in network does not do kube-proxy's work, so a cluster without kube-proxy needs another.
		if cluster.Network.KubeProxy = mode; mode == networking.None {
			cluster.Network.CNI = networking.None
		}
	}, from)
}

// noteNetwork says what becomes of the tool's pod network and its default mode of kube-proxy. Call it once both are set.
func (c *conversion) noteNetwork(pods, proxy string) {
	switch network := c.cluster.Network; {
	case network.KubeProxy == networking.None:
		c.warnf("network.cni and network.kubeProxy are none. No pod or Service works until you install a network that " +
			"does kube-proxy's work too: see docs/addons.md#a-pod-network.")
	case network.CNI == networking.None:
		c.warnf("network.cni is none. Nodes are Ready only once your pod network is installed: see docs/addons.md#a-pod-network.")
	default:
		c.notef("Slipway's built-in pod network replaces %s. It enforces NetworkPolicy, and is not encrypted. "+
			"For another, set network.cni: none and list it under addons.", pods)
	}
	if c.cluster.Network.KubeProxy == "" {
		c.notef("kube-proxy runs in nftables mode, in place of %s. See network.kubeProxy.", proxy)
	}
}

// endpoint sets the outside balancer. The port may be part of the host.
func (c *conversion) endpoint(host, port *input.Value) {
	if !host.WantText() {
		return
	}
	endpoint := host.Text()
	if port.WantText() {
		endpoint = net.JoinHostPort(endpoint, port.Text())
	}
	name, _, _ := validate.SplitHostPort(endpoint, layout.APIServerPort)
	if name == "localhost" || net.ParseIP(name).IsLoopback() {
		input.RefuseAll([]*input.Value{host, port}, reasonBalancer)
		return
	}
	c.setCluster(func(cluster *clusterfile.Cluster) { cluster.API.Endpoint = endpoint }, host, port)
}

func (c *conversion) virtualIP(address string, from ...*input.Value) bool {
	return c.setCluster(func(cluster *clusterfile.Cluster) { cluster.API.VirtualIP = address }, from...)
}

// fitEndpoint keeps api.endpoint for a balancer outside the cluster. Every kube-proxy uses it, so
// it must not be one node, and need not be the virtual address.
func (c *conversion) fitEndpoint() {
	api := &c.cluster.API
	host, port, ok := validate.SplitHostPort(api.Endpoint, layout.APIServerPort)
	isHost := func(n *clusterfile.Node) bool {
		hasAddress := slices.ContainsFunc(n.Address, func(addr netip.Addr) bool { return addr.String() == host })
		return hasAddress || slices.Contains([]string{strings.ToLower(n.SSH.Host), n.Name, n.AddressName()}, strings.ToLower(host))
	}
	isInside := host == api.VirtualIP || slices.ContainsFunc(c.nodes, isHost)
	if api.Endpoint == "" || !ok || !isInside {
		return
	}
	if api.Endpoint = ""; port != layout.APIServerPort {
		c.warnf("The API answers on port %d of %s, and not on %d.", layout.APIServerPort, host, port)
	}
	if host != api.VirtualIP {
		api.ExternalURL = "https://" + net.JoinHostPort(host, strconv.Itoa(layout.APIServerPort))
		api.ExtraNames = lists.AppendNew(api.ExtraNames, host)
		c.notef("The API's endpoint is one of the nodes, so it became api.externalURL: people's kubeconfigs depend on that node, " +
			"and the cluster does not. api.virtualIP gives an address that outlives it.")
	}
}
