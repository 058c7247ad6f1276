package converge

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// FitAddons refuses, before anything changes, what needs a consent of its own or could never be applied.
func FitAddons(v *desired.View) []plan.Refusal {
	var refusals []plan.Refusal
	for _, a := range v.Addons().Pending {
		found := v.Observed.Addons[a.Name]
		data := lists.Filter(found.Prunes, state.AddonObject.HoldsData)
		if len(data) > 0 && !v.Policy.Allow.PruneData {
			refusals = append(refusals, plan.Refusal{
				Code: plan.CodeNeedsPruneData,
				Reason: fmt.Sprintf("the add-on %s would delete %s, and with that the data in it",
					a.Name, plan.JoinObjects(data, len(data))),
				Remedy: "To accept it: --allow prune-data. " +
					"To keep it, first apply it with the annotation " + state.KeepAnnotation + ": keep",
			})
		}
		if len(found.Clashes) > 0 {
			refusals = append(refusals, plan.Refusal{
				Code: plan.CodeAddonConflict,
				Reason: fmt.Sprintf("the add-on %s has %s, which Slipway keeps itself",
					a.Name, plan.JoinObjects(found.Clashes, len(found.Clashes))),
				Remedy: "Take that out of the add-on, and set it under dns or components",
			})
		}
	}
	return refusals
}

// addonComesFirst says that the cluster may need an add-on's change to become ready: it brings the
// pod network or the cloud controller, or it corrects one that is there.
func addonComesFirst(v *desired.View) bool {
	_, network := v.NetworkAddon()
	if len(v.Addons().Pending) > 0 && slices.ContainsFunc(v.Managed, func(h *snapshot.Host) bool { return awaitsCloud(v, h) }) {
		return true
	}
	// A correction that waits for an upgrade cannot come before a Node that the upgrade waits to drain.
	holdsUpgrade := func(h *snapshot.Host) bool { return v.Lags(h) && !v.MayDrain(h) }
	waitsForNode := v.AddonsWait() && slices.ContainsFunc(v.Managed, holdsUpgrade)
	return network || !waitsForNode && slices.ContainsFunc(v.Addons().Pending, v.Addons().Corrects)
}

// uninitializedTaint is on the Node of a kubelet with cloud-provider=external until a cloud controller has seen to it.
const uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// awaitsCloud says that a host can run no CoreDNS until the cloud controller runs.
func awaitsCloud(v *desired.View, h *snapshot.Host) bool {
	return slices.ContainsFunc(v.Node(h).Taints, func(t state.Taint) bool { return t.Key == uninitializedTaint })
}

// ApplyUserAddons goes through the list, one at a time, once the cluster itself is up to date.
func ApplyUserAddons(v *desired.View) plan.Verdict {
	addons := v.Addons()
	if len(addons.InTurn()) == 0 || len(v.Run.Running) > 0 || v.AddonsWait() || slices.ContainsFunc(v.Managed, v.Unsettled) {
		return plan.Verdict{}
	}
	return plan.Offer(addons.Step(addons.Next()))
}
