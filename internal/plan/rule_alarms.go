package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/state"
)

// alarms holds back the rules that write to the API while etcd takes no writes.
// It refuses nothing, since the rules before it are how a quota is raised. Its
// notes keep the run from passing as done.
func alarms(v *view) verdict { return verdict{hold: len(v.raised()) > 0} }

// quietForUpgrade keeps a change of versions from starting under an alarm.
func quietForUpgrade(v *view) []Refusal {
	if v.due == nil || len(v.raised()) == 0 {
		return nil
	}
	return []Refusal{{
		Code:   CodeEtcdFull,
		Reason: "cannot change versions while etcd has a " + v.raised()[0].Kind + " alarm",
		Remedy: "Set the versions back, and clear it first: slipway status says how",
	}}
}

// corruption returns nil unless a CORRUPT alarm is why etcd cannot be read.
func (v *Snapshot) corruption() *state.Corruption {
	c, _ := errors.AsType[*state.Corruption](v.state.Etcd.Cause())
	return c
}

// uncorrupted refuses what would only wait for members that cannot become healthy. A restore or recovery replaces their data.
func uncorrupted(v *view) []Refusal {
	c := v.corruption()
	if c == nil {
		return nil
	}
	return []Refusal{{Code: CodeEtcdCorrupt, Reason: "etcd cannot be read: " + c.Reason(), Remedy: c.Remedy()}}
}

// blamed says that a CORRUPT alarm names the host's member.
func (v *view) blamed(h *host) bool {
	c := v.corruption()
	return c != nil && slices.Contains(c.Blamed, h.Name)
}

// mayBeCorrupt says that the host's member is on either side of the difference that a CORRUPT alarm reports.
func (v *view) mayBeCorrupt(h *host) bool {
	c := v.corruption()
	return v.blamed(h) || c != nil && c.Leader == h.Name
}

func (v *Snapshot) raised() []state.Alarm {
	if etcd := v.state.Etcd.Get(); etcd != nil {
		return etcd.Alarms
	}
	return nil
}

func (v *Snapshot) outOfSpace() bool {
	return slices.ContainsFunc(v.raised(), func(a state.Alarm) bool { return a.Kind == state.NoSpace })
}

func (v *view) alarmNotes() []Note {
	var notes []Note
	for _, a := range v.raised() {
		name := fmt.Sprintf("member %x", a.Member)
		for _, m := range v.state.Etcd.Get().Members {
			if m.ID == a.Member {
				name = cmp.Or(m.Name, name)
			}
		}
		code, remedy := CodeEtcdFull, "To clear it: slipway etcd defrag"
		if a.Kind == state.Corrupt {
			code, remedy = CodeEtcdCorrupt, v.state.Etcd.Get().Corruption().Remedy()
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
