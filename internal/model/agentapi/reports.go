package agentapi

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

const (
	// LongReport is the number of lines from which a report is worth not sending.
	LongReport  = 16
	keptReports = 8
)

// Reports remembers the latest long reports. Each host's pod network names every node, so
// without it an observation would grow with the square of their number. It is safe for
// concurrent use, and the zero value is ready.
type Reports struct {
	mu sync.Mutex
	// kept is replaced and never edited.
	kept  KnownReports
	order []string
}

// KnownReports has reports by their digests.
type KnownReports map[string][]string

// Known returns those that a caller can do without.
func (r *Reports) Known() KnownReports {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.kept
}

// Digests is for an ObserveRequest.
func (k KnownReports) Digests() []string { return slices.Collect(maps.Keys(k)) }

// keep returns a report's digest, and the one copy of it.
func (r *Reports) keep(report []string) (string, []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for digest, kept := range r.kept {
		if state.SameLines(kept, report) {
			return digest, kept
		}
	}
	digest, next := state.Digest([]byte(strings.Join(report, "\n"))), KnownReports{}
	r.order = append(r.order[max(0, len(r.order)+1-keptReports):], digest)
	for _, d := range r.order {
		next[d] = r.kept[d]
	}
	next[digest], r.kept = report, next
	return digest, report
}

// Abridge is the agent's side: it puts their digests in place of the reports that the caller knows.
func (r *Reports) Abridge(h *state.Host, known []string) {
	for name, p := range h.Processes {
		if len(p.Report) < LongReport {
			continue
		}
		if digest, _ := r.keep(p.Report); slices.Contains(known, digest) {
			p.Report, p.ReportDigest = nil, digest
			h.Processes[name] = p
		}
	}
}

// Complete undoes that, given what was known when the agent was asked. Equal reports become one slice.
func (r *Reports) Complete(h *state.Host, known KnownReports) {
	for name, p := range h.Processes {
		if p.ReportDigest != "" {
			p.Report, p.ReportDigest = known[p.ReportDigest], ""
		} else if len(p.Report) >= LongReport {
			_, p.Report = r.keep(p.Report)
		}
		h.Processes[name] = p
	}
}
