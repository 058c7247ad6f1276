package dashboard

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// threeClusters has one that drifts, one that has never been read, and one whose file cannot be.
func threeClusters() Overview {
	o := Overview{New(), New(), New()}
	for i, name := range []string{"prod", "dead", "file:../a b/cluster.yaml"} {
		o[i].SetName(name)
		o[i].Attempted("mend", nil)
		o[i].Looked(0, errors.New("no route "+markup))
	}
	view := sample()
	view.History = append(view.History, state.Run{Time: time.Date(1999, 5, 6, 7, 8, 9, 0, time.UTC), Command: "backup", Result: state.Succeeded})
	o[0].Show(view)
	return o
}

func (o Overview) want(t *testing.T, path string, code int, texts ...string) string {
	t.Helper()
	w := httptest.NewRecorder()
	o.Handler(&net.TCPAddr{IP: net.IPv6loopback}).ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), "GET", "http://localhost"+path, nil))
	for _, text := range append(texts, "") {
		if w.Code != code || !strings.Contains(w.Body.String(), text) {
			t.Errorf("%s: want %d and %q, got %d:\n%s", path, code, text, w.Code, w.Body)
		}
	}
	return w.Body.String()
}

func TestTheOverviewHasALineAndAPageForEachCluster(t *testing.T) {
	o := threeClusters()
	page := o.want(t, "/", http.StatusOK, `class="pill bad">0 of 3 healthy<`)
	words := strings.Join(strings.Fields(regexp.MustCompile(`<small>.*?</small>|<[^>]*>`).ReplaceAllString(page, " ")), " ")
	for _, line := range []string{
		"prod needs attention v1.34.3 yes " + time.Now().Add(3*day).UTC().Format(time.DateOnly) + " 1999-05-06 07:08:09 UTC",
		"dead cannot be read unknown unknown unknown unknown",
	} {
		if !strings.Contains(words, line) || strings.Contains(page, "<img") {
			t.Errorf("want %q and no markup of a host's in:\n%s", line, page)
		}
	}
	links := regexp.MustCompile(`<a href="(.*?)">(.*?)</a>`).FindAllStringSubmatch(page, -1)
	if len(links) != len(o) {
		t.Fatalf("the links are %q", links)
	}
	for _, link := range links {
		o.want(t, "/"+link[1], http.StatusOK, "<h1>"+link[2], "All clusters")
		o.want(t, "/"+link[1]+"assets/page.js", http.StatusOK, "function refresh")
	}
	o.want(t, "/clusters/other/", http.StatusNotFound)
}

func TestSeveralClustersHaveTheMetricsOfOne(t *testing.T) {
	alone := New()
	alone.Show(sample())
	alone.Attempted("mend", nil)
	_, before := request(alone, "GET", "http://localhost/metrics")
	const attempts = `duty="mend",result="succeeded"} 1`
	if !strings.Contains(before, "\nslipway_attempts_total{"+attempts) {
		t.Errorf("a single cluster's series has changed:\n%s", before)
	}
	threeClusters().want(t, "/metrics", http.StatusOK, append(regexp.MustCompile(`\nslipway_\w+\{cluster=.*\} `).FindAllString(before, -1),
		`slipway_blind{cluster="prod"} 0`, `slipway_blind{cluster="dead"} 1`,
		`slipway_attempts_total{cluster="prod",`+attempts, `slipway_attempts_total{cluster="dead",`+attempts)...)
}

func TestOneDeadClusterDoesNotFailTheHealthCheckOfAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := threeClusters()
		o.want(t, "/healthz", http.StatusOK, "dead cannot be read: no route")
		o.want(t, "/clusters/prod/healthz", http.StatusOK)
		o.want(t, "/clusters/dead/healthz", http.StatusServiceUnavailable)
		o[1:].want(t, "/healthz", http.StatusServiceUnavailable)
		time.Sleep(time.Hour)
		o[0].Show(sample())
		o.want(t, "/healthz", http.StatusServiceUnavailable, "no progress")
	})
}
