package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// UnfitForSnapshot says why a host cannot save etcd's data with the keys that belong to it, or "".
func UnfitForSnapshot(v *desired.View, h *snapshot.Host) string {
	switch {
	case h.Facts == nil:
		return h.Cause.Error()
	case !v.Holds(h) || h.Facts.Applied == nil:
		return "it does not hold the cluster"
	case !v.IsCurrent(h) || h.Facts.Restarting != nil || !h.Serves(component.Etcd):
		return "its etcd is not serving"
	case !h.Facts.HoldsKeys():
		return "its keys are not the ones that the cluster recorded"
	case h.Facts.NewKeys != nil && h.Facts.NewKeys.Serial > h.Facts.Identity.Serial:
		return "it is between two stages of a rotation"
	}
	return h.LacksRoom(layout.Records, h.Facts.EtcdSize)
}

// NewestSnapshot is when a host last took a scheduled snapshot, or the zero value. One that is dated in the
// future was taken by a wrong clock, and does not count.
func NewestSnapshot(h *state.Host) time.Time {
	for _, s := range slices.Backward(h.Scheduled) {
		if !IsPostdated(s, h) {
			return s.Taken
		}
	}
	return time.Time{}
}

// IsPostdated says that a snapshot is dated in its host's future.
func IsPostdated(s state.ScheduledSnapshot, h *state.Host) bool {
	return s.Taken.Sub(h.Now) > pki.MaxBackdate
}

// OverdueSnapshot says why a host's newest snapshot is overdue, or "". An upkeep that has just started gets a minute to
// catch up, and longer for the host's first.
func OverdueSnapshot(v *desired.View, h *snapshot.Host) string {
	every := v.Goal.Cluster.Upkeep.Snapshots.Interval()
	grace, newest := min(every/2, time.Hour), NewestSnapshot(h.Facts)
	daemon, installed := h.Facts.Processes[component.Upkeep]
	patience := min(grace, time.Minute)
	if newest.IsZero() {
		patience = grace
	}
	switch {
	case !installed, !v.Goal.Cluster.Upkeep.Runs(), daemon.Running && daemon.Age < patience:
		return ""
	case newest.IsZero():
		return h.Name + " has no scheduled snapshot of etcd"
	case h.Facts.Now.Sub(newest) > every+grace:
		return fmt.Sprintf("the newest snapshot of etcd on %s is overdue: it is from %s", h.Name, newest.UTC().Format(plan.DateLayout))
	}
	return ""
}
