// Package action has all that a step can do or wait for. An action is data: it predicts its effect and names its deeds,
// and the engine and the simulator each carry it out. Each must be safe to interrupt and to repeat.
package action

import "github.com/slipway-k8s/slipway/internal/model/state"

// Action is one thing that a step does. The engine and the simulator each carry it out in their own way.
type Action interface {
	// Predict changes the facts to what the plan expects to observe afterwards. The host is nil in a step that acts on the API.
	Predict(c *state.Cluster, h *state.Host)
	// Deeds names what it does, for a saved plan.
	Deeds() []string
}

// Condition is what ends a step.
type Condition interface {
	// Predict changes the facts to what holds once the wait is over.
	Predict(c *state.Cluster, h *state.Host)
}
