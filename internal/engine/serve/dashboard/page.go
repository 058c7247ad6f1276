package dashboard

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

var pageTemplate = template.Must(template.New("page.html").Funcs(templateFuncs).ParseFS(assets, "assets/page.html"))

var templateFuncs = template.FuncMap{
	"clock":   clock,
	"date":    func(t time.Time) string { return t.UTC().Format(time.DateOnly) },
	"mib":     func(bytes int64) string { return fmt.Sprintf("%.1f", float64(bytes)/(1<<20)) },
	"join":    strings.Join,
	"short":   func(name string) string { return strings.TrimPrefix(strings.TrimPrefix(name, "slipway-"), "kube-") },
	"slowest": slowest,
	"segment": url.PathEscape,
}

const (
	day       = 24 * time.Hour
	shownRuns = 30
)

// tone is a class of page.css.
type tone string

const (
	good  tone = "good"
	warn  tone = "warn"
	bad   tone = "bad"
	busy  tone = "busy"
	quiet tone = "quiet"
)

// label is a few words in a tone.
type label struct {
	Text string
	Tone tone
}

type page struct {
	snapshot
	Verdict label
	// FoldedNotes are those that would push the nodes off the first screens.
	Notes, FoldedNotes []note
	Nodes              nodeTable
	Timeline           []mark
	Ticks              []mark
	Runs               []state.Run
}

// mark is a point on the timeline, at a percentage of its width.
type mark struct {
	status.CertificateStatus
	Label string
	At    float64
	// Warning is empty unless the certificate ends soon.
	Warning string
}

func newPage(s snapshot) page {
	p := page{snapshot: s, Nodes: newNodeTable(s.View), Runs: slices.Clone(s.History[max(0, len(s.History)-shownRuns):])}
	slices.Reverse(p.Runs)
	notes := s.notes()
	p.Verdict = s.verdict(notes, p.Nodes)
	p.Notes, p.FoldedNotes = fold(notes)
	for _, c := range firstToEnd(s.Certificates, func(c status.CertificateStatus) string { return c.Path }) {
		p.Timeline = append(p.Timeline, newMark(c, s.Now))
	}
	p.Ticks = []mark{
		{Label: "week", At: position(7 * day)},
		{Label: "month", At: position(30 * day)},
		{Label: "year", At: position(365 * day)},
		{Label: "10 years", At: position(3650 * day)},
	}
	return p
}

func newMark(c status.CertificateStatus, now time.Time) mark {
	left := c.Expires.Sub(now)
	m := mark{CertificateStatus: c, Label: strings.TrimPrefix(c.Path, layout.PKI+"/"), At: position(left)}
	if left <= 0 {
		m.Warning = "expired"
	} else if c.ExpiresSoon() {
		m.Warning = "ends in " + roughly(left)
	}
	return m
}

// position is logarithmic, so that next week and ten years from now fit on one line.
func position(left time.Duration) float64 {
	const daysShown = 20 * 365
	return math.Round(min(100, max(1, 100*math.Log1p(max(0, left.Hours()/24))/math.Log1p(daysShown))))
}

// slowest returns the index of the step that took longest, or -1 if there is nothing to compare.
func slowest(steps []state.StepTime) int {
	if len(steps) < 2 {
		return -1
	}
	longest := slices.MaxFunc(steps, func(a, b state.StepTime) int { return cmp.Compare(a.Seconds, b.Seconds) })
	if longest.Seconds == 0 {
		return -1
	}
	return slices.Index(steps, longest)
}

func clock(t time.Time) string { return t.UTC().Format(time.DateTime) }

// roughly gives a duration in the largest unit of which it has two.
func roughly(d time.Duration) string {
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%d days", d/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%d hours", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%d minutes", d/time.Minute)
	default:
		return fmt.Sprintf("%d s", max(0, d)/time.Second)
	}
}
