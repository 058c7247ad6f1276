package converge

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// RenewInPlace replaces the certificates that processes read again by themselves. It
// needs only host facts and stops nothing, so expiry cannot block its own fix.
func RenewInPlace(v *desired.View) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.Reachable {
		// A restart holds the files in its journal, and would put the old ones back.
		if !h.Managed && !halfRemoved(v, h) || h.Facts.Restarting != nil || v.Disrupted[h.IP()] {
			continue
		}
		var certs []state.Certificate
		if h.Managed {
			for _, c := range v.Changes(h) {
				certs = append(certs, c.Renew...)
			}
		}
		if certs = append(certs, retiringRenewals(v, h)...); len(certs) > 0 {
			step := v.InPlaceStep(h, certs)
			// No other step waits for the servers of a host on its way out, or for an etcd that is to restart.
			for _, name := range []string{component.Etcd, component.APIServer} {
				p := h.Facts.Processes[name]
				unawaited := h.Retiring() || h.Removed || name == component.Etcd && renewalFixes(v, h, v.ChangeOf(h, name))
				if p.Running && v.IsVoter(h) && unawaited {
					step.Revives = append(step.Revives, action.Healthy{Process: name, Goal: state.Goal{Fingerprint: p.Fingerprint}})
				}
			}
			steps = append(steps, step)
		}
	}
	return plan.OfferFirst(steps...)
}

// halfRemoved says that a host's removal is on record, and that an etcd which is down still counts on its vote.
func halfRemoved(v *desired.View, h *snapshot.Host) bool {
	return h.Removed && !h.InMaintenance() && v.IsCurrent(h) && v.IsVoter(h) && v.Observed.Etcd.Get() == nil
}

// renewalFixes says that a process with changes to come serves again, as it is, once
// its expired certificates are renewed.
func renewalFixes(v *desired.View, h *snapshot.Host, c *desired.Change) bool {
	return c.Launches() && !c.Expired && slices.ContainsFunc(c.Renew, func(cert state.Certificate) bool { return v.HasLapsed(h, cert) })
}

// retiringRenewals keeps the member of a host on its way out in the quorum. No component
// wants its certificates any more, so they are renewed as they are.
func retiringRenewals(v *desired.View, h *snapshot.Host) []state.Certificate {
	if !h.Retiring() && !h.Removed {
		return nil
	}
	return lists.Filter(h.PKICertificates(), func(cert state.Certificate) bool { return v.HasLapsed(h, cert) })
}
