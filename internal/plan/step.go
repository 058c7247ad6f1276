package plan

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Impact is what a step costs the running cluster.
type Impact string

// The impacts, mildest first.
const (
	// None stops nothing.
	None Impact = "none"
	// Restart stops processes for a moment, and the cluster keeps serving.
	Restart Impact = "restart"
	// Drain evicts a node's pods.
	Drain Impact = "drain"
	// Membership changes who belongs to etcd, or to the cluster.
	Membership Impact = "membership"
	// Outage stops the API for a moment.
	Outage Impact = "outage"
)

func (i Impact) exceeds(other Impact) bool {
	order := []Impact{None, Restart, Drain, Membership, Outage}
	return slices.Index(order, i) > slices.Index(order, cmp.Or(other, None))
}

// Step is one piece of work. The same value is printed, approved and run, so it
// refers to contents and keys, and never holds them.
type Step struct {
	// Node is empty for work on the cluster as a whole.
	Node string
	Kind Kind
	// Names are the components that it works on, or the add-on. A step of any other kind has none.
	Names []string
	// Companions are those of its components that restart only because another of them does. Whether they must depends on
	// their health at that moment, so the other's approval covers them.
	Companions []string
	// Reason is for people. No decision reads it.
	Reason string
	Impact Impact

	// Host is where it acts. It is the zero value for a step that acts on the API.
	Host    netip.Addr
	Actions []action.Action
	// Until is nil for a step that ends with its last action.
	Until action.Condition
	// Undo is done if the step fails, unless a restart of it may still be at work.
	Undo []action.Action
	// Installs says that the host or the cluster does not have the component yet.
	Installs bool
	// Causes are the part of a restart's reason that says why.
	Causes []string
	// Revives are the static pods that start, or can be observed again, by themselves once the step is done.
	Revives []action.Healthy

	// Disruption is what the gate must know about a disruptive step.
	Disruption Disruption
	// Batch is the same for the disruptive steps that start together, and zero for any that is not rolled out.
	Batch int
	// Paces says that the step comes before a batch of restarts, and decides whether that may begin.
	Paces bool
	// MayBeOutage says that the plan names it as an outage in case a join before it fails.
	MayBeOutage bool

	// DoneBefore is how many steps had ended when it began.
	DoneBefore int
	// InRollout says that a healthy process had been restarted when it began.
	InRollout bool
	// FailedIn is the action in which it has failed. It is nil for a step that has failed in its wait.
	FailedIn action.Action
}

// ClusterStep makes a harmless step that acts on the API or on etcd, and on no one host.
func ClusterStep(kind Kind, reason string, actions ...action.Action) Step {
	return Step{Kind: kind, Reason: reason, Impact: None, Actions: actions}
}

// WaitStep makes a step that only waits for something of the whole cluster.
func WaitStep(kind Kind, reason string, until action.Condition) Step {
	return Step{Kind: kind, Reason: reason, Impact: None, Until: until}
}

// shown is a step as JSON output and saved plans have it.
type shown struct {
	Node      string `json:"node"`
	Component string `json:"component"`
	Reason    string `json:"reason"`
	Impact    Impact `json:"impact"`
}

func (s Step) asShown() shown { return shown{s.Node, s.Component(), s.Reason, s.Impact} }

// MarshalJSON has only what a person is shown.
func (s Step) MarshalJSON() ([]byte, error) { return json.Marshal(s.asShown()) }

// Disruptive says that the step stops something on a host, or changes what the
// host is to the cluster.
func (s Step) Disruptive() bool { return s.Impact != None && s.Host.IsValid() }

// Decisive says that the step may start only on fresh facts, and only if no step has failed before it.
func (s Step) Decisive() bool {
	store, _ := ActionOf[action.StoreUpgrade](s)
	// Only an observation of every host tries the data path, so nothing else shows that a wait for it is over.
	_, awaitsPaths := s.Until.(action.Carrying)
	return s.Disruptive() || s.OnAddon() || store.Opens || store.Advances || store.Raises || s.Kind == KindRotation || awaitsPaths
}

// ChangesCluster says that etcd and the API must be observed again after the step.
func (s Step) ChangesCluster() bool {
	return !s.Host.IsValid() || s.Disruptive() || s.movesMember() || s.Kind == KindRotation || s.Kind == KindRestore
}

// Component names what the step works on. It joins several components with commas.
func (s Step) Component() string {
	switch s.Kind {
	case KindComponents:
		return strings.Join(s.Names, ",")
	case KindAddon:
		return string(s.Kind) + " " + s.Names[0]
	default:
		return string(s.Kind)
	}
}

// Components lists what the step works on.
func (s Step) Components() []string {
	if s.Kind == KindComponents {
		return s.Names
	}
	return []string{s.Component()}
}

// IsOf says that the step works on one component, and on no other.
func (s Step) IsOf(name string) bool {
	return s.Kind == KindComponents && len(s.Names) == 1 && s.Names[0] == name
}

// Key is what a step works on. No two steps with one key run at once.
type Key struct{ Node, Component string }

// Key returns the step's key.
func (s Step) Key() Key { return Key{s.Node, s.Component()} }

// Waits says that the step changes nothing.
func (s Step) Waits() bool { return len(s.Actions) == 0 }

func (s Step) String() string {
	return cmp.Or(s.Node, "cluster") + " " + s.Component() + ": " + s.Reason
}

// Predict gives c the step's declared effects.
func (s Step) Predict(c *state.Cluster) {
	host := c.Hosts[s.Host].Get()
	for _, act := range s.Actions {
		act.Predict(c, host)
	}
	if s.Until != nil {
		s.Until.Predict(c, host)
	}
	for _, pod := range s.Revives {
		pod.Predict(c, host)
	}
}

// HoldsRollout says that a failed step was a drain or a gate, which only clears the way for a restart. Its failure
// shows no fault in a host, but the restarts that need it cannot go on.
func (s Step) HoldsRollout() bool {
	_, inDrain := s.FailedIn.(action.DrainNode)
	return s.Paces || inDrain
}

// Repeats says that a step is another attempt at one that failed. A drain, a join or a repair also counts as such on
// any other host, where it would probably fail in the same way and disrupt that host too.
func (s Step) Repeats(failed Step) bool {
	sameComponent := slices.ContainsFunc(s.Components(), func(name string) bool { return slices.Contains(failed.Components(), name) })
	switch {
	case Has[action.DrainNode](failed) && failed.HoldsRollout():
		return Has[action.DrainNode](s)
	case s.Disruptive():
		return sameComponent && s.Disruption.Class == failed.Disruption.Class
	}
	return sameComponent && s.Node == failed.Node && !failed.GrowsEtcd()
}

// FindsFault says that a failed step shows something to be wrong with the cluster as it is. A join that failed is undone.
func (s Step) FindsFault() bool { return !s.HoldsRollout() && !s.GrowsEtcd() }

// Faults says what a failed step has shown to be wrong.
func (s Step) Faults() []state.Fault {
	if _, awaitsLeader := s.Until.(action.Leading); awaitsLeader {
		return []state.Fault{{Component: component.ControllerManager}}
	}
	return lists.Map(s.Components(), func(name string) state.Fault { return state.Fault{Node: s.Node, Component: name} })
}
