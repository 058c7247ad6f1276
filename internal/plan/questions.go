package plan

import (
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// This file has the questions that are asked once, before a run. Unlike the checks of each round, they need uploads, or
// look at what the rollout itself changes for a while.

// Inquiry is what must be found out before a cluster is installed, upgrade steps are opened, or nodes are drained.
type Inquiry struct {
	Trials []Trial
	// APIs asks for the deprecated APIs in use.
	APIs bool
	// Drains asks what the drains of these nodes would meet.
	Drains []string
}

// Trial asks one program, on one host, for all the nodes with the same settings.
type Trial struct {
	agentapi.Trial
	Host  netip.Addr
	Nodes []string
}

// Answers are what an Inquiry has found.
type Answers struct {
	// Objections has an entry for each trial, which is "" if it passed.
	Objections []string
	Budgets    []state.Budget
	APIs       []state.DeprecatedAPI
	// BarePods has, by node, the pods without a controller that a drain would evict.
	BarePods map[string][]string
	// EmptyDirPods has, by node, the pods with an emptyDir volume that a drain would evict.
	EmptyDirPods map[string][]string
	// Failures say what could not be found out.
	Failures []string
}

// Inspection is what the preflight wants to know.
type Inspection struct {
	Hosts map[netip.Addr]agentapi.SurveyRequest
	Paths []Path
}

// Path is a connection that the cluster will need.
type Path struct {
	From netip.Addr
	To   netip.AddrPort
	// Vacant says that its server has yet to be installed.
	Vacant bool
}

// Tunnel says that it is the pod network's VXLAN, which is UDP and answers only through an agent.
func (p Path) Tunnel() bool { return p.To.Port() == layout.TunnelPort }

// Inspected answers an Inspection.
type Inspected struct {
	Hosts map[netip.Addr]state.Fact[state.Survey]
	// Blocked says why, for each path that is.
	Blocked map[Path]string
}

// PathTargets returns the Services that every node of a cluster must reach, or nil if the file waives the check.
func PathTargets(c *clusterfile.Cluster) *state.PathTargets {
	const httpsPort, dnsPort = 443, 53
	if slices.Contains(c.Preflight.Waive, DataPathCheck) {
		return nil
	}
	targets := &state.PathTargets{Proxied: c.Network.KubeProxy != networking.None}
	// With neither kube-proxy nor CoreDNS, nothing tells whether Services are meant to work yet.
	if targets.Proxied || c.DNS.Runs() {
		targets.API = netip.AddrPortFrom(c.Network.APIAddress(), httpsPort)
	}
	if c.DNS.Runs() {
		targets.DNS, targets.Name = netip.AddrPortFrom(c.Network.DNSAddress(), dnsPort), c.Network.APIName()
	}
	return targets
}

// DataPathCheck is the name by which the file waives the check that pods reach each other, Services and DNS.
const DataPathCheck clusterfile.Check = "data-path"
