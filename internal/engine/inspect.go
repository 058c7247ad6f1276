package engine

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Inspect finds out what the preflight needs. It changes nothing.
func (s *Session) Inspect(ctx context.Context, inspection plan.Inspection) plan.Inspected {
	surveys := gather(maps.Keys(inspection.Hosts), func(addr netip.Addr) state.Fact[state.Survey] {
		return state.Observed(s.survey(ctx, addr, inspection.Hosts[addr]))
	})
	return plan.Inspected{Hosts: surveys, Blocked: s.tryPaths(ctx, inspection.Paths)}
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
	held := gather(maps.Keys(vacant), func(addr netip.Addr) []netip.AddrPort {
		// Without a listener, a refused connection counts as an open path, so an error here can be ignored.
		ports, _ := askBriefly(ctx, s, addr, agentapi.Listen, vacant[addr])
		return ports
	})
	var mu sync.Mutex
	blocked := map[plan.Path]string{}
	bounded(maps.Keys(from), func(addr netip.Addr) {
		targets := lists.Map(from[addr], func(path plan.Path) netip.AddrPort { return path.To })
		knocks, err := askBriefly(ctx, s, addr, agentapi.Knock, targets)
		mu.Lock()
		defer mu.Unlock()
		for i, path := range from[addr] {
			listens := slices.Contains(held[path.To.Addr()], path.To)
			if err != nil {
				blocked[path] = "it could not be tried: " + err.Error()
			} else if knock := knocks[i]; knock.Problem != "" && (listens || !knock.Refused && !path.Tunnel()) {
				blocked[path] = knock.Problem
			}
		}
	})
	bounded(maps.Keys(vacant), func(addr netip.Addr) {
		_, _ = askBriefly(ctx, s, addr, agentapi.Listen, nil) // an agent that is cut off exits, which frees them too
	})
	return blocked
}
