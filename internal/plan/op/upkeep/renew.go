package upkeep

import (
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// An API server makes a certificate for its calls to itself at each start, which lasts three years
// (kubernetes/kubernetes#86552). The shares of that life are those of any other.
const loopbackLifetime = 3 * 365 * 24 * time.Hour

// signer is the host that runs the upkeep, or nil if that cannot be observed.
func signer(v *desired.View) *snapshot.Host {
	return lists.Find(v.Reachable, func(h *snapshot.Host) bool { return h.IP() == v.Policy.Signer })
}

// DueRenewals has a chore for each host with something to renew, or with a restart that a killed run has left.
func DueRenewals(v *desired.View) (chores []Chore) {
	for _, h := range v.Managed {
		if _, due := renewal(v, h); due {
			chores = append(chores, Chore{Renewal, h.Name, h.IP()})
		}
	}
	return chores
}

// Renew replaces the certificates that are due: first those that need no restart, and then the others with one.
func Renew(v *desired.View) (verdict plan.Verdict) {
	for _, h := range v.Managed {
		if step, due := renewal(v, h); due && len(v.Run.Running) == 0 {
			verdict.Steps = append(verdict.Steps, step)
		}
	}
	return verdict
}

func renewal(v *desired.View, h *snapshot.Host) (_ plan.Step, due bool) {
	if h.Facts.Restarting != nil {
		return h.AwaitRestart(), true
	}
	if certs := dueInPlace(v, h); certs != nil {
		return v.InPlaceStep(h, certs), true
	}
	if set := dueRestarts(v, h); set != nil {
		return v.RestartStep(h, set), true
	}
	return plan.Step{}, false
}

// spent returns those of the wanted certificates that have lived for a share of their life, as the host has them. It goes
// by the signer's clock, and skips one of a CA in Vault. Only a voter can keep other names than the cluster gives it.
// A worker with such a certificate, as in an unfinished change of address, uses it to its end and then gets the right one.
func spent(v *desired.View, h *snapshot.Host, wanted []state.Certificate, share desired.Share) (certs []state.Certificate) {
	for _, want := range wanted {
		found, present := h.Facts.Credentials[want.Path]
		switch {
		case !present, found.Problem != "", v.Identity.Vault[want.CA] != "":
		case !share.IsSpent(found, h.Facts, v.Began[v.Policy.Signer]):
		case desired.SameCertificate(found.Certificate, want):
			certs = append(certs, want)
		case v.IsVoter(h):
			certs = append(certs, found.Certificate)
		case desired.Lapsed(found, v.Began[v.Policy.Signer]):
			certs = append(certs, want)
		}
	}
	return certs
}

// dueInPlace are the certificates that no process must restart for.
func dueInPlace(v *desired.View, h *snapshot.Host) []state.Certificate {
	var wanted []state.Certificate
	for _, c := range v.Changes(h) {
		for _, cert := range c.Certificates {
			if !c.Process.Inherited && (c.Runner == nil || slices.Contains(c.Reloaded, cert.Path)) {
				wanted = append(wanted, cert)
			}
		}
	}
	// No component wants those of a voter on its way out, and the quorum still needs them.
	if h.Retiring() {
		wanted = append(wanted, h.PKICertificates()...)
	}
	return spent(v, h, wanted, desired.UpkeepShare)
}

// dueRestarts are the processes to restart for their certificates. They wait for a maintenance window, though not
// beyond the time at which a command would renew them.
func dueRestarts(v *desired.View, h *snapshot.Host) (set []*desired.Change) {
	share := desired.RenewalShare
	if v.Goal.Cluster.InWindow(v.Began[v.Policy.Signer]) {
		share = desired.UpkeepShare
	}
	for _, c := range v.Changes(h) {
		certs := spent(v, h, lists.Without(c.Certificates, func(cert state.Certificate) bool {
			return slices.Contains(c.Reloaded, cert.Path)
		}), share)
		expired := slices.ContainsFunc(certs, func(cert state.Certificate) bool {
			return desired.Lapsed(h.Facts.Credentials[cert.Path], signer(v).Facts.Now)
		})
		// A hand edit may keep the process from starting, so it is risked only once the certificate is of no use.
		if certs == nil || !canRestart(v, h, c) || c.MayStartOtherwise(h.Facts) && !expired {
			continue
		}
		if c.Process.Request.Open && c.Process.Request.Reissue {
			certs = spent(v, h, c.Certificates, everything) // any restart answers that request
		}
		set = append(set, c.Renewing(certs, expired))
	}
	if api := v.ChangeOf(h, component.APIServer); set == nil && loopbackIsSpent(api, share) && !api.MayStartOtherwise(h.Facts) {
		return []*desired.Change{api.RenewingLoopback()}
	}
	// A repair has no way back and does not wait its turn, so it takes nothing healthy along.
	if !lists.All(set, (*desired.Change).Healthy) {
		set = slices.DeleteFunc(set, (*desired.Change).Healthy)
	}
	return set
}

// everything is the share that any certificate has lived for.
const everything desired.Share = -1

func loopbackIsSpent(api *desired.Change, share desired.Share) bool {
	return api.Process.Running && api.Process.Age.Seconds() > float64(share)*loopbackLifetime.Seconds()
}

// canRestart says that a process would start again. One that someone has stopped stays so.
func canRestart(v *desired.View, h *snapshot.Host, c *desired.Change) bool {
	if c.Runner == nil || c.Process.Inherited || !h.Facts.Processes[component.Kubelet].Running || !h.Serves(component.Containerd) {
		return false
	}
	_, hasManifest := h.Facts.Files[layout.Manifest(c.Name)]
	return !c.Runner.Pod || hasManifest && h.Installed(c.Name) && h.Serves(component.APIServer) && v.IsVoter(h)
}
