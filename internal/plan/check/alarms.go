package check

import (
	"cmp"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Uncorrupted refuses what would only wait for members that cannot become healthy. A restore or recovery replaces their data.
func Uncorrupted(v *desired.View) []plan.Refusal {
	c := v.Corruption()
	if c == nil {
		return nil
	}
	return []plan.Refusal{{Code: plan.CodeEtcdCorrupt, Reason: "etcd cannot be read: " + c.Reason(), Remedy: c.Remedy()}}
}

// AlarmNotes names each alarm that etcd has raised.
func AlarmNotes(v *desired.View) []plan.Note {
	var notes []plan.Note
	for _, a := range v.Alarms() {
		name := fmt.Sprintf("member %x", a.Member)
		for _, m := range v.Observed.Etcd.Get().Members {
			if m.ID == a.Member {
				name = cmp.Or(m.Name, name)
			}
		}
		code, remedy := plan.CodeEtcdFull, "To clear it: slipway etcd defrag"
		if a.Kind == state.Corrupt {
			code, remedy = plan.CodeEtcdCorrupt, v.Observed.Etcd.Get().Corruption().Remedy()
		}
		notes = append(notes, plan.Note{
			Code: code, Remedy: remedy,
			Node: name, Skipped: v.Scope.HasAllComponents(),
			Message: fmt.Sprintf("etcd on %s has raised a %s alarm, so the API takes no writes. %s", name, a.Kind, remedy),
		})
	}
	return notes
}

// crowdedPercent of its quota is the most that a database should take.
const crowdedPercent = 80

// RaiseQuota is the remedy for a database that is full of live data.
const RaiseQuota = "Delete objects, or raise components.etcd.args.quota-backend-bytes and run slipway apply"

// Crowds says that a size is near its quota.
func Crowds(size, quota int64) bool {
	return quota > 0 && 100*float64(size)/float64(quota) > crowdedPercent
}

// Crowded names the members whose databases are near their quota.
func Crowded(etcd *state.Etcd) []plan.Note {
	if etcd == nil {
		return nil
	}
	var notes []plan.Note
	for _, m := range etcd.Members {
		if !Crowds(m.Size, m.Quota) {
			continue
		}
		remedy := plan.CodeEtcdFull.Remedy("")
		if Crowds(m.InUse, m.Quota) {
			remedy = "If slipway etcd defrag does not shrink it, that is live data. " + RaiseQuota
		}
		notes = append(notes, plan.Note{
			Code:   plan.CodeEtcdFull,
			Remedy: remedy,
			Node:   m.Name,
			Message: fmt.Sprintf("etcd's database on %s takes %d%% of its quota of %d MiB. %s",
				m.Name, m.Size*100/m.Quota, m.Quota>>20, remedy),
		})
	}
	return notes
}

// RoomToDefragment refuses to defragment a member whose disk has no room for a copy of so many bytes.
func RoomToDefragment(h *snapshot.Host, size int64) []plan.Refusal {
	if lack := h.LacksRoom(layout.EtcdData, size); lack != "" {
		reason := "cannot defragment etcd on " + h.Name + ": " + lack
		return []plan.Refusal{plan.Refuse(plan.CodeDiskFull, h.Name, reason, "Free some space there")}
	}
	return nil
}
