package rotate

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// leavesOldSecrets says that a rotation has written every Secret with a new key. Their earlier
// forms are then still in etcd's history and in the free pages of its files, and so in every backup.
func leavesOldSecrets(r state.Rotation) bool {
	return r.Kind == state.RotateEncryptionKey && r.Key != "" && r.Stage == state.DropStage
}

// purgeSecrets has a step for each member whose database this run has not yet rid of the old Secrets. No observation
// tells that, so the rotation stays open until one run has done them all, and a run that is killed begins again.
func purgeSecrets(v *desired.View) plan.Verdict {
	var verdict plan.Verdict
	for _, m := range v.Voters() {
		h := v.HostOf(m)
		if purged(v, h) {
			continue
		}
		verdict.Refusals = append(verdict.Refusals, check.RoomToDefragment(h, h.Facts.EtcdSize)...)
		const reason = "compact and defragment, to erase the Secrets' old form"
		step := h.Rolled(h.StepOn(component.Etcd, reason, action.Compact{}, action.Defragment{}))
		step.Disruption.Stops[component.Etcd] = true
		step.Until = action.Healthy{Process: component.Etcd, Goal: v.ChangeOf(h, component.Etcd).Goal}
		verdict.Steps = append(verdict.Steps, step)
	}
	return verdict
}

// purged says that this run has defragmented a host's member since the present stage began.
func purged(v *desired.View, h *snapshot.Host) bool {
	for _, step := range slices.Backward(v.Run.Done) {
		if step.Kind == plan.KindRotation {
			break
		}
		if step.Host == h.IP() && plan.Has[action.Defragment](step) {
			return true
		}
	}
	return false
}
