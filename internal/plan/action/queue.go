package action

import (
	"time"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// CheckPods fails if a Node has a pod that a drain must not take. It does not ask
// the disruption budgets, some of which open only after the cordon.
type CheckPods struct {
	Node        string
	ProtectJobs bool
	// Prunes are the only pods without a controller that may go.
	Prunes []string
}

// Evict drains a node for a limited time, so that the lock is not held for the whole drain.
type Evict struct {
	Node        string
	ProtectJobs bool
	Timeout     time.Duration
	// Prunes are the only pods without a controller that may go.
	Prunes []string
	// Last says that the drain fails if pods are left after it.
	Last bool
}

// Quiesce stops the control plane's pods one by one, until the kubelet starts again.
type Quiesce struct{ Pods []string }

// Reboot reboots the host, unless it has another boot ID by now.
type Reboot struct{ BootID string }

// RunCommand runs a command of the operator's on the workstation, for a node.
type RunCommand struct {
	Command []string
	Node    clusterfile.Node
	Timeout time.Duration
}

// The effects of these are never predicted.

func (CheckPods) Predict(*state.Cluster, *state.Host)  {}
func (Evict) Predict(*state.Cluster, *state.Host)      {}
func (Quiesce) Predict(*state.Cluster, *state.Host)    {}
func (Reboot) Predict(*state.Cluster, *state.Host)     {}
func (RunCommand) Predict(*state.Cluster, *state.Host) {}
