package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Backup chooses the host to take a backup on, among those whose etcd serves: one
// with the newest keys and applied spec, and if possible not the leader, whose disk
// every write waits for.
func Backup(c *spec.Cluster, s state.Cluster, serving []netip.Addr) (Step, error) {
	v := New(Goal{Cluster: c}).newView(s, Run{})
	if refusals := v.strangers(); len(refusals) > 0 {
		return Step{}, Refused(refusals)
	}
	var fit []*host
	var why strings.Builder
	for _, h := range v.controlPlane {
		if reason := v.unfitForBackup(h, serving); reason != "" {
			fmt.Fprintf(&why, "\n  %s: %s", h.Name, reason)
		} else {
			fit = append(fit, h)
		}
	}
	if len(fit) == 0 {
		return Step{}, Refused([]Refusal{{
			Code:   CodeEtcdUnavailable,
			Reason: "no control-plane host can take a backup" + why.String(),
			Remedy: "slipway status shows what is wrong, and slipway apply mends what it can",
		}})
	}
	best := slices.MinFunc(fit, func(a, b *host) int {
		return cmp.Or(cmp.Compare(b.facts.Identity.Serial, a.facts.Identity.Serial),
			cmp.Compare(b.facts.Applied.Serial, a.facts.Applied.Serial), cmp.Compare(v.leadsEtcd(a), v.leadsEtcd(b)))
	})
	return best.step("backup", "take a snapshot of etcd, and verify it"), nil
}

func (v *view) unfitForBackup(h *host, serving []netip.Addr) string {
	switch {
	case h.facts == nil:
		return h.cause.Error()
	case !v.holds(h) || h.facts.Applied == nil:
		return "it does not hold the cluster"
	case !slices.Contains(serving, h.IP()):
		return "its etcd is not serving"
	case !h.facts.HoldsKeys():
		return "its keys are not the ones that the cluster recorded"
	case h.facts.NewKeys != nil && h.facts.NewKeys.Serial > h.facts.Identity.Serial:
		return "it is between two stages of a rotation"
	}
	return h.lacksRoom(layout.Records, h.facts.EtcdSize)
}

// leadsEtcd is 1 for the leader's host, and otherwise 0.
func (v *view) leadsEtcd(h *host) int {
	if m := v.state.Etcd.Get().Find(h.member()); m != nil && m.Leader {
		return 1
	}
	return 0
}

// lacksRoom says why a copy of the database would fill a folder's disk, or "".
func (h *host) lacksRoom(folder string, size int64) string {
	if disk, known := h.facts.Disks[folder]; known && disk.Free < size+diskMargin {
		return fmt.Sprintf("%s has %d MiB free, and a copy of etcd's database takes %d MiB and must leave %d MiB", folder, disk.Free>>20, size>>20, diskMargin>>20)
	}
	return ""
}
