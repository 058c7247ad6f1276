package converge

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// RepairRecords clears what cannot be read. The rules of the other records then find a host that
// lacks one. The queue has no such rule, so its copies are made here.
func RepairRecords(v *desired.View) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.Reachable {
		switch {
		case v.Disrupted[h.IP()] || !h.Managed && !v.Holds(h):
		case len(h.Facts.Damaged) > 0:
			steps = append(steps, h.Step(plan.KindRecords, "repair "+plan.BaseNames(h.Facts.Damaged), action.RepairRecords{}))
		case v.LacksQueue(h):
			steps = append(steps, h.Step(plan.KindRecords, "store the queue of reboots and repairs", action.StoreQueue{Queue: v.Queued}))
		}
	}
	return plan.OfferFirst(steps...)
}

// RecordSpec stores the spec on the control-plane hosts before any of it is
// carried out.
func RecordSpec(v *desired.View) plan.Verdict {
	want := v.Goal.Applied
	want.Serial = 1
	if v.Applied != nil {
		want.FormerEndpoint, want.Suspects = formerEndpoint(v), v.Suspects()
		if v.Scope.SkipsEdits {
			want.Halted = v.Applied.Halted // a restart finishes no rollout
		}
		differs := v.Applied.Digest != want.Digest || v.Applied.Secrets != want.Secrets || v.Applied.Halted != want.Halted
		if !v.Scope.IsWhole() {
			want.Partial = v.Applied.Partial || differs
		}
		clearsSuspect := len(want.Suspects) < len(v.Applied.Suspects)
		want.Serial = v.Applied.Serial
		if differs || clearsSuspect || v.Applied.Revision != want.Revision || v.Applied.Partial != want.Partial {
			want.Serial++
		}
	}
	reason := fmt.Sprintf("store the cluster file as revision %d", want.Serial)
	return v.Replicate(plan.KindRecords, reason, action.StoreApplied{Applied: want}, func(h *state.Host) bool {
		return h.Applied != nil && h.Applied.Serial == want.Serial && h.Applied.Digest == want.Digest
	})
}

// formerEndpoint is the name that the API servers must keep although the file drops it. kube-proxy
// changes after them, and would be cut off meanwhile. The name stays until the endpoint changes
// again, since taking it away would cost a second restart of each.
func formerEndpoint(v *desired.View) string {
	api := v.Observed.API.Get()
	if api == nil || v.Applied.Digest == v.Goal.Applied.Digest {
		return v.Applied.FormerEndpoint
	}
	inUse, staysInFile := component.ProxyEndpoint(v.Goal.Cluster, api.Objects)
	switch {
	case inUse == "":
		return v.Applied.FormerEndpoint
	case staysInFile || !slices.ContainsFunc(v.Reachable, func(h *snapshot.Host) bool { return component.AnswersTo(h.Facts, inUse) }):
		return ""
	}
	return inUse
}
