// Package backups chooses the host to take a backup on, and has old backups removed.
package backups

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Request is a backup command.
type Request struct {
	// To names where it goes, for people.
	To string
	// Keep is how many backups stay there, or 0 for all.
	Keep int
}

// Retain has old backups removed, once the new one is written. The snapshot of an etcd that has started
// empty passes every verification, so it must be known to have the cluster's data before it displaces another.
func (r Request) Retain(v *desired.View) plan.Verdict {
	if !r.awaitsRetention(v) || doubtAboutData(v) != "" {
		return plan.Verdict{}
	}
	return plan.Offer(r.retention())
}

// Notes says why old backups are not removed.
func (r Request) Notes(v *desired.View) []plan.Note {
	doubt := doubtAboutData(v)
	if !r.awaitsRetention(v) || doubt == "" {
		return nil
	}
	return []plan.Note{{
		Code:    plan.CodeDeferred,
		Message: "no old backup is removed, since this one is not known to have the cluster's data: " + doubt,
	}}
}

func (r Request) retention() plan.Step {
	return plan.ClusterStep(plan.KindRetention, fmt.Sprintf("keep the newest %d", r.Keep), action.Retain{Keep: r.Keep})
}

func (r Request) awaitsRetention(v *desired.View) bool {
	return r.Keep > 0 && !v.Run.Has(r.retention().Key())
}

// doubtAboutData says why etcd's data is not known to be the cluster's, or "".
func doubtAboutData(v *desired.View) string {
	switch api, recorded := v.Observed.API.Get(), v.RecordedMembership().DataID; {
	case api == nil:
		return "the API cannot be read"
	case api.DataID == recorded:
		return ""
	case recorded == "":
		return "the hosts have no record of it until slipway apply has run"
	default:
		return "the API lacks the cluster's namespace kube-system"
	}
}

// Take chooses the host to take a backup on, among those whose etcd serves: one
// with the newest keys and applied spec, and if possible not the leader, whose disk
// every write waits for.
func (r Request) Take(v *desired.View) plan.Verdict {
	if taken := len(v.Run.Done) > 0; taken || len(v.Run.Running) > 0 {
		return plan.Verdict{Hold: !taken}
	}
	var fit []*snapshot.Host
	var why strings.Builder
	for _, h := range v.ControlPlane {
		if reason := check.UnfitForSnapshot(v, h); reason != "" {
			fmt.Fprintf(&why, "\n  %s: %s", h.Name, reason)
		} else {
			fit = append(fit, h)
		}
	}
	if len(fit) == 0 {
		return plan.Verdict{Refusals: []plan.Refusal{{
			Code:   plan.CodeEtcdUnavailable,
			Reason: "no control-plane host can take a backup" + why.String(),
			Remedy: "slipway status shows what is wrong, and slipway apply repairs what it can",
		}}}
	}
	best := slices.MinFunc(fit, func(a, b *snapshot.Host) int {
		return cmp.Or(cmp.Compare(b.Facts.Identity.Serial, a.Facts.Identity.Serial),
			cmp.Compare(b.Facts.Applied.Serial, a.Facts.Applied.Serial), cmp.Compare(v.LeadsEtcd(a), v.LeadsEtcd(b)))
	})
	archive := action.Archive{Membership: v.Membership, Upgrade: v.RecordedUpgrade}
	if v.Observed.API.Get() == nil {
		// Only the snapshot can then show that etcd has started empty. Its backup would be the newest, which a restore takes.
		archive.DataID, archive.Emptied = v.RecordedMembership().DataID, check.StartedEmpty(v).Err()
	}
	reason := "take a snapshot of etcd, verify it, and write it with the keys, encrypted, to " + r.To
	return plan.OfferFirst(best.Step(plan.KindBackup, reason, archive))
}
