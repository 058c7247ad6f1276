// Package restart asks for one process to be restarted. The request is stored on the hosts, so any later apply finishes
// it.
package restart

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// Request is a restart command, settled against the hosts.
type Request struct {
	Process string
	Request state.Request
	Hosts   []netip.Addr
}

// Wish is a restart command as it was typed.
type Wish struct {
	Process string
	// Hosts is empty for all that run the process.
	Hosts     []netip.Addr
	Unhealthy bool
	Reissue   bool
}

// Add narrows the wish to one more node.
func (w *Wish) Add(n clusterfile.Node) error {
	switch {
	case !w.runsOn(n):
		return fmt.Errorf("%s is a worker, and runs no %s", n.Name, w.Process)
	case n.InMaintenance():
		return fmt.Errorf("%s is in maintenance", n.Name)
	}
	w.Hosts = append(w.Hosts, n.IP())
	return nil
}

func (w *Wish) runsOn(n clusterfile.Node) bool {
	return component.DefinitionOf(w.Process).FitsRole(n.Role)
}

// Settle picks the hosts for a wish. If a request like it is still open, it
// becomes that request; otherwise it gets the given ID.
func (w *Wish) Settle(c *clusterfile.Cluster, s state.Cluster, id string) *Request {
	slices.SortFunc(w.Hosts, netip.Addr.Compare)
	scope := state.Digest(fmt.Append(nil, *w))[:16]
	r := &Request{Process: w.Process, Request: state.Request{ID: id, Scope: scope, Reissue: w.Reissue, Open: true}}
	for _, n := range c.Nodes {
		if len(w.Hosts) > 0 && !slices.Contains(w.Hosts, n.IP()) || !w.runsOn(n) {
			continue
		}
		var p state.Process
		if h := s.Hosts[n.IP()].Get(); h != nil {
			p = h.Processes[w.Process]
		}
		resumes := p.Request.Open && p.Request.Scope == r.Request.Scope
		if resumes {
			r.Request.ID = p.Request.ID
		}
		if resumes || !w.Unhealthy || !p.Healthy {
			r.Hosts = append(r.Hosts, n.IP())
		}
	}
	return r
}

// Scope is the one process, on the hosts that were picked.
func (r *Request) Scope() plan.Scope {
	return plan.Scope{
		SkipsEdits:    true,
		SkipsNewHosts: true,
		KeepsVersions: true,
		Hosts:         func(addr netip.Addr) bool { return slices.Contains(r.Hosts, addr) },
		Components:    func(c *component.Component, _, _ bool) bool { return c.Name == r.Process },
	}
}

// Record leaves the restart with each host that has not had it yet. From then
// on any apply carries it out.
func (r *Request) Record(v *desired.View) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.Managed {
		if p, installed := h.Facts.Processes[r.Process]; installed && p.Request.ID != r.Request.ID {
			request := action.RequestRestart{Process: r.Process, Request: r.Request}
			steps = append(steps, h.Step(plan.KindRequest, "record the request to restart "+r.Process, request))
		}
	}
	return plan.OfferFirst(steps...)
}

// OutOfReach names the picked hosts that a restore has left behind, where nothing can be restarted.
func (r *Request) OutOfReach(v *desired.View) (notes []plan.Note) {
	for _, h := range v.Reachable {
		if slices.Contains(r.Hosts, h.IP()) && h.Wanted && h.Facts.Identity != nil && !v.IsCurrent(h) {
			const remedy = "slipway apply has it join"
			message := h.Name + " is skipped, since it has not joined the restored cluster\n  " + remedy
			notes = append(notes, plan.Note{Code: plan.CodeLost, Node: h.Name, Skipped: true, Message: message, Remedy: remedy})
		}
	}
	return notes
}

// KeepsVersions refuses a restart that would change a version, or meet a change that is under way.
func (r *Request) KeepsVersions(v *desired.View) []plan.Refusal {
	const remedy = "Run slipway apply first"
	if v.RecordedUpgrade == nil {
		return nil
	}
	if v.Applied != nil && v.Applied.Kubernetes != v.Goal.Applied.Kubernetes {
		return []plan.Refusal{{
			Code:   plan.CodeVersionConflict,
			Reason: fmt.Sprintf("the file has kubernetes %s, and the cluster %s", v.Goal.Applied.Kubernetes, v.Applied.Kubernetes),
			Remedy: remedy + ", or set it back",
		}}
	}
	if v.Awaits(state.NodeStage) {
		reason := "the control plane is on its way to " + v.Upgrade.UpgradeStep.Kubernetes.String()
		return []plan.Refusal{{Code: plan.CodeUpgradeUnfinished, Reason: reason, Remedy: remedy}}
	}
	for _, h := range v.Managed {
		switch c := v.ChangeOf(h, r.Process); {
		case c.Runner == nil:
		case c.Runner.Probe.Only:
			reason := h.Name + " keeps its own container runtime, which Slipway does not restart"
			const remedy = "Restart it on the host, or name other nodes with --nodes"
			return []plan.Refusal{plan.Refuse(plan.CodeUnfitRuntime, h.Name, reason, remedy)}
		case c.Process.Running && c.Process.Artifact != c.Runner.Artifact:
			reason := fmt.Sprintf("%s on %s has yet to go to %s", c.Name, h.Name, c.Runner.Artifact.Version)
			return []plan.Refusal{plan.Refuse(plan.CodeUpgradeUnfinished, h.Name, reason, remedy)}
		}
	}
	return nil
}
