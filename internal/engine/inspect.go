package engine

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Inspect finds out what the preflight needs. It changes nothing.
func (s *Session) Inspect(ctx context.Context, inspection plan.Inspection) plan.Inspected {
	inspected := plan.Inspected{Hosts: map[netip.Addr]state.Fact[state.Survey]{}}
	var mu sync.Mutex
	s.each(func(c *connection) {
		if req, wanted := inspection.Hosts[c.node.IP()]; wanted {
			fact := state.Observed(s.survey(ctx, c.node.IP(), req))
			mu.Lock()
			defer mu.Unlock()
			inspected.Hosts[c.node.IP()] = fact
		}
	})
	inspected.Blocked = s.tryPaths(ctx, inspection.Paths)
	return inspected
}

func (s *Session) survey(ctx context.Context, addr netip.Addr, req agentapi.SurveyRequest) (*state.Survey, error) {
	asked := time.Now()
	survey, err := askBriefly(ctx, s, addr, agentapi.Survey, req)
	if err != nil {
		return nil, err
	}
	// The host read its clock at some time during the call.
	survey.Ahead = max(time.Until(survey.Now), 0) + min(survey.Now.Sub(asked), 0)
	return survey, nil
}

// tryPaths has the agents listen in place of servers that are not there yet, since a
// firewall's rejection can look like a port that nothing listens on.
func (s *Session) tryPaths(ctx context.Context, paths []plan.Path) map[plan.Path]string {
	vacant, from := map[netip.Addr][]netip.AddrPort{}, map[netip.Addr][]plan.Path{}
	for _, path := range paths {
		from[path.From] = append(from[path.From], path)
		if to := path.To.Addr(); path.Vacant && !slices.Contains(vacant[to], path.To) {
			vacant[to] = append(vacant[to], path.To)
		}
	}
	var mu sync.Mutex
	held, blocked := map[netip.AddrPort]bool{}, map[plan.Path]string{}
	s.each(func(c *connection) {
		if ports := vacant[c.node.IP()]; ports != nil {
			// Without a listener, a refused connection counts as an open path, so an error here can be ignored.
			got, _ := askBriefly(ctx, s, c.node.IP(), agentapi.Listen, ports)
			mu.Lock()
			defer mu.Unlock()
			for _, port := range got {
				held[port] = true
			}
		}
	})
	s.each(func(c *connection) {
		var targets []netip.AddrPort
		for _, path := range from[c.node.IP()] {
			targets = append(targets, path.To)
		}
		if targets == nil {
			return
		}
		knocks, err := askBriefly(ctx, s, c.node.IP(), agentapi.Knock, targets)
		mu.Lock()
		defer mu.Unlock()
		for i, path := range from[c.node.IP()] {
			if err != nil {
				blocked[path] = "it could not be tried: " + err.Error()
			} else if knock := knocks[i]; knock.Problem != "" && (held[path.To] || !knock.Refused && !path.Tunnel()) {
				blocked[path] = knock.Problem
			}
		}
	})
	s.each(func(c *connection) {
		if vacant[c.node.IP()] != nil {
			_, _ = askBriefly(ctx, s, c.node.IP(), agentapi.Listen, nil) // an agent that is cut off exits, which frees them too
		}
	})
	return blocked
}

func askBriefly[Request, Result any](
	ctx context.Context, s *Session, addr netip.Addr, method agentapi.Method[Request, Result], req Request,
) (Result, error) {
	ctx, cancel := s.slowdownOf(addr).WithTimeout(ctx, observeTimeout)
	defer cancel()
	return ask(ctx, s, addr, method, req, agentapi.Extras{})
}
