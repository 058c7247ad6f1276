package convert

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/draft"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
)

// hostList returns the items of a list of hosts. Anything but a list fails the conversion, since a
// cluster that lacks some of its hosts is of no use.
func (c *conversion) hostList(v *input.Value) []*input.Value {
	if v.Given() && !v.Is(yaml.SequenceNode) {
		c.fail(v, "must be a list")
	}
	return v.List()
}

// addNodes calls add for each item of a list of hosts, unless they would make the cluster too large.
func (c *conversion) addNodes(list *input.Value, add func(host *input.Value)) {
	hosts := c.hostList(list)
	if count := len(c.nodes) + len(hosts); count > clusterfile.MaxNodes && !c.tooLarge {
		c.tooLarge = true
		c.fail(list, fmt.Sprintf("the file has at least %d nodes, and Kubernetes supports at most %d", count, clusterfile.MaxNodes))
	}
	if c.tooLarge {
		return
	}
	for _, host := range hosts {
		add(host)
	}
}

// addNode adds a node for a host of the input. text is its address, and v is the value that the address came from.
// Without such a value, a name is only the input's label for the host. key names the format's field, for the error message.
func (c *conversion) addNode(role clusterfile.Role, host, v *input.Value, text, key string) *clusterfile.Node {
	addr, err := netip.ParseAddr(text)
	n := &clusterfile.Node{Role: role, Address: networking.Addresses{addr}}
	switch family := c.firstFamily(); {
	case v != nil && validate.IsHostName(text):
		*n = clusterfile.NodeAt(text, role)
		c.notef("A host name is resolved on this machine when its node joins. " +
			"Check that it gives the address at which the other nodes reach that host.")
	case err != nil || addr.Is4() != (family == "IPv4"):
		c.fail(cmp.Or(v, host), "Slipway needs the host's "+family+" address; give it in "+key)
	}
	input.Consume(v)
	c.nodes, c.hosts = append(c.nodes, n), append(c.hosts, host)
	return n
}

// firstFamily names that of the address which every node needs.
func (c *conversion) firstFamily() string {
	if ranges := c.cluster.Network.ServiceCIDRs; len(ranges) == 1 && isIPv6(ranges[0]) {
		return "IPv6"
	}
	return "IPv4"
}

func (c *conversion) has(role clusterfile.Role) bool {
	return slices.ContainsFunc(c.nodes, func(n *clusterfile.Node) bool { return n.Role == role })
}

// checkNodes ends the reading if there are too many hosts, or if none is a control-plane host.
// The advice says how the format marks those. Otherwise it settles the cluster's families.
func (c *conversion) checkNodes(advice string) error {
	if c.tooLarge {
		return c.failures
	}
	if c.has(clusterfile.ControlPlane) {
		c.fitFamilies()
		return nil
	}
	c.fail(nil, "there is no control-plane host; "+advice)
	return c.failures
}

// nodeName names a node after text, which came from v. It uses lower case, as the kubelet does.
func (c *conversion) nodeName(n *clusterfile.Node, v *input.Value, text string) bool {
	name := strings.ToLower(text)
	ok := name != "" && input.Admit(draft.NameObjection(name), v)
	if ok {
		n.Name = name
	}
	return ok
}

func (c *conversion) nodeMetadata(n *clusterfile.Node, labels, annotations *input.Value) {
	labels.EachText(func(v *input.Value) {
		c.set(only(n), func(s *clusterfile.Settings) { put(&s.Labels, v.Key, v.Text()) }, v)
	})
	annotations.EachText(func(v *input.Value) {
		c.set(only(n), func(s *clusterfile.Settings) { put(&s.Annotations, v.Key, v.Text()) }, v)
	})
}

// taints carries a list of Kubernetes' taints, or of kubectl's strings for them.
func (c *conversion) taints(n *clusterfile.Node, list *input.Value) {
	for _, item := range list.List() {
		from := []*input.Value{item.Get("key"), item.Get("value"), item.Get("effect")}
		t := nodemeta.Taint{Key: from[0].Text(), Value: from[1].Text(), Effect: from[2].Text()}
		if item.Text() != "" {
			from, t = []*input.Value{item}, nodemeta.SplitTaint(item.Text())
		}
		if t.Key != "" && allText(from...) {
			c.set(only(n), func(s *clusterfile.Settings) { s.Taints = lists.AppendNew(s.Taints, t) }, from...)
		} else {
			item.Explain("a taint is KEY=VALUE:EFFECT, or a mapping of key, value and effect")
		}
	}
}

// labelList carries a flag with KEY=VALUE joined by commas.
func (c *conversion) labelList(n *clusterfile.Node, use flagUse) {
	for label := range strings.SplitSeq(use.text, ",") {
		key, text, _ := strings.Cut(label, "=")
		c.set(only(n), func(s *clusterfile.Settings) { put(&s.Labels, key, text) }, use.from...)
	}
}

// taintList carries a flag with kubectl's strings for taints, joined by commas.
func (c *conversion) taintList(n *clusterfile.Node, use flagUse) {
	for text := range strings.SplitSeq(use.text, ",") {
		c.set(only(n), func(s *clusterfile.Settings) { s.Taints = lists.AppendNew(s.Taints, nodemeta.SplitTaint(text)) }, use.from...)
	}
}

// allText reports whether none of the values holds others, which an edit made from their text would lose.
func allText(values ...*input.Value) bool {
	return !slices.ContainsFunc(values, (*input.Value).HasChildren)
}

const controlPlaneTaint = "node-role.kubernetes.io/control-plane"

// setSchedulable adjusts the taints of a control-plane node so that it runs workloads or does not. Call
// it after all nodes and this one's taints are added, since Slipway's default is to taint the control
// plane only if there are workers.
func (c *conversion) setSchedulable(n *clusterfile.Node, workloads bool) {
	decided := slices.ContainsFunc(n.Taints, func(t nodemeta.Taint) bool {
		key, _ := nodemeta.Removal(t.Key)
		return key == controlPlaneTaint
	})
	switch {
	case n.Role != clusterfile.ControlPlane || decided || workloads != c.has(clusterfile.Worker):
	case !workloads:
		n.Taints = append(n.Taints, nodemeta.Taint{Key: controlPlaneTaint, Effect: "NoSchedule"})
	case len(n.Taints) == 0:
		n.Taints = []nodemeta.Taint{}
	default:
		n.Taints = append(n.Taints, nodemeta.Taint{Key: controlPlaneTaint + "-"})
	}
}
