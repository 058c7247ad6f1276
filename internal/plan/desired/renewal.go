package desired

import (
	"path"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// InPlaceStep replaces certificates under the processes that read them again by themselves, and waits until the new
// ones are served.
func (v *View) InPlaceStep(h *snapshot.Host, certs []state.Certificate) plan.Step {
	served := map[string]string{}
	for _, c := range v.Changes(h) {
		for _, cert := range certs {
			if address := c.Served[cert.Path]; address != "" && c.Process.Running && h.Managed {
				served[cert.Path] = address
			}
		}
	}
	paths := lists.Map(certs, func(cert state.Certificate) string { return cert.Path })
	issue := action.Issue{Certificates: certs, Signer: v.Signer(h), Lifetime: v.Goal.Cluster.PKI.Leaf(), InPlace: true}
	step := h.Step(plan.KindCertificates, "renew "+plan.BaseNames(paths), issue)
	step.Until = action.Presents{Addresses: served}
	return step
}

// AsItIs is the change that restarts the process with the files that it has, whatever the cluster file says of them.
func (c *Change) AsItIs() *Change {
	same := &Change{Component: &component.Component{Name: c.Name}, Process: c.Process}
	same.Goal = state.Goal{Fingerprint: c.Process.Fingerprint, AsFound: !c.Process.Running}
	return same
}

// Renewing is AsItIs with new certificates. expired says that one of the old ones has run out.
func (c *Change) Renewing(certs []state.Certificate, expired bool) *Change {
	renewed := c.AsItIs()
	renewed.staleCerts, renewed.Expired = certs, expired
	for _, cert := range certs {
		renewed.Causes.add(renewalCause, path.Base(cert.Path)+" "+string(isDue))
	}
	return renewed
}

// RenewingLoopback is AsItIs for an API server, which makes a certificate for itself at each start.
func (c *Change) RenewingLoopback() *Change {
	renewed := c.AsItIs()
	renewed.Causes.add(renewalCause, "its loopback certificate "+string(isDue))
	return renewed
}

// MayStartOtherwise says that a restart could give the process other settings than it has now.
func (c *Change) MayStartOtherwise(h *state.Host) bool {
	handEdited := func(f component.File) bool { return h.Edited[f.Path] && !f.Yields }
	return c.Process.Outdated || slices.ContainsFunc(c.Files, handEdited)
}
