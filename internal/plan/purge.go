package plan

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

// leavesOldSecrets says that a rotation has written every Secret with a new key. Their earlier
// forms are then still in etcd's history and in the free pages of its files, and so in every backup.
func leavesOldSecrets(r state.Rotation) bool {
	return r.Kind == state.RotateEncryptionKey && r.Key != "" && r.Stage == state.DropStage
}

// purgeSecrets has a step for each member whose database this run has not yet rid of the old Secrets. No observation
// tells that, so the rotation stays open until one run has done them all, and a run that is killed begins again.
func purgeSecrets(v *View) Verdict {
	var answer Verdict
	for _, m := range v.voters() {
		h := v.hostOf(m)
		if purged(v, h) {
			continue
		}
		if lack := h.lacksRoom(layout.EtcdData, h.facts.EtcdSize); lack != "" {
			answer.refusals = append(answer.refusals, Refusal{CodeDiskFull, h.Name, "cannot defragment etcd on " + h.Name + ": " + lack, "Free some space there"})
		}
		step := h.rolled(h.stepOn(component.Etcd, "compact and defragment, to erase the Secrets' old form", Compact{}, Defragment{}))
		step.Disruption.stops[component.Etcd] = true
		step.Until = Healthy{component.Etcd, v.changeOf(h, component.Etcd).Goal}
		answer.steps = append(answer.steps, step)
	}
	return answer
}

// purged says that this run has defragmented a host's member since the present stage began.
func purged(v *View, h *Host) bool {
	for _, step := range slices.Backward(v.run.Done) {
		if step.Kind == KindRotation {
			break
		}
		if step.Host == h.IP() && slices.Contains(step.Actions, Action(Defragment{})) {
			return true
		}
	}
	return false
}
