package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
)

const seeStatus = "slipway status shows what is unhealthy"

// hostsDone refuses to call a run done while some host differs from the file.
func hostsDone(v *View) []Refusal {
	for _, h := range v.managed {
		lostData := v.bootstrapped && !h.facts.EtcdData && v.isVoter(h) && v.Observed.Etcd.Get() == nil
		if lostData && !v.scope.SkipsEdits {
			return []Refusal{noCopyFor(v, h)}
		}
		if names := v.unwanted(h); names != nil {
			return []Refusal{{CodeDrift, h.Name, fmt.Sprintf("%s still runs %s, which the file no longer has", h.Name, strings.Join(names, ", ")), "Run slipway apply first"}}
		}
		for _, c := range v.changes(h) {
			differs := !c.upToDate() && !v.awaitsStage(h, c)
			lags := c.Name == component.Kubelet && v.lags(h) && !v.scope.SkipsEdits
			if v.inScope(c) && (differs || lags) {
				return []Refusal{{CodeUnhealthy, h.Name, fmt.Sprintf("%s on %s is not in order, and no step can mend it", c.Name, h.Name), seeStatus}}
			}
		}
	}
	return nil
}

// clusterReadable refuses to call a run done while etcd or the API cannot be read.
func clusterReadable(v *View) []Refusal {
	if cause := cmp.Or(v.Observed.Etcd.Cause(), v.Observed.API.Cause()); cause != nil {
		return []Refusal{{Code: CodeAPIUnavailable, Reason: "the cluster cannot be read: " + cause.Error(), Remedy: seeStatus}}
	}
	return nil
}

// addonsDone refuses to call a run done while an add-on waits.
func addonsDone(v *View) []Refusal {
	pending := v.pendingAddons()
	if len(pending) == 0 {
		return nil
	}
	return []Refusal{{
		Code:   CodeUnhealthy,
		Reason: "the add-on " + pending[0].Name + " waits for the cluster, which no step can bring in order",
		Remedy: seeStatus,
	}}
}
