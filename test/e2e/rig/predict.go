//go:build e2e

package rig

import (
	"encoding/json"
	"slices"
	"strings"
)

// Step is a step of plan --output json.
type Step struct{ Node, Component, Reason, Impact string }

// Plan returns the steps that apply would take.
func (r *Rig) Plan(args ...string) []Step {
	r.Helper()
	return Decode[struct{ Steps []Step }](r, r.Slipway(append([]string{"plan", "--output=json"}, args...)...).OK()).Steps
}

// Events parses the output of a command that ran with --output json.
func (res Result) Events() []Event {
	res.rig.Helper()
	var events []Event
	for lines := json.NewDecoder(strings.NewReader(res.Stdout)); lines.More(); {
		var e Event
		res.rig.NoError(lines.Decode(&e))
		events = append(events, e)
	}
	return events
}

// Batches lists the nodes of the steps whose reason has the given start, in the
// order in which they ran, those that overlapped together.
func Batches(events []Event, reason string) [][]string {
	var batches [][]string
	open := map[int]bool{}
	for _, e := range events {
		switch {
		case e.Kind == "started" && strings.HasPrefix(e.Message, reason):
			if len(open) == 0 {
				batches = append(batches, nil)
			}
			open[e.Step] = true
			last := len(batches) - 1
			batches[last] = append(batches[last], e.Node)
			slices.Sort(batches[last])
		case e.Kind == "done" || e.Kind == "failed":
			delete(open, e.Step)
		}
	}
	return batches
}

// ApplyAsPlanned expects apply to do just the work that plan predicts, and to leave
// nothing to do. Waits are left out, since they depend on timing.
func (r *Rig) ApplyAsPlanned(args ...string) []Event {
	r.Helper()
	var predicted, ran []string
	note := func(list *[]string, node, component, reason string) {
		if !strings.HasPrefix(reason, "wait") {
			*list = append(*list, node+" "+component)
		}
	}
	for _, step := range r.Plan(args...) {
		note(&predicted, step.Node, step.Component, step.Reason)
	}
	events := r.Apply(append(args, "--output=json")...).Exits(Done).Events()
	for _, e := range events {
		if e.Kind == "started" {
			note(&ran, e.Node, e.Component, e.Message)
		}
	}
	slices.Sort(predicted)
	slices.Sort(ran)
	Equal(r, "the steps that ran, against the plan", slices.Compact(ran), slices.Compact(predicted))
	for _, step := range r.Plan(args...) {
		if !strings.HasPrefix(step.Reason, "wait") {
			r.Errorf("after apply, the plan still has %v", step)
		}
	}
	return events
}
