package fleet

import (
	"context"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Artifacts are those that Apply installs, for serve to give to a spare.
type Artifacts struct{ blobs }

// Resolve gives a goal its artifacts, and its record.
func (Artifacts) Resolve(goal plan.Goal, _ state.Cluster) (_ plan.Goal, err error) {
	goal.Catalog = release.Catalog{goal.Cluster.Kubernetes: artifacts()}
	goal.Applied, err = plan.NewApplied(goal.Cluster, artifacts())
	return goal, err
}

// Verify has nothing to fetch.
func (Artifacts) Verify(context.Context, []plan.Step) error { return nil }

// Close has nothing to release.
func (Artifacts) Close() {}
