package dashboard

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

//go:embed assets
var assets embed.FS

// Handler serves the page, /healthz and /metrics, for a listener at the given address.
func (b *Board) Handler(at net.Addr) http.Handler {
	mux := newMux(collector{b}, b.attempts)
	mux.HandleFunc("GET /{$}", b.servePage)
	mux.HandleFunc("GET /healthz", b.serveHealth)
	return guarded(mux, at)
}

// newMux serves the assets, and the given metrics with those of the process.
func newMux(metrics ...prometheus.Collector) *http.ServeMux {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics...)
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	handleAssets(mux, "")
	return mux
}

func handleAssets(mux *http.ServeMux, below string) {
	for _, name := range []string{"/assets/page.css", "/assets/page.js"} {
		mux.HandleFunc("GET "+below+name, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, name) })
	}
}

// guarded keeps other sites from reading or framing what mux serves.
func guarded(mux http.Handler, at net.Addr) http.Handler {
	private := isLoopback(at.String())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Another site could point its own name at loopback, and read the page in the operator's browser.
		if private && !isLoopback(r.Host) {
			http.Error(w, "on loopback, ask for localhost or a loopback address", http.StatusMisdirectedRequest)
			return
		}
		w.Header().Set("Content-Security-Policy",
			"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func isLoopback(hostPort string) bool {
	host, _, _ := net.SplitHostPort(hostPort) // it may have no port
	host = cmp.Or(host, strings.Trim(hostPort, "[]"))
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}

func (b *Board) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if s := b.snapshot(); s.Blind != "" {
		http.Error(w, "the cluster cannot be read: "+s.Blind, http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n") // the client may have gone
}

func (b *Board) servePage(w http.ResponseWriter, _ *http.Request) {
	render(w, pageTemplate, newPage(b.snapshot()))
}

func render(w http.ResponseWriter, page *template.Template, data any) {
	var text bytes.Buffer
	if err := page.Execute(&text, data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = text.WriteTo(w) // the client may have gone
}
