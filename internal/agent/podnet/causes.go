package podnet

import (
	"errors"
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/datapath"
	"github.com/slipway-k8s/slipway/internal/agent/firewall"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
	"github.com/slipway-k8s/slipway/internal/agent/sysctl"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// suspicions is what a node can see of itself that would break a path.
type suspicions struct {
	// incomplete says what the daemon has not got in place, and closed why it could not open the firewall.
	incomplete, closed string
	notForwarding      bool
	noProxyRules       bool
	// denying are the firewall's chains that drop certain packets.
	denying []string
}

// withHost adds what needs no daemon to see.
func (s suspicions) withHost(targets state.PathTargets) suspicions {
	s.notForwarding, s.denying = sysctl.Get(agentapi.IPv4Forwarding) == "0", firewall.Denying()
	if targets.Proxied {
		rules, err := firewall.FindProxyRules(nft.FamilyOf(targets.API.Addr()))
		s.noProxyRules = err == nil && rules.Missing()
	}
	return s
}

// likelyCause goes from what is certain to what is a guess.
func (s suspicions) likelyCause(t trial) string {
	switch answered := errors.As(t.failure, new(datapath.AnswerError)); {
	case answered && t.Kind == state.ToDNS:
		return "CoreDNS's configuration does not serve the cluster's names"
	case t.Kind != state.ToPods && s.noProxyRules:
		return "kube-proxy's rules are missing on this host, as after a reload of its firewall"
	case answered:
		return "another machine has that address, because the host's network overlaps the cluster's ranges"
	case errors.Is(t.failure, datapath.TooBigError{}):
		return "a link on the way has a smaller MTU than the nodes' interfaces"
	case s.notForwarding && t.To.Is4():
		return agentapi.IPv4Forwarding + " is 0 on this host"
	case s.incomplete != "":
		return "this host's pod network is incomplete: " + s.incomplete
	case s.closed != "":
		return "this host's firewall cannot be opened for the cluster: " + s.closed
	case len(s.denying) > 0:
		return "a firewall rule on this host, in " + strings.Join(s.denying, " or ")
	case t.Kind == state.ToService:
		return fmt.Sprintf("TCP port %d of the control plane is blocked, or the Service's rules on this host are out of date",
			layout.APIServerPort)
	case t.Kind == state.ToDNS:
		return "CoreDNS's pods cannot be reached, or the Service's rules on this host are out of date"
	case t.tunnelled:
		return fmt.Sprintf("UDP port %d, which the tunnel uses, is blocked between the hosts", layout.TunnelPort)
	}
	return fmt.Sprintf("the other host's firewall, or a network that drops both pod addresses and UDP port %d, which the tunnel needs",
		layout.TunnelPort)
}
