package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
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
	Node string `json:"node"`
	// Component lists several, joined by commas, when they restart together.
	Component string `json:"component"`
	Reason    string `json:"reason"`
	Impact    Impact `json:"impact"`

	// Host is where it acts. It is the zero value for a step that acts on the API.
	Host    netip.Addr `json:"-"`
	Actions []Action   `json:"-"`
	// Until is nil for a step that ends with its last action.
	Until Condition `json:"-"`
	// Undo is done if the step fails, unless a swap of it may still be at work.
	Undo []Action `json:"-"`
	// Installs says that the host or the cluster does not have the component yet.
	Installs bool `json:"-"`
	// Causes are the part of a restart's reason that says why.
	Causes []string `json:"-"`

	// risk is what the gate must know about a disruptive step.
	risk risk
	// batch is the same for the disruptive steps that were let go together.
	batch int
	// doneBefore is how many steps had ended when it began, and inRollout says that a healthy process had been restarted by then.
	doneBefore int
	inRollout  bool
	// paces says that it comes before a batch of restarts, to say whether that may begin.
	paces bool
	// mayBeOutage says that the plan names it as an outage in case a join before it fails.
	mayBeOutage bool
	// failedIn is the action in which it failed, if it did.
	failedIn Action
	// revives are the static pods that come back, or into sight, by themselves.
	revives []Healthy
}

// Disruptive says that the step stops something on a host, or changes what the
// host is to the cluster.
func (s Step) Disruptive() bool { return s.Impact != None && s.Host.IsValid() }

// Batch is the same for the disruptive steps that start together, and zero for any that is not rolled out.
func (s Step) Batch() int { return s.batch }

// MayBeOutage says that the step is an outage if a join before it fails.
func (s Step) MayBeOutage() bool { return s.mayBeOutage }

// Decisive says that the step must rest on fresh facts, and on no failure before it.
func (s Step) Decisive() bool {
	store := s.storesCourse()
	// Only an observation of every host tries the data path, so nothing else shows that a wait for it is over.
	_, awaitsPaths := s.Until.(Carrying)
	return s.Disruptive() || s.OnAddon() || store.Opens || store.Advances || store.Raises || s.Component == rotationComponent || awaitsPaths
}

// storesCourse returns the zero value for a step that does not.
func (s Step) storesCourse() (store StoreCourse) {
	if len(s.Actions) == 1 {
		store, _ = s.Actions[0].(StoreCourse)
	}
	return store
}

// ChangesCluster says that etcd and the API must be observed again after the step.
func (s Step) ChangesCluster() bool {
	return !s.Host.IsValid() || s.Disruptive() || s.movesMember() || s.Component == rotationComponent || s.Component == restoreComponent
}

func (s Step) movesMember() bool {
	return slices.ContainsFunc(s.Actions, func(a Action) bool { _, moves := a.(MoveMember); return moves })
}

// Components lists what the step works on.
func (s Step) Components() []string { return strings.Split(s.Component, ",") }

// Files lists the files that the step writes.
func (s Step) Files() []FileRef {
	var files []FileRef
	for _, action := range s.Actions {
		switch a := action.(type) {
		case PutFiles:
			files = append(files, a.Files...)
		case Swap:
			files = append(files, a.Files...)
		}
	}
	return files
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
	for _, pod := range s.revives {
		pod.effect(c, host)
	}
}
