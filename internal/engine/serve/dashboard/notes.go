package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// note is one box at the top of the page.
type note struct {
	// ID is set for a note with Details, so that they stay open when the page is refreshed.
	ID            string
	Tone          tone
	Subject, Text string
	Details       []string
}

// notes come in order of urgency.
func (s snapshot) notes() []note {
	var notes []note
	switch {
	case s.Stuck:
		notes = append(notes, note{Tone: bad, Subject: "serve is stuck:", Text: s.Blind + ". Read its log, and restart it."})
	case s.Blind != "":
		notes = append(notes, note{Tone: bad, Subject: "The cluster cannot be read:", Text: s.Blind})
	}
	for _, duty := range slices.Sorted(maps.Keys(s.Failures)) {
		notes = append(notes, note{Tone: bad, Subject: duty, Text: s.Failures[duty]})
	}
	notes = append(notes, s.outageNotes()...)
	for _, step := range s.Steps {
		notes = append(notes, note{Tone: busy, Subject: cmp.Or(step.Node, "cluster") + " " + step.Component, Text: step.Message})
	}
	plannedWork := s.plannedWork()
	for _, f := range s.Status.Findings {
		switch _, inOutageNote := s.Outages[f.Node]; {
		case inOutageNote:
		case f.Deferred, plannedWork != "" && followsFromReboot(f):
			notes = append(notes, note{Tone: quiet, Text: f.Message})
		default:
			notes = append(notes, note{Tone: warn, Text: f.Message})
		}
	}
	urgency := []tone{bad, busy, warn, quiet}
	slices.SortStableFunc(notes, func(a, b note) int { return slices.Index(urgency, a.Tone) - slices.Index(urgency, b.Tone) })
	return notes
}

// followsFromReboot says that a node which is away may be all that is behind a finding, which then raises no alarm.
func followsFromReboot(f plan.Note) bool {
	podsAreMissing := f.Code == plan.CodeUnhealthy && f.Node == ""
	return podsAreMissing || f.Code == plan.CodeRebooting || f.Code == plan.CodePathBroken
}

// fold shows a few notes of each tone, so that a rack of dead hosts hides nothing else.
func fold(notes []note) (shown, folded []note) {
	const shownPerTone = 4
	counts := map[tone]int{}
	for _, n := range notes {
		if counts[n.Tone]++; counts[n.Tone] <= shownPerTone {
			shown = append(shown, n)
		} else {
			folded = append(folded, n)
		}
	}
	return shown, folded
}

// outageNotes begin with the control plane. Their details are the raw cause, and the findings about the node.
func (s snapshot) outageNotes() (notes []note) {
	about := map[string][]string{}
	for _, f := range s.Status.Findings {
		about[f.Node] = append(about[f.Node], f.Message)
	}
	byRole := slices.SortedStableFunc(slices.Values(s.Status.Nodes), func(a, b status.NodeStatus) int {
		return cmp.Compare(a.Role, b.Role)
	})
	for _, n := range byRole {
		outage, found := s.Outages[n.Name]
		if !found {
			continue
		}
		told := outage.explain(n, s.Queue.Find(n.Name), s.Now)
		told.Details = about[n.Name]
		if causeIsQuoted := strings.Contains(strings.Join(told.Details, "\n"), outage.Cause); !causeIsQuoted {
			told.Details = append(told.Details, outage.Cause)
		}
		notes = append(notes, told)
	}
	return notes
}

// plannedWork is the kind of outage that the queue is causing, or "".
func (v View) plannedWork() OutageKind {
	for _, n := range v.Status.Nodes {
		if outage := v.Outages[n.Name]; outage.planned() {
			return outage.Kind
		}
	}
	return ""
}

// verdict sums up the page.
func (s snapshot) verdict(notes []note, nodes nodeTable) label {
	has := func(t tone) bool { return slices.ContainsFunc(notes, func(n note) bool { return n.Tone == t }) }
	plannedWork := s.plannedWork()
	switch {
	case s.Stuck:
		return label{"stuck", bad}
	case s.Blind != "":
		return label{"cannot be read", bad}
	case has(bad):
		return label{"needs attention", bad}
	case has(warn), plannedWork != "" && s.hasUnplannedTrouble(nodes):
		return label{"needs attention", warn}
	case plannedWork != "":
		return label{string(plannedWork), busy}
	default:
		return label{"healthy", good}
	}
}

// hasUnplannedTrouble says that something is wrong for which no reboot or repair accounts.
func (v View) hasUnplannedTrouble(nodes nodeTable) bool {
	quorumLost := v.Status.Quorum != nil && v.Status.Quorum.Margin < 0
	return quorumLost || v.Halted || len(v.Status.Alarms) > 0 ||
		slices.ContainsFunc(nodes.Rows, row.troubled) ||
		slices.ContainsFunc(v.Certificates, status.CertificateStatus.ExpiresSoon) ||
		slices.ContainsFunc(v.Queue.Entries, func(e state.QueueEntry) bool { return e.Stage == state.GivenUp })
}
