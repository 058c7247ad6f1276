package status

import (
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Health is a cluster's state in a word.
type Health string

// The values of Health. Scripts match on them.
const (
	// Healthy says that everything was checked, and that nothing needs attention.
	Healthy Health = "healthy"
	// NoProblemSeen is the best that the API alone can tell.
	NoProblemSeen  Health = "no-problem-seen"
	NeedsAttention Health = "needs-attention"
	// APIDown says that control-plane hosts answer, and that the API does not.
	APIDown Health = "api-down"
	// Unreachable says that no control-plane host could be read or, with a kubeconfig, that the API could not.
	Unreachable Health = "unreachable"
	// Unknown says that the check has failed, or has not ended.
	Unknown Health = "unknown"
)

// Summary is a cluster in one line.
type Summary struct {
	Name   string `json:"name"`
	Health Health `json:"health"`
	// Kubernetes is the version that was last applied, and UpgradingTo that of an open upgrade step.
	Kubernetes  string          `json:"kubernetes,omitempty"`
	UpgradingTo release.Version `json:"upgradingTo,omitzero"`
	// Drift is nil if none was found, and not everything could be compared.
	Drift *bool `json:"drift"`
	// NextExpiry is the first end of a certificate or CA that could be read.
	NextExpiry time.Time `json:"nextExpiry,omitzero"`
	// HasBackup is nil if the history cannot be read.
	HasBackup  *bool     `json:"hasBackup"`
	LastBackup time.Time `json:"lastBackup,omitzero"`
	// Findings are those that need attention.
	Findings []plan.Note `json:"findings"`
}

// driftCodes are those of the findings which say that a cluster differs from its file.
var driftCodes = []plan.Code{
	plan.CodeDrift, plan.CodeNeedsDrain, plan.CodeOverride, plan.CodeFixedSetting, plan.CodeUnlisted, plan.CodeRemoved,
	plan.CodeManifestMissing, plan.CodeUpgradeUnfinished,
}

// Summarize sums up a status and its certificates. It leaves the backups unknown.
func Summarize(s Status, certs []CertificateStatus) Summary {
	summary := Summary{Name: s.Name, Health: s.health(), Kubernetes: s.Kubernetes, Drift: s.drift(), Findings: []plan.Note{}}
	if s.Upgrade != nil {
		summary.UpgradingTo = s.Upgrade.To
	}
	summary.Findings = append(summary.Findings, lists.Without(s.Findings, func(f plan.Note) bool { return f.Deferred })...)
	for _, c := range certs {
		summary.noteExpiry(c.Expires)
		summary.noteExpiry(c.ServedExpires)
	}
	return summary
}

func (s *Summary) noteExpiry(end time.Time) {
	if !end.IsZero() && (s.NextExpiry.IsZero() || end.Before(s.NextExpiry)) {
		s.NextExpiry = end
	}
}

// AddBackups notes the last backup in a history, wherever it went. One that is dated in the future would hide
// that backups have stopped, so it does not count.
func (s *Summary) AddBackups(history []state.Run, now time.Time) {
	for _, run := range history {
		verb, _, _ := strings.Cut(run.Command, " ")
		if verb == "backup" && run.Result == state.Succeeded && !state.InFuture(run.Time, now) {
			s.LastBackup = run.Time
		}
	}
	s.HasBackup = new(!s.LastBackup.IsZero())
}

func (s Status) has(codes ...plan.Code) bool {
	return slices.ContainsFunc(s.Findings, func(f plan.Note) bool { return slices.Contains(codes, f.Code) })
}

func (s Status) health() Health {
	switch {
	case !slices.ContainsFunc(s.Nodes, func(n NodeStatus) bool { return n.Role == clusterfile.ControlPlane && n.Reachable }):
		return Unreachable
	case s.has(plan.CodeAPIUnavailable):
		return APIDown
	case len(s.Attention) > 0:
		return NeedsAttention
	}
	return Healthy
}

func (s Status) drift() *bool {
	drifted := func(n NodeStatus) bool {
		return slices.ContainsFunc(n.Components, func(c ComponentStatus) bool { return c.Drift != "" })
	}
	switch addonsUnread := s.has(plan.CodeInvalidInput); {
	case s.has(driftCodes...), slices.ContainsFunc(s.Nodes, drifted):
		return new(true)
	case s.compared && !addonsUnread:
		return new(false)
	}
	return nil
}
