package plan

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// RestartRequest is a restart command, settled against the hosts.
type RestartRequest struct {
	Process string
	Request state.Request
	Hosts   []netip.Addr
}

// RestartWish is a restart command as it was typed.
type RestartWish struct {
	Process string
	// Hosts is empty for all that run the process.
	Hosts     []netip.Addr
	Unhealthy bool
	Reissue   bool
}

// Add narrows the wish to one more node.
func (w *RestartWish) Add(n spec.Node) error {
	switch {
	case !w.runsOn(n):
		return fmt.Errorf("%s is a worker, and runs no %s", n.Name, w.Process)
	case n.InMaintenance():
		return fmt.Errorf("%s is in maintenance", n.Name)
	}
	w.Hosts = append(w.Hosts, n.IP())
	return nil
}

func (w *RestartWish) runsOn(n spec.Node) bool {
	return n.Role == spec.ControlPlane || !slices.Contains(allPods, w.Process) && w.Process != component.VirtualIP
}

// Settle picks the hosts for a wish. If a request like it is still open, it
// becomes that request; otherwise it gets the given ID.
func (w *RestartWish) Settle(c *spec.Cluster, s state.Cluster, id string) *RestartRequest {
	slices.SortFunc(w.Hosts, netip.Addr.Compare)
	r := &RestartRequest{Process: w.Process, Request: state.Request{ID: id, Scope: state.Digest(fmt.Append(nil, *w))[:16], Reissue: w.Reissue, Open: true}}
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
func (r *RestartRequest) Scope() Scope {
	return Scope{
		SkipsEdits: true,
		Hosts:      func(addr netip.Addr) bool { return slices.Contains(r.Hosts, addr) },
		Components: func(c *component.Component, _, _ bool) bool { return c.Name == r.Process },
	}
}

// Record leaves the restart with each host that has not had it yet. From then
// on any apply carries it out.
func (r *RestartRequest) Record(v *View) Verdict {
	var steps []Step
	for _, h := range v.managed {
		if p, installed := h.facts.Processes[r.Process]; installed && p.Request.ID != r.Request.ID {
			steps = append(steps, h.step(KindRequest, "record the request to restart "+r.Process, RequestRestart{r.Process, r.Request}))
		}
	}
	return Verdict{steps: steps, hold: len(steps) > 0}
}

// lostNodes has a kubelet restarted whose Node was deleted under it, since it registers only when it
// starts. That is judged at first sight: later, a kubelet may merely be about to register.
func lostNodes(v *View) Verdict {
	var steps []Step
	for _, h := range v.managed {
		touched := func(s Step) bool { return s.Host == h.IP() && slices.Contains(s.Components(), component.Kubelet) }
		if v.nodeless[h.IP()] && v.lacksNode(h) && v.has(h, component.Kubelet) && !slices.ContainsFunc(v.run.Done, touched) {
			request := RequestRestart{component.Kubelet, state.Request{ID: "register", Open: true}}
			steps = append(steps, h.step(KindRequest, "it has no Node: record the request to restart kubelet", request))
		}
	}
	return Verdict{steps: steps, hold: len(steps) > 0}
}

func (v *Snapshot) lacksNode(h *Host) bool {
	api := v.Observed.API.Get()
	if api == nil {
		return false
	}
	_, registered := api.Nodes[h.Name]
	return !registered
}
