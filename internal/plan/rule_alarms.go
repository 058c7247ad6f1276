package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/state"
)

// holdUnderAlarm holds back the rules that write to the API while etcd takes no writes.
// It refuses nothing, since the rules before it are how a quota is raised. Its
// notes keep the run from passing as done.
func holdUnderAlarm(v *View) Verdict { return Verdict{hold: len(v.alarms()) > 0} }

// quietForUpgrade keeps a change of versions from starting under an alarm.
func quietForUpgrade(v *View) []Refusal {
	if v.due == nil || len(v.alarms()) == 0 {
		return nil
	}
	return []Refusal{{
		Code:   CodeEtcdFull,
		Reason: "cannot change versions while etcd has a " + v.alarms()[0].Kind + " alarm",
		Remedy: "Set the versions back, and clear it first: slipway status says how",
	}}
}

// corruption returns nil unless a CORRUPT alarm is why etcd cannot be read.
func (v *Snapshot) corruption() *state.Corruption {
	c, _ := errors.AsType[*state.Corruption](v.Observed.Etcd.Cause())
	return c
}

// uncorrupted refuses what would only wait for members that cannot become healthy. A restore or recovery replaces their data.
func uncorrupted(v *View) []Refusal {
	c := v.corruption()
	if c == nil {
		return nil
	}
	return []Refusal{{Code: CodeEtcdCorrupt, Reason: "etcd cannot be read: " + c.Reason(), Remedy: c.Remedy()}}
}

// blamed says that a CORRUPT alarm names the host's member.
func blamed(v *View, h *Host) bool {
	c := v.corruption()
	return c != nil && slices.Contains(c.Blamed, h.Name)
}

// mayBeCorrupt says that the host's member is on either side of the difference that a CORRUPT alarm reports.
func mayBeCorrupt(v *View, h *Host) bool {
	c := v.corruption()
	return blamed(v, h) || c != nil && c.Leader == h.Name
}

func (v *Snapshot) alarms() []state.Alarm {
	if etcd := v.Observed.Etcd.Get(); etcd != nil {
		return etcd.Alarms
	}
	return nil
}

func (v *Snapshot) outOfSpace() bool {
	return slices.ContainsFunc(v.alarms(), func(a state.Alarm) bool { return a.Kind == state.NoSpace })
}

func alarmNotes(v *View) []Note {
	var notes []Note
	for _, a := range v.alarms() {
		name := fmt.Sprintf("member %x", a.Member)
		for _, m := range v.Observed.Etcd.Get().Members {
			if m.ID == a.Member {
				name = cmp.Or(m.Name, name)
			}
		}
		code, remedy := CodeEtcdFull, "To clear it: slipway etcd defrag"
		if a.Kind == state.Corrupt {
			code, remedy = CodeEtcdCorrupt, v.Observed.Etcd.Get().Corruption().Remedy()
		}
		notes = append(notes, Note{
			Code: code, Remedy: remedy,
			Node: name, LeftOut: v.scope.HasAllComponents(),
			Message: fmt.Sprintf("etcd on %s has raised a %s alarm, so the API takes no writes. %s", name, a.Kind, remedy),
		})
	}
	return notes
}

// crowdedPercent of its quota is the most that a database should take.
const crowdedPercent = 80

const raiseQuota = "Delete objects, or raise components.etcd.args.quota-backend-bytes and run slipway apply"

func crowds(size, quota int64) bool {
	return quota > 0 && 100*float64(size)/float64(quota) > crowdedPercent
}

// Crowded names the members whose databases are near their quota.
func Crowded(etcd *state.Etcd) []Note {
	if etcd == nil {
		return nil
	}
	var notes []Note
	for _, m := range etcd.Members {
		if !crowds(m.Size, m.Quota) {
			continue
		}
		remedy := "To shrink it: slipway etcd defrag"
		if crowds(m.InUse, m.Quota) {
			remedy = "If slipway etcd defrag does not shrink it, that is live data. " + raiseQuota
		}
		notes = append(notes, Note{
			Code:    CodeEtcdFull,
			Remedy:  remedy,
			Node:    m.Name,
			Message: fmt.Sprintf("etcd's database on %s takes %d%% of its quota of %d MiB. %s", m.Name, m.Size*100/m.Quota, m.Quota>>20, remedy),
		})
	}
	return notes
}
