package engine

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// maxTrials bounds the programs that are uploaded and run at once.
const maxTrials = 4

// Inquire finds out what the checks of an install, an upgrade or a drain need. It changes nothing.
func (s *Session) Inquire(ctx context.Context, observed state.Cluster, inquiry plan.Inquiry, blobs Blobs) plan.Answers {
	var (
		found plan.Answers
		mu    sync.Mutex
		group errgroup.Group
	)
	group.SetLimit(maxTrials)
	find := func(what string, work func() error) {
		group.Go(func() error {
			if err := work(); err != nil {
				mu.Lock()
				defer mu.Unlock()
				found.Failures = append(found.Failures, fmt.Sprintf("cannot %s: %v", what, err))
			}
			return nil
		})
	}
	via := s.serving(observed)
	if len(inquiry.Drains) > 0 {
		find("read the disruption budgets", func() error {
			return s.withAPI(ctx, via, func(c *kube.Client) (err error) {
				found.Budgets, err = c.BlockingBudgets(ctx)
				return err
			})
		})
	}
	found.BarePods, found.EmptyDirPods = map[string][]string{}, map[string][]string{}
	for _, node := range inquiry.Drains {
		find("list the pods on "+node, func() error {
			return s.withAPI(ctx, via, func(c *kube.Client) error {
				bare, withEmptyDir, err := c.DrainLosses(ctx, node)
				mu.Lock()
				defer mu.Unlock()
				found.BarePods[node], found.EmptyDirPods[node] = bare, withEmptyDir
				return err
			})
		})
	}
	for _, addr := range via.api {
		if !inquiry.APIs {
			break
		}
		find("read which APIs are in use on "+addr.String(), func() error {
			return s.withAPI(ctx, servers{api: []netip.Addr{addr}}, func(c *kube.Client) error {
				apis, err := c.DeprecatedAPIs(ctx)
				mu.Lock()
				defer mu.Unlock()
				found.APIs = append(found.APIs, apis...)
				return err
			})
		})
	}
	found.Objections = make([]string, len(inquiry.Trials))
	for i, trial := range inquiry.Trials {
		question := fmt.Sprintf("ask %s %s on %s about its settings", trial.Artifact.Name, trial.Artifact.Version, trial.Nodes[0])
		find(question, func() (err error) {
			found.Objections[i], err = s.try(ctx, trial, blobs)
			return err
		})
	}
	_ = group.Wait() // none returns an error
	return found
}

func (s *Session) try(ctx context.Context, trial plan.Trial, blobs Blobs) (objection string, err error) {
	if trial.Stored != "" {
		return ask(ctx, s, trial.Host, agentapi.Try, trial.Trial)
	}
	if trial.From, err = blobs.Origin(ctx, trial.Artifact); err != nil {
		return "", err
	}
	var extras agentapi.Extras
	if trial.From == nil {
		body, blob, err := blobs.Blob(ctx, trial.Artifact, nil)
		if err != nil {
			return "", err
		}
		defer body.Close()
		trial.Artifact.Blob, extras = blob, agentapi.Extras{Body: body, BodySize: blob.Size}
	}
	return askWith(ctx, s, trial.Host, agentapi.Try, trial.Trial, extras)
}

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
