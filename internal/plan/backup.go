package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Archive streams a verified snapshot and the keys from the step's host into a backup, with these records.
type Archive struct {
	Roster *state.Roster
	Course *state.Course
}

func (Archive) Predict(*state.Cluster, *state.Host) {}

// Retain removes all but the newest backups from where the run has put one.
type Retain struct{ Keep int }

func (Retain) Predict(*state.Cluster, *state.Host) {}

// BackupRequest is a backup command.
type BackupRequest struct {
	// To names where it goes, for people.
	To string
	// Keep is how many backups stay there, or 0 for all.
	Keep int
}

// Retain follows the backup.
func (r BackupRequest) Retain(v *View) Verdict {
	step := Step{Kind: KindRetention, Reason: fmt.Sprintf("keep the newest %d", r.Keep), Impact: None, Actions: []Action{Retain{r.Keep}}}
	if r.Keep == 0 || v.run.Has(step.Key()) {
		return Verdict{}
	}
	return Verdict{steps: []Step{step}}
}

// Take chooses the host to take a backup on, among those whose etcd serves: one
// with the newest keys and applied spec, and if possible not the leader, whose disk
// every write waits for.
func (r BackupRequest) Take(v *View) Verdict {
	if taken := len(v.run.Done) > 0; taken || len(v.run.Running) > 0 {
		return Verdict{hold: !taken}
	}
	var fit []*Host
	var why strings.Builder
	for _, h := range v.controlPlane {
		if reason := unfitForBackup(v, h); reason != "" {
			fmt.Fprintf(&why, "\n  %s: %s", h.Name, reason)
		} else {
			fit = append(fit, h)
		}
	}
	if len(fit) == 0 {
		return Verdict{refusals: []Refusal{{
			Code:   CodeEtcdUnavailable,
			Reason: "no control-plane host can take a backup" + why.String(),
			Remedy: "slipway status shows what is wrong, and slipway apply mends what it can",
		}}}
	}
	best := slices.MinFunc(fit, func(a, b *Host) int {
		return cmp.Or(cmp.Compare(b.facts.Identity.Serial, a.facts.Identity.Serial),
			cmp.Compare(b.facts.Applied.Serial, a.facts.Applied.Serial), cmp.Compare(v.leadsEtcd(a), v.leadsEtcd(b)))
	})
	archive := Archive{v.roster, v.recordedCourse}
	return Verdict{steps: []Step{best.step(KindBackup, "take a snapshot of etcd, verify it, and write it with the keys, encrypted, to "+r.To, archive)}, hold: true}
}

func unfitForBackup(v *View, h *Host) string {
	switch {
	case h.facts == nil:
		return h.cause.Error()
	case !v.holds(h) || h.facts.Applied == nil:
		return "it does not hold the cluster"
	case !v.isCurrent(h) || h.facts.Swapping != nil || !h.serves(component.Etcd):
		return "its etcd is not serving"
	case !h.facts.HoldsKeys():
		return "its keys are not the ones that the cluster recorded"
	case h.facts.NewKeys != nil && h.facts.NewKeys.Serial > h.facts.Identity.Serial:
		return "it is between two stages of a rotation"
	}
	return h.lacksRoom(layout.Records, h.facts.EtcdSize)
}

// leadsEtcd is 1 for the leader's host, and otherwise 0.
func (v *Snapshot) leadsEtcd(h *Host) int {
	if m := v.Observed.Etcd.Get().Find(h.member()); m != nil && m.Leader {
		return 1
	}
	return 0
}

// lacksRoom says why a copy of the database would fill a folder's disk, or "".
func (h *Host) lacksRoom(folder string, size int64) string {
	if disk, known := h.facts.Disks[folder]; known && disk.Free < size+diskMargin {
		return fmt.Sprintf("%s has %d MiB free, and a copy of etcd's database takes %d MiB and must leave %d MiB", folder, disk.Free>>20, size>>20, diskMargin>>20)
	}
	return ""
}
