package plan

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Impact is what a step costs the running cluster.
type Impact string

// The impacts, mildest first.
const (
	// None stops nothing.
	None Impact = "none"
	// Restart stops a process for a moment, and the cluster keeps serving.
	Restart Impact = "restart"
	// Outage stops the API for a moment.
	Outage Impact = "outage"
)

func (i Impact) exceeds(other Impact) bool {
	order := []Impact{None, Restart, Outage}
	return slices.Index(order, i) > slices.Index(order, other)
}

// Step is one piece of work. The same value is printed, approved and run, so it
// refers to contents and keys, and never holds them.
type Step struct {
	// Node is empty for work on the cluster as a whole.
	Node      string `json:"node"`
	Component string `json:"component"`
	Reason    string `json:"reason"`
	Impact    Impact `json:"impact"`

	// Host is where it acts. It is the zero value for a step that acts on the API.
	Host    netip.Addr `json:"-"`
	Actions []Action   `json:"-"`
	// Until is nil for a step that ends with its last action.
	Until Condition `json:"-"`
}

// Key is what a step works on. No two steps with one key run at once.
type Key struct{ Node, Component string }

// Key returns the step's key.
func (s Step) Key() Key { return Key{s.Node, s.Component} }

// Waits says that the step changes nothing.
func (s Step) Waits() bool { return len(s.Actions) == 0 }

// Uploads lists the artifacts that the step sends.
func (s Step) Uploads() []release.Artifact {
	var artifacts []release.Artifact
	for _, action := range s.Actions {
		switch a := action.(type) {
		case PutBinary:
			artifacts = append(artifacts, a.Artifact)
		case PutImage:
			artifacts = append(artifacts, a.Artifact)
		}
	}
	return artifacts
}

func (s Step) String() string { return cmp.Or(s.Node, "cluster") + " " + s.Component + ": " + s.Reason }

// predict gives s the step's declared effects.
func (s Step) predict(c *state.Cluster) {
	host := c.Hosts[s.Host].Get()
	for _, action := range s.Actions {
		action.effect(c, host)
	}
	if s.Until != nil {
		s.Until.effect(c, host)
	}
}

// Approval is what the operator agreed to: the hosts and impacts of a plan.
type Approval struct {
	nodes   map[string]bool
	impacts map[Key]Impact
}

// Approve covers the given steps.
func Approve(steps []Step) Approval {
	a := Approval{map[string]bool{}, map[Key]Impact{}}
	for _, step := range steps {
		a.nodes[step.Node] = true
		if step.Impact.exceeds(cmp.Or(a.impacts[step.Key()], None)) {
			a.impacts[step.Key()] = step.Impact
		}
	}
	return a
}

// Covers says whether a step stays within what was approved.
func (a Approval) Covers(step Step) bool {
	return step.Waits() || a.nodes[step.Node] && !step.Impact.exceeds(cmp.Or(a.impacts[step.Key()], None))
}
