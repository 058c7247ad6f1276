package dashboard

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/state"
)

var pageTemplate = template.Must(template.New("page.html").Funcs(template.FuncMap{
	"clock": func(t time.Time) string { return t.UTC().Format(time.DateTime) },
	"date":  func(t time.Time) string { return t.UTC().Format(time.DateOnly) },
	"mib":   func(bytes int64) string { return fmt.Sprintf("%.1f", float64(bytes)/(1<<20)) },
	"join":  strings.Join,
	"short": func(name string) string { return strings.TrimPrefix(strings.TrimPrefix(name, "slipway-"), "kube-") },
}).ParseFS(assets, "assets/page.html"))

const (
	day = 24 * time.Hour
	// shownRows keeps the page of a large cluster light.
	shownRows = 500
	shownRuns = 30
)

type page struct {
	snapshot
	// Columns are the components that any node has.
	Columns []string
	Rows    []row
	// Hidden counts the nodes, all in order, that have no row.
	Hidden   int
	Timeline []mark
	Ticks    []mark
	Runs     []state.Run
}

type row struct {
	plan.NodeStatus
	// State is a word, and Tone its class.
	State, Tone string
	// Cells has nil for a component that the node lacks.
	Cells []*plan.ComponentStatus
}

// mark is a point on the timeline, at a percentage of its width.
type mark struct {
	plan.CertificateStatus
	Label string
	At    float64
}

func newPage(s snapshot) page {
	p := page{snapshot: s, Runs: slices.Clone(s.History[max(0, len(s.History)-shownRuns):])}
	slices.Reverse(p.Runs)
	for _, n := range s.Status.Nodes {
		for _, c := range n.Components {
			if !slices.Contains(p.Columns, c.Name) {
				p.Columns = append(p.Columns, c.Name)
			}
		}
	}
	for _, n := range s.Status.Nodes {
		r := newRow(n, p.Columns)
		if len(p.Rows) < shownRows || r.Tone != "good" || slices.ContainsFunc(n.Components, func(c plan.ComponentStatus) bool { return !c.Healthy || c.Drift != "" }) {
			p.Rows = append(p.Rows, r)
		}
	}
	p.Hidden = len(s.Status.Nodes) - len(p.Rows)
	for _, c := range firstToEnd(s.Certificates, func(c plan.CertificateStatus) string { return c.Path }) {
		p.Timeline = append(p.Timeline, mark{c, strings.TrimPrefix(c.Path, layout.PKI+"/"), position(c.Expires.Sub(s.Now))})
	}
	p.Ticks = []mark{{Label: "week", At: position(7 * day)}, {Label: "month", At: position(30 * day)}, {Label: "year", At: position(365 * day)}, {Label: "10 years", At: position(3650 * day)}}
	return p
}

func newRow(n plan.NodeStatus, columns []string) row {
	r := row{NodeStatus: n, Cells: make([]*plan.ComponentStatus, len(columns))}
	for i, c := range n.Components {
		r.Cells[slices.Index(columns, c.Name)] = &n.Components[i]
	}
	switch {
	case n.Removed:
		r.State, r.Tone = "removed", "quiet"
	case n.Maintenance:
		r.State, r.Tone = "maintenance", "quiet"
	case !n.Reachable:
		r.State, r.Tone = "unreachable", "bad"
	case n.Ready == nil:
		r.State, r.Tone = "unknown", "warn"
	case *n.Ready && n.DataPath.Broken():
		r.State, r.Tone = "traffic fails", "bad"
	case *n.Ready:
		r.State, r.Tone = "Ready", "good"
	default:
		r.State, r.Tone = "not Ready", "bad"
	}
	return r
}

// position is logarithmic, so that next week and ten years from now fit on one line.
func position(left time.Duration) float64 {
	const daysShown = 20 * 365
	return math.Round(min(100, max(1, 100*math.Log1p(max(0, left.Hours()/24))/math.Log1p(daysShown))))
}
