package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

// renewInPlace replaces the certificates that processes read again by themselves. It
// needs only host facts and stops nothing, so expiry cannot block its own cure.
func renewInPlace(v *View) Verdict {
	var steps []Step
	for _, h := range v.reachable {
		// A swap holds the files in its journal, and would put the old ones back.
		if !h.managed && !halfRemoved(v, h) || h.facts.Swapping != nil || v.disrupted[h.IP()] {
			continue
		}
		var certs []state.Certificate
		var paths []string
		served := map[string]string{}
		for _, c := range v.changes(h) {
			if !h.managed {
				break
			}
			for _, cert := range c.renew {
				certs, paths = append(certs, cert), append(paths, cert.Path)
				if address := c.Served[cert.Path]; address != "" && c.process.Running {
					served[cert.Path] = address
				}
			}
		}
		for _, cert := range retiringRenewals(v, h) {
			certs, paths = append(certs, cert), append(paths, cert.Path)
		}
		if len(certs) > 0 {
			step := h.step(KindCertificates, "renew "+baseNames(paths), Issue{Certificates: certs, Signer: v.signer(h), Lifetime: v.goal.Cluster.PKI.Leaf(), InPlace: true})
			step.Until = Presents{served}
			// No other step waits for the servers of a host on its way out, or for an etcd that is to restart.
			for _, name := range []string{component.Etcd, component.APIServer} {
				if p := h.facts.Processes[name]; p.Running && v.isVoter(h) && (h.retiring() || h.removed || name == component.Etcd && renewalFixes(v, h, v.changeOf(h, name))) {
					step.Revives = append(step.Revives, Healthy{name, state.Goal{Fingerprint: p.Fingerprint}})
				}
			}
			steps = append(steps, step)
		}
	}
	return Verdict{steps: steps, hold: len(steps) > 0}
}

// halfRemoved says that a host's removal is on record, and that an etcd which is down still counts on its vote.
func halfRemoved(v *View, h *Host) bool {
	return h.removed && !h.InMaintenance() && v.isCurrent(h) && v.isVoter(h) && v.Observed.Etcd.Get() == nil
}

// renewalFixes says that a process with changes to come serves again, as it is, once
// its expired certificates are renewed.
func renewalFixes(v *View, h *Host, c *Change) bool {
	return c.launches() && !c.expired && slices.ContainsFunc(c.renew, func(cert state.Certificate) bool { return v.hasExpired(h, cert) })
}

func (v *View) hasExpired(h *Host, cert state.Certificate) bool {
	return certificateFault(cert, h.facts, v.goal.Cluster.PKI.Leaf(), v.began[h.IP()]) == hasExpired
}

// retiringRenewals keeps the member of a host on its way out in the quorum. No component
// wants its certificates any more, so they are renewed as they are.
func retiringRenewals(v *View, h *Host) []state.Certificate {
	if !h.retiring() && !h.removed {
		return nil
	}
	var certs []state.Certificate
	for _, path := range slices.Sorted(maps.Keys(h.facts.Credentials)) {
		cert := h.facts.Credentials[path].Certificate
		if strings.HasPrefix(path, layout.PKI+"/") && v.hasExpired(h, cert) {
			certs = append(certs, cert)
		}
	}
	return certs
}
