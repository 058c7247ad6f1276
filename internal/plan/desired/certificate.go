package desired

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// fault is why a certificate must be issued.
type fault string

const otherNames fault = "has other names"

// These are a matter of dates alone.
const (
	hasExpired    fault = "has expired"
	notValidYet   fault = "is not valid yet"
	isDue         fault = "is due for renewal"
	otherLifetime fault = "has another lifetime"
)

func (f fault) ofDates() bool { return f.lapsed() || f == isDue || f == otherLifetime }

func (f fault) lapsed() bool { return f == hasExpired || f == notValidYet }

// backdating is more than any signer adds to a lifetime.
const backdating = 6 * time.Minute

// certificateFault returns "" for a certificate that can stay. began is the host's time
// when the run was planned: what comes due later was not approved, and can wait.
func certificateFault(want state.Certificate, h *state.Host, lifetime time.Duration, began time.Time) fault {
	lifetime = cmp.Or(want.Lifetime, lifetime)
	found, present := h.Credentials[want.Path]
	switch {
	case !present || h.Identity == nil:
		return "is missing"
	case found.Problem != "":
		return "is unusable: " + fault(found.Problem)
	case !SameCertificate(found.Certificate, want):
		return otherNames
	case found.Issuer != h.Identity.Signer(want.CA):
		return "is from the old CA"
	case want.Form == state.Kubeconfig && found.Trusts != h.Identity.Digests[want.CA.CertPath()]:
		return "trusts other CAs"
	// One from a later serial was issued before a restore, and a rotation would take it for new.
	case found.Serial < h.Identity.Reissued || found.Serial > h.Identity.Serial:
		return "is to be replaced"
	}
	life := found.NotAfter.Sub(found.NotBefore)
	switch {
	case life > lifetime+backdating:
		return otherLifetime
	case h.Now.After(found.NotAfter):
		return hasExpired
	case isPostdated(found, h.Now):
		return notValidYet
	case RenewalShare.IsSpent(found, h, began):
		return isDue
	case !endsWithCA(found, h) && !renewsItself(found, h) && life.Seconds() < 0.85*lifetime.Seconds():
		return otherLifetime
	}
	return ""
}

// isPostdated says that a certificate was signed while a clock ran ahead.
func isPostdated(found state.Credential, now time.Time) bool {
	return found.NotBefore.Sub(now) > backdating
}

// Lapsed says that a certificate is refused for its dates.
func Lapsed(found state.Credential, now time.Time) bool {
	return !found.NotAfter.IsZero() && now.After(found.NotAfter) || isPostdated(found, now)
}

// Share is a part of a certificate's life.
type Share float64

// The shares after which a certificate is due.
const (
	// UpkeepShare is the hosts' own. It comes first, so that no command finds one due.
	UpkeepShare Share = 0.6
	// RenewalShare is every command's.
	RenewalShare Share = 2.0 / 3
	// OverdueShare is well past both.
	OverdueShare Share = 0.75
	// kubeletShare is for a kubelet that has failed to renew its own, which it does by nine tenths.
	kubeletShare Share = 0.95
)

// IsSpent says that a certificate has lived for longer than the share, and that a new one would outlast it. So is one
// whose life lies in the future.
func (s Share) IsSpent(found state.Credential, h *state.Host, now time.Time) bool {
	if isPostdated(found, now) {
		return true
	}
	if renewsItself(found, h) {
		s = max(s, kubeletShare)
	}
	life := found.NotAfter.Sub(found.NotBefore)
	return now.Sub(found.NotBefore).Seconds() > float64(s)*life.Seconds() && !endsWithCA(found, h)
}

// renewsItself says that it is a kubelet's own, and that a host can sign for it.
func renewsItself(found state.Credential, h *state.Host) bool {
	return found.Form == state.Rotating && h.Identity.Vault[found.CA] == ""
}

func endsWithCA(found state.Credential, h *state.Host) bool {
	return slices.ContainsFunc(h.Authorities[found.CA], func(ca state.Authority) bool {
		return ca.Digest == found.Issuer && ca.NotAfter.Sub(found.NotAfter) < time.Minute
	})
}

// SameCertificate says that two certificates name the same holder, for the same uses.
func SameCertificate(a, b state.Certificate) bool {
	return a.URL == b.URL && a.CommonName == b.CommonName && a.Server == b.Server && a.Client == b.Client &&
		slices.Equal(a.Groups, b.Groups) && slices.Equal(a.DNSNames, b.DNSNames) && slices.Equal(a.IPs, b.IPs)
}

// HasLapsed says that a certificate's only fault is that it is refused for its dates.
func (v *View) HasLapsed(h *snapshot.Host, cert state.Certificate) bool {
	return certificateFault(cert, h.Facts, v.Goal.Cluster.PKI.Leaf(), v.Began[h.IP()]).lapsed()
}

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
