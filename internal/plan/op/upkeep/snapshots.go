package upkeep

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/preflight"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

const (
	// The snapshots take at most a fifth of their disk, unless a single one is larger.
	budgetShare = 5
	// They leave a twentieth of it free above the kubelet's threshold, for what grows between two rounds.
	headroomShare = 20
)

// DueSnapshots has a chore for each voter that is to take a snapshot, or to drop some.
func DueSnapshots(v *desired.View) (chores []Chore) {
	for _, h := range v.Managed {
		if verdict := snapshotsOn(v, h); len(verdict.Steps)+len(verdict.Refusals) > 0 {
			chores = append(chores, Chore{Snapshot, h.Name, h.IP()})
		}
	}
	return chores
}

// KeepSnapshots takes the snapshot that is due on the run's host, and drops those that have no place.
func KeepSnapshots(v *desired.View) plan.Verdict {
	if len(v.Managed) == 0 || len(v.Run.Running) > 0 {
		return plan.Verdict{}
	}
	return snapshotsOn(v, v.Managed[0])
}

func snapshotsOn(v *desired.View, h *snapshot.Host) plan.Verdict {
	if !v.IsVoter(h) {
		return plan.Verdict{}
	}
	schedule, now := v.Goal.Cluster.Upkeep.Snapshots, v.Began[h.IP()]
	due := now.Sub(check.NewestSnapshot(h.Facts)) >= schedule.Interval()
	shelf, unfit := shelfOf(h), check.UnfitForSnapshot(v, h)
	drop, fits := shelf.makeRoom(h.Facts.EtcdSize)
	if takes := due && fits && unfit == ""; !takes {
		drop = 0
	}
	if drop = max(drop, shelf.excess(schedule.Kept())); drop > 0 {
		names := lists.Map(shelf.snapshots[:drop], func(s state.ScheduledSnapshot) string { return s.Name })
		return plan.Offer(h.Step(plan.KindPrune, "remove "+plan.BaseNames(names), action.Prune{Snapshots: names}))
	}
	refuse := func(code plan.Code, why, remedy string) plan.Verdict {
		return plan.Verdict{Refusals: []plan.Refusal{plan.Refuse(code, h.Name, h.Name+" cannot take a snapshot: "+why, remedy)}}
	}
	switch {
	case !due:
		return plan.Verdict{}
	case !fits:
		return refuse(plan.CodeDiskFull, "it would bring "+layout.Records+" near the kubelet's eviction threshold", "Free some space there")
	case unfit != "":
		return refuse(plan.CodeEtcdUnavailable, unfit, "slipway status shows what is wrong")
	}
	return plan.Offer(h.SnapshotStep(state.Snapshot{Name: state.ScheduledName(now), Kubernetes: v.DataVersion()}))
}

// shelf is a host's scheduled snapshots, with the disk that they are on.
type shelf struct {
	// snapshots are in the order in which they go.
	snapshots []state.ScheduledSnapshot
	disk      state.Disk
	// evictsBelow is the free space below which the kubelet evicts pods.
	evictsBelow int64
}

func shelfOf(h *snapshot.Host) shelf {
	postdated := func(s state.ScheduledSnapshot) bool { return check.IsPostdated(s, h.Facts) }
	s := shelf{
		snapshots: slices.Concat(lists.Filter(h.Facts.Scheduled, postdated), lists.Without(h.Facts.Scheduled, postdated)),
		disk:      h.Facts.Disks[layout.Records],
	}
	var folders []string
	for folder, disk := range h.Facts.Disks {
		if disk.Device == s.disk.Device {
			folders = append(folders, folder)
		}
	}
	s.evictsBelow = preflight.MustStayFree(h, s.disk, folders)
	return s
}

// after returns the free space and the snapshots' size once so many have been dropped.
func (s shelf) after(drop int) (free, used int64) {
	free = s.disk.Free
	for i, snapshot := range s.snapshots {
		if i < drop {
			free += snapshot.Size
		} else {
			used += snapshot.Size
		}
	}
	return free, used
}

func (s shelf) floor() int64 { return s.evictsBelow + s.disk.Size/headroomShare }

// makeRoom returns how many must go before a new one is taken. The newest stays until its successor is verified.
func (s shelf) makeRoom(size int64) (drop int, fits bool) {
	for drop := range max(1, len(s.snapshots)) {
		if free, _ := s.after(drop); free-size >= s.floor() {
			return drop, true
		}
	}
	return 0, false
}

// excess returns how many are beyond the count, the budget or the disk. The last one goes only if that averts an eviction.
func (s shelf) excess(keep int) int {
	last := len(s.snapshots) - 1
	for drop := max(0, len(s.snapshots)-keep); drop < last; drop++ {
		if free, used := s.after(drop); free >= s.floor() && used <= s.disk.Size/budgetShare {
			return drop
		}
	}
	withLast, _ := s.after(last)
	withNone, _ := s.after(last + 1)
	if withLast < s.evictsBelow+snapshot.DiskMargin && withNone >= s.evictsBelow+snapshot.DiskMargin {
		return last + 1
	}
	return max(0, last)
}
