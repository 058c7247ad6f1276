//go:build e2e && long

package dashboard

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/test/fakes/pagetest"
)

// site is a board that is open in a tab.
type site struct {
	pagetest.Page
	t      *testing.T
	board  *Board
	server *httptest.Server
	// standIn, unless nil, answers in place of the board.
	standIn *atomic.Pointer[http.HandlerFunc]
}

// TestLongPageInChromium tests how the page behaves. TestLongPageStates in package serve tests what it says of a cluster.
func TestLongPageInChromium(t *testing.T) {
	browser := pagetest.Launch(t)
	for name, test := range map[string]func(site){
		"text stays text": testTextStaysText, "slowest step": testSlowestStep, "certificates": testCertificates, "node names": testNodeNames,
		"refresh": testRefresh, "serve stops": testServeStops, "serve hangs": testServeHangs, "a proxy answers": testAProxyAnswers,
	} {
		for _, screen := range pagetest.Screens {
			t.Run(name+"/"+screen.Name, func(t *testing.T) {
				s := site{t: t, board: New(), standIn: new(atomic.Pointer[http.HandlerFunc]), server: httptest.NewUnstartedServer(nil)}
				s.board.Show(sample())
				board := s.board.Handler(s.server.Listener.Addr())
				s.server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if standIn := s.standIn.Load(); standIn != nil {
						(*standIn)(w, r)
					} else {
						board.ServeHTTP(w, r)
					}
				})
				s.server.Start()
				t.Cleanup(s.server.Close)
				s.Page = pagetest.Open(t, browser, screen, s.server.URL)
				test(s)
			})
		}
	}
}

func testTextStaysText(s site) {
	next := sample()
	next.Status.Deferred, next.Queue.PausedBy = []string{"later: " + markup}, markup
	next.Outages = map[string]Outage{"w2": {Kind: Down, Since: time.Now(), Cause: markup}}
	s.board.Show(next)
	s.Await("#notes", "w2 is down")
	s.WantLegible()
	for _, part := range []string{"#notes", "#outage-w2", "#row-w1", "#row-w2", "#paused", "#entry-w2", "#run-one table", "#certificates"} {
		s.WantText(part, markup)
	}
	if title := s.MustInfo().Title; title != "prod · Slipway" || s.MustHas("body img, body script") {
		s.t.Errorf("a host's words became part of the page, whose title is %q", title)
	}
	loaded := s.MustEval(`() => performance.getEntriesByType("resource").map(r => r.name)`).Arr()
	for _, url := range loaded {
		if !strings.HasPrefix(url.Str(), s.server.URL+"/") {
			s.t.Errorf("it loads %s", url)
		}
	}
	if len(loaded) < 3 {
		s.t.Errorf("it has loaded only %v", loaded)
	}
}

func testSlowestStep(s site) {
	s.MustElement("#run-one summary").MustClick()
	s.WantText("#run-one tr:nth-child(2)", "slowest", "7.5 s")
	if count := strings.Count(s.Text("#run-one"), "slowest"); count != 1 {
		s.t.Errorf("%d steps are marked as the slowest", count)
	}
}

func testCertificates(s site) {
	s.MustElement("#certificates").MustScrollIntoView()
	s.WantText(".timeline li", "/kubelet.crt on w2", "ends in 2 days")
	s.WantInView(".timeline li b")
	s.WantText("#certificates", "week", "month", "year", "10 years")
	s.WantLegible()
}

// tall has more rows and columns than a window has room for.
func tall() View {
	v := sample()
	n := v.Status.Nodes[0]
	n.Components[1].Drift, n.DataPath = "", nil
	for i := range 20 {
		n.Components = append(n.Components, n.Components[0])
		n.Components[len(n.Components)-1].Name = fmt.Sprint("part", i)
	}
	v.Status.Nodes, v.Status.Findings = nil, nil
	for i := range 40 {
		n.Name = fmt.Sprint("w", i+1)
		v.Status.Nodes = append(v.Status.Nodes, n)
	}
	v.Status.Nodes[0].Name = strings.Repeat("long", 15)
	for i := range 20 {
		v.History = append(v.History, state.Run{ID: fmt.Sprint(i), Command: "apply", Result: state.Succeeded})
	}
	v.History[0], v.History[10] = v.History[10], v.History[0]
	return v
}

func (s site) showTall() {
	s.board.Show(tall())
	s.Await("#verdict", "healthy")
}

func testNodeNames(s site) {
	s.showTall()
	s.MustEval(`() => document.querySelector("#row-w30 td:last-child").scrollIntoView({block: "center", inline: "end"})`)
	if s.MustEval(`() => document.getElementById("node-table").scrollLeft`).Int() == 0 {
		s.t.Fatal("the table has not scrolled")
	}
	for _, cell := range []string{"#row-w30 td:last-child", "#row-w30 th", "thead th:last-child"} {
		s.WantInView(cell)
	}
}

func testRefresh(s site) {
	s.showTall()
	s.MustEval(`() => {
		document.getElementById("node-table").scrollTo(150, 300);
		document.querySelector("#run-one summary").focus();
		document.getElementById("history").scrollIntoView();
		scrollBy(0, 80);
	}`)
	s.Keyboard.MustType(input.Enter)
	const place = `() => {
		const table = document.getElementById("node-table"), run = document.activeElement.parentElement;
		return [run.id, run.open, Math.round(run.getBoundingClientRect().top / 4), table.scrollLeft, table.scrollTop].join();
	}`
	before := s.MustEval(place).Str()
	if !strings.HasPrefix(before, "run-one,true,") || !strings.HasSuffix(before, ",150,300") {
		s.t.Fatalf("the reader's place is %s", before)
	}

	// The page grows above the reader, and both the table and the focused run change.
	next := tall()
	next.Status.Findings = []plan.Note{{Code: plan.CodeDrift, Message: "something new"}}
	next.Status.Nodes[20].Role = "other"
	next.History[10].Result = state.Unfinished
	s.board.Show(next)
	s.Await("#run-one", "unfinished")
	if after := s.MustEval(place).Str(); after != before {
		s.t.Errorf("the focus, its details, its height and the table's position were %s, and are %s", before, after)
	}

	// One run comes, and one goes.
	next.History = append(slices.Clone(next.History[1:]), state.Run{ID: "new", Command: "backup"})
	s.board.Show(next)
	s.Await("#run-new", "backup")
	if after := s.MustEval(place).Str(); !strings.HasPrefix(after, "run-one,true,") {
		s.t.Errorf("after a new run the reader's place is %s", after)
	}
	s.Keyboard.MustType(input.Tab)
	if after := s.MustEval(place).Str(); !strings.HasPrefix(after, "run-8,false,") {
		s.t.Errorf("the tab key leads to %s, want the next run", after)
	}
}

const lost = "slipway serve does not answer. What follows is from 20"

func (s site) wantLost() {
	s.t.Helper()
	s.Await("#warning", lost)
	s.WantWarning(lost)
	s.WantText("#verdict", "unknown")
}

func testServeStops(s site) {
	s.showTall()
	s.server.Close()
	s.wantLost()
	s.WantLegible()
}

func testServeHangs(s site) {
	s.showTall()
	s.standIn.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })))
	s.wantLost()
}

func testAProxyAnswers(s site) {
	s.showTall()
	s.standIn.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<p>Please sign in") })))
	s.wantLost()

	s.standIn.Store(nil)
	s.Await("#verdict", "healthy")
	s.WantNoText("does not answer")
	if len(s.MustEval(`() => sight.painted("green")`).Arr()) == 0 {
		s.t.Error("nothing is green again")
	}
}
