// Package loop runs an operation's steps. It decides when to observe, what to start, and what a failure means, and
// does no I/O: a World does that. The engine's world is real hosts, and the simulator's is a model of them.
package loop

import (
	"context"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// World is what the loop observes and acts on. Only the loop's own goroutine calls it.
type World interface {
	// Observe reads some hosts, with etcd and the API. With nil hosts it reads everything.
	Observe(ctx context.Context, known state.Cluster, hosts []netip.Addr) Observation
	// Start begins the tasks, and does not wait for them.
	Start(ctx context.Context, known state.Cluster, tasks []Task)
	// Await returns once some task has ended, with all that have.
	Await() []Outcome
	// Cancel cuts a task short. It still has an outcome.
	Cancel(id int, cause error)

	// Cut says that a connection to some host has ended, and has not been made again or given up.
	Cut() bool
	// Reconnect logs in to those hosts again and takes their locks, while no task runs. It returns why for each
	// that stays away. The error is for a lock that another run holds.
	Reconnect(ctx context.Context, known state.Cluster) (lost []error, _ error)
	// Connected says that a host has a connection.
	Connected(netip.Addr) bool
	// CheckAlone fails if another run has had the locks since this one began, whose work this one might undo.
	CheckAlone(ctx context.Context, known state.Cluster) error
}

// Task is a step to carry out.
type Task struct {
	// ID is unique within the run.
	ID   int
	Step plan.Step
	// Then says what to observe once the step has succeeded.
	Then Extent
}

// Extent is how much of the cluster an observation covers.
type Extent int

// The extents, smallest first.
const (
	Nothing Extent = iota
	// Hosts is some of the hosts. After a step, it is that step's own.
	Hosts
	// HostsAndCluster adds etcd and the API.
	HostsAndCluster
	Everything
)

// Observation is a part of the cluster's state.
type Observation struct {
	state.Cluster
	Extent Extent
	// Stamp orders observations by when they were asked for. It is above zero.
	Stamp int64
}

// Outcome is how a task has ended.
type Outcome struct {
	ID  int
	Err error
	// FailedIn is the first action that has failed. It is nil if the step has failed in its wait.
	FailedIn action.Action
	// Restarting says that the host has a restart whose end has not been heard of.
	Restarting bool
	// After is what the task was asked to observe.
	After Observation
}

// Rejection is the error for something that did not become healthy with its new configuration.
type Rejection string

func (e Rejection) Error() string { return string(e) }
