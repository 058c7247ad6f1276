// Package instance describes a run of a process in the same terms for systemd's units and for static pods.
package instance

import (
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Run is the latest run of a unit or static pod.
type Run struct {
	state.Process
	// ID differs from run to run. For a pod it is that of the container.
	ID string
	// Done says that a unit's program has ended by itself, and succeeded.
	Done bool
	// Crashed says that a pod's container has run and ended.
	Crashed bool
	// Ended counts the runs that have stopped by themselves.
	Ended int
	// Exited says when each of those began, as far as a pod's runtime still has them.
	Exited []time.Time
}

// EndedBefore counts the runs that ended and had begun before the given time, since those are no crashes of what
// was started then. They exist because a pod that returns to an earlier manifest continues that manifest's count.
func (r Run) EndedBefore(began time.Time) int {
	return r.Ended - len(slices.DeleteFunc(slices.Clone(r.Exited), began.After))
}
