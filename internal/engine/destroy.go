package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/slipway-k8s/slipway/internal/event"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// Destroy carries out the steps of plan.Destroy. It needs the lock.
func (s *Session) Destroy(ctx context.Context, observed state.Cluster, steps []plan.Step, events event.Sink) error {
	// Every host is marked before any is cleaned, so that what an interrupted
	// destroy leaves is never taken for a cluster to repair.
	if err := together(steps, func(_ int, step plan.Step) error {
		identity := observed.Hosts[step.Host].Get().Identity
		if identity == nil {
			return nil
		}
		marked := *identity
		marked.Destroying = true
		_, err := ask(ctx, s, step.Host, wire.SetIdentity, marked, wire.Extras{})
		return err
	}); err != nil {
		return err
	}
	return together(steps, func(i int, step plan.Step) error {
		t := &task{id: i + 1, step: step, session: s, events: events}
		return t.report(func() error { return t.clean(ctx) })
	})
}

func together(steps []plan.Step, fn func(int, plan.Step) error) error {
	errs := make([]error, len(steps))
	var group sync.WaitGroup
	for i, step := range steps {
		group.Go(func() {
			if err := fn(i, step); err != nil {
				errs[i] = fmt.Errorf("%s: %w", step.Node, err)
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}
