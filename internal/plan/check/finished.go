package check

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

const seeStatus = "slipway status shows what is unhealthy"

// HostsDone refuses to call a run done while some host differs from the file.
func HostsDone(v *desired.View) []plan.Refusal {
	for _, h := range v.Managed {
		lostData := v.Bootstrapped && !h.Facts.EtcdData && v.IsVoter(h) && v.Observed.Etcd.Get() == nil
		if lostData && !v.Scope.SkipsEdits {
			return []plan.Refusal{noCopyFor(v, h)}
		}
		if names := v.Unwanted(h); names != nil {
			reason := fmt.Sprintf("%s still runs %s, which the file no longer has", h.Name, strings.Join(names, ", "))
			return []plan.Refusal{plan.Refuse(plan.CodeDrift, h.Name, reason, "Run slipway apply first")}
		}
		for _, c := range v.Changes(h) {
			differs := !c.UpToDate() && !v.AwaitsStage(h, c)
			lags := c.Name == component.Kubelet && v.Lags(h) && !v.Scope.SkipsEdits
			if v.InScope(c) && (differs || lags) {
				reason := fmt.Sprintf("%s on %s is not up to date, and no step can repair it", c.Name, h.Name)
				return []plan.Refusal{plan.Refuse(plan.CodeUnhealthy, h.Name, reason, seeStatus)}
			}
		}
	}
	return nil
}

// ClusterReadable refuses to call a run done while etcd or the API cannot be read.
func ClusterReadable(v *desired.View) []plan.Refusal {
	if cause := cmp.Or(v.Observed.Etcd.Cause(), v.Observed.API.Cause()); cause != nil {
		return []plan.Refusal{{Code: plan.CodeAPIUnavailable, Reason: "the cluster cannot be read: " + cause.Error(), Remedy: seeStatus}}
	}
	return nil
}

// AddonsDone refuses to call a run done while an add-on waits.
func AddonsDone(v *desired.View) []plan.Refusal {
	pending := v.Addons().Pending
	if len(pending) == 0 {
		return nil
	}
	return []plan.Refusal{{
		Code:   plan.CodeUnhealthy,
		Reason: "the add-on " + pending[0].Name + " waits for the cluster, which no step can repair",
		Remedy: seeStatus,
	}}
}
