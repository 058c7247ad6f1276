package dashboard

import (
	"fmt"
	"html/template"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

var overviewTemplate = template.Must(template.New("overview.html").Funcs(templateFuncs).ParseFS(assets, "assets/overview.html"))

// Overview shows several clusters. Each board must have a name of its own, which SetName gives it.
type Overview []*Board

// Handler serves a line for each cluster, /healthz and /metrics for all, and each one's page and healthz below /clusters/NAME/.
func (o Overview) Handler(at net.Addr) http.Handler {
	mux := newMux(overviewCollector(o))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { render(w, overviewTemplate, o.page()) })
	mux.HandleFunc("GET /healthz", o.serveHealth)
	mux.HandleFunc("GET /clusters/{name}/{$}", o.forCluster((*Board).servePage))
	mux.HandleFunc("GET /clusters/{name}/healthz", o.forCluster((*Board).serveHealth))
	handleAssets(mux, "/clusters/{name}")
	return guarded(mux, at)
}

func (o Overview) forCluster(serve func(*Board, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if b := lists.Find(o, func(b *Board) bool { return b.Name() == r.PathValue("name") }); b != nil {
			serve(b, w, r)
		} else {
			http.NotFound(w, r)
		}
	}
}

// serveHealth does not fail for one dead cluster, since whatever watches it would then restart the keeper of all others.
func (o Overview) serveHealth(w http.ResponseWriter, _ *http.Request) {
	all := lists.Map(o, (*Board).snapshot)
	blind := lists.Filter(all, func(s snapshot) bool { return s.Blind != "" })
	problems := strings.Join(lists.Map(blind, func(s snapshot) string { return s.Status.Name + " cannot be read: " + s.Blind + "\n" }), "")
	if len(blind) == len(all) || slices.ContainsFunc(all, func(s snapshot) bool { return s.Stuck }) {
		http.Error(w, strings.TrimSpace(problems), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n"+problems) // the client may have gone
}

// overviewCollector has each board's metrics. The attempts get the label that all others have already.
type overviewCollector Overview

func (overviewCollector) Describe(chan<- *prometheus.Desc) {}

func (c overviewCollector) Collect(out chan<- prometheus.Metric) {
	for _, b := range c {
		collector{b}.Collect(out)
		prometheus.WrapCollectorWith(prometheus.Labels{"cluster": b.Name()}, b.attempts).Collect(out)
	}
}

type overviewPage struct {
	Now     time.Time
	Verdict label
	Lines   []clusterLine
}

// clusterLine has the last that was seen of a cluster.
type clusterLine struct {
	status.Summary
	Verdict, Drifted label
	// Problem is the most urgent note on the cluster's own page.
	Problem string
	// Stale says that the cluster cannot be read now.
	Stale, ExpiresSoon bool
}

func (o Overview) page() overviewPage {
	p := overviewPage{Now: time.Now(), Lines: lists.Map(o, func(b *Board) clusterLine { return newClusterLine(b.snapshot()) })}
	healthy := lists.Filter(p.Lines, func(l clusterLine) bool { return l.Verdict.Tone == good })
	p.Verdict.Text = fmt.Sprintf("%d of %d healthy", len(healthy), len(o))
	for _, t := range []tone{good, busy, warn, bad} {
		if slices.ContainsFunc(p.Lines, func(l clusterLine) bool { return l.Verdict.Tone == t }) {
			p.Verdict.Tone = t
		}
	}
	return p
}

func newClusterLine(s snapshot) clusterLine {
	notes := s.notes()
	l := clusterLine{
		Summary: status.Summarize(s.Status, s.Certificates), Verdict: s.verdict(notes, newNodeTable(s.View)),
		Stale: s.Blind != "", ExpiresSoon: slices.ContainsFunc(s.Certificates, status.CertificateStatus.ExpiresSoon),
	}
	if s.History != nil {
		l.AddBackups(s.History, time.Now())
	}
	if len(notes) > 0 && notes[0].Tone != quiet {
		l.Problem, _, _ = strings.Cut(strings.TrimSpace(notes[0].Subject+" "+notes[0].Text), "\n")
	}
	switch {
	case l.Stale || l.Drift == nil:
		l.Drifted = label{"unknown", quiet}
	case *l.Drift:
		l.Drifted = label{"yes", warn}
	default:
		l.Drifted = label{"no", good}
	}
	return l
}
