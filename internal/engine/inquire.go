package engine

import (
	"context"
	"fmt"
	"net/netip"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/client/kube"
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
