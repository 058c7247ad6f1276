package status

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// CertificateStatus is a leaf or a CA on one host.
type CertificateStatus struct {
	Node       string `json:"node"`
	Path       string `json:"path"`
	CommonName string `json:"commonName"`
	// CA is the authority that it is, or is from.
	CA   string `json:"ca"`
	IsCA bool   `json:"isCA"`
	// Expires is of the one on disk. It is zero if that cannot be read.
	Expires time.Time `json:"expires,omitzero"`
	Problem string    `json:"problem,omitempty"`
	// ServedAt is empty for one that no server presents.
	ServedAt      string    `json:"servedAt,omitempty"`
	ServedExpires time.Time `json:"servedExpires,omitzero"`
	ServedProblem string    `json:"servedProblem,omitempty"`

	Host netip.Addr `json:"-"`
	// Now is the host's clock.
	Now time.Time `json:"-"`
	// inHand says that the hosts will renew it by themselves, and are not late.
	inHand bool
}

// Certificates lists what is on the disks of the cluster's hosts, and where each is
// to be asked for. The notes name the hosts that could not be seen.
func Certificates(goal plan.Goal, s state.Cluster) ([]CertificateStatus, []plan.Note) {
	v := desired.ViewOf(goal, s)
	return listCertificates(v), slices.DeleteFunc(check.SkippedNodes(v), func(n plan.Note) bool { return !n.Skipped && !n.Deferred })
}

func listCertificates(v *desired.View) []CertificateStatus {
	var all []CertificateStatus
	for _, h := range v.Reachable {
		if !v.Holds(h) {
			continue
		}
		entry := func(path, name string, ca state.CA, expires time.Time) CertificateStatus {
			return CertificateStatus{
				Node:       h.Name,
				Host:       h.IP(),
				Now:        h.Facts.Now,
				Path:       path,
				CommonName: name,
				CA:         ca.Title(),
				Expires:    expires,
			}
		}
		for _, ca := range state.CAs() {
			for _, found := range h.Facts.Authorities[ca] {
				all = append(all, entry(ca.CertPath(), found.CommonName, ca, found.NotAfter))
				all[len(all)-1].IsCA = true
			}
		}
		served := map[string]string{}
		for _, c := range v.Changes(h) {
			maps.Copy(served, c.Served)
		}
		for _, path := range slices.Sorted(maps.Keys(h.Facts.Credentials)) {
			found := h.Facts.Credentials[path]
			leaf := entry(path, found.CommonName, found.CA, found.NotAfter)
			leaf.Problem, leaf.ServedAt = found.Problem, served[path]
			keptUp := v.Goal.Cluster.Upkeep.Runs() && h.Installed(component.Listener) && h.Facts.Identity.Vault[found.CA] == ""
			leaf.inHand = keptUp && h.Facts.Now.Before(found.NotAfter) && !desired.OverdueShare.IsSpent(found, h.Facts, h.Facts.Now)
			all = append(all, leaf)
		}
	}
	return all
}

// ExpiresSoon says that the certificate, on disk or as served, needs attention.
func (c CertificateStatus) ExpiresSoon() bool {
	endsSoon := func(end time.Time) bool { return !end.IsZero() && end.Sub(c.Now) < plan.ExpiryWarning }
	return slices.ContainsFunc([]time.Time{c.Expires, c.ServedExpires}, endsSoon)
}

// ServedFindings names each server that presents a certificate which ends soon, and is
// not the one on its disk.
func ServedFindings(certs []CertificateStatus) []plan.Note {
	var found []plan.Note
	for _, c := range certs {
		if !c.ServedExpires.IsZero() && c.ServedExpires.Before(c.Expires) && c.ExpiresSoon() {
			stale := fmt.Sprintf("%s on %s presents an older certificate than %s", c.ServedAt, c.Node, c.Path)
			message := fmt.Sprintf("%s, which ends on %s; slipway restart makes it read the file",
				stale, c.ServedExpires.UTC().Format(plan.DateLayout))
			found = append(found, plan.Note{Code: plan.CodeCertificateStale, Node: c.Node, Message: message})
		}
	}
	return found
}

// keyFindings names the CA and the leaf that end first if that is soon, and work on the
// keys or the data that has not been seen to its end.
func keyFindings(v *desired.View) []plan.Note {
	found := revivalFindings(v)
	soon := lists.Filter(listCertificates(v), func(c CertificateStatus) bool { return c.ExpiresSoon() && !c.inHand })
	slices.SortStableFunc(soon, func(a, b CertificateStatus) int { return a.Expires.Compare(b.Expires) })
	for _, isCA := range []bool{true, false} {
		i := slices.IndexFunc(soon, func(c CertificateStatus) bool { return c.IsCA == isCA })
		if i < 0 {
			continue
		}
		c, tense, remedy := soon[i], "expires", "slipway certs lists all, and slipway rotate certs replaces them"
		if c.Now.After(c.Expires) {
			tense, remedy = "expired", "slipway apply renews it"
		}
		if isCA {
			remedy = "slipway rotate ca replaces it"
		}
		found = append(found, plan.Note{
			Code:    plan.CodeCertificateExpiring,
			Node:    c.Node,
			Remedy:  remedy,
			Message: fmt.Sprintf("%s on %s %s on %s; %s", c.Path, c.Node, tense, c.Expires.UTC().Format(plan.DateLayout), remedy),
		})
	}
	if r := cmp.Or(v.Identity, &state.Identity{}).Rotation; r != nil {
		command := plan.RotateCommand(*r)
		found = append(found, plan.Note{
			Code:    plan.CodeRotationUnfinished,
			Remedy:  "To finish it: " + command,
			Message: fmt.Sprintf("the rotation of the %s stands at the stage %q; %s finishes it", plan.RotatedName(*r), r.Stage, command),
		})
	}
	for _, h := range v.Reachable {
		if v.Holds(h) && !v.IsCurrent(h) && h.RunsControlPlane() {
			found = append(found, plan.Note{
				Code:    plan.CodeSuperseded,
				Node:    h.Name,
				Message: fmt.Sprintf("%s has the control plane from before a restore; slipway apply sets it aside", h.Name),
			})
		}
	}
	return found
}
