package loop

import (
	"context"
	"errors"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Together carries out the steps of one turn of the queue, which were planned and admitted together. Their IDs
// follow on after. It returns each result by the step's index. A step that was interrupted, or has lost its connection,
// has none: its host may have gone down as it was told to, and the next turn sees what came of it.
func Together(ctx context.Context, world World, known state.Cluster, steps []plan.Step, after int) map[int]error {
	tasks := make([]Task, len(steps))
	for i, step := range steps {
		tasks[i] = Task{ID: after + 1 + i, Step: step}
	}
	world.Start(ctx, known, tasks)
	results := map[int]error{}
	for left := len(tasks); left > 0; {
		for _, o := range world.Await() {
			left--
			if cutShort := o.Err != nil && (ctx.Err() != nil || errors.Is(o.Err, agentapi.ErrConnectionLost)); !cutShort {
				results[o.ID-after-1] = o.Err
			}
		}
	}
	return results
}
