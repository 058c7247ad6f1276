// Package action has all that a step can do or wait for. An action is data: it predicts its effect and names its deeds,
// and the engine and the simulator each carry it out. Each must be safe to interrupt and to repeat.
package action
