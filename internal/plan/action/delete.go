package action

import (
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// DeleteObjects deletes the workloads among its objects, waits until their pods have ended, and deletes the rest.
type DeleteObjects struct {
	// App is the state.WorkloadLabel of those pods.
	App  string
	Refs []state.ObjectRef
}

func (a DeleteObjects) Predict(c *state.Cluster, _ *state.Host) {
	api := c.API.Get()
	for _, ref := range a.Refs {
		delete(api.Objects, ref)
	}
	api.Pods = lists.Without(api.Pods, func(p state.Pod) bool { return p.App == a.App })
}

// Deeds names each object.
func (a DeleteObjects) Deeds() []string { return each("delete ", a.Refs, state.ObjectRef.String) }
