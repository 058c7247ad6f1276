//go:build e2e && long

package serve_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/engine/serve/dashboard"
	"github.com/slipway-k8s/slipway/test/fakes/pagetest"
)

// largeState is too slow for the unit tests.
var largeState = pageState{
	name: "500 nodes", hosts: 500, verdict: "needs attention",
	after: func(c *cluster) {
		for i := range 20 {
			c.switchOff(fmt.Sprint("w", 400+i))
		}
		c.SetNotReady("w7")
	},
	shown: map[string][]string{
		"#nodes h2": {"479 Ready, 20 down, 1 not Ready"}, "#nodes tbody tr": {"w400", "down"}, "#row-w497": {"Ready"},
		"#notes": {"w400 is down.", "w7", "16 more"},
	},
}

func TestLongPageStates(t *testing.T) {
	browser := pagetest.Launch(t)
	for _, s := range append(slices.Clone(pageStates), largeState) {
		t.Run(s.name, func(t *testing.T) {
			// A browser cannot reach into a bubble, so it gets the page that was served there.
			var served string
			s.reach(t, func(serving *instance) { _, served = serving.get("/") })
			server := httptest.NewUnstartedServer(nil)
			mux := http.NewServeMux()
			mux.Handle("/", dashboard.New().Handler(server.Listener.Addr()))
			mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, served) })
			server.Config.Handler = mux
			server.Start()
			defer server.Close()
			for _, screen := range pagetest.Screens {
				t.Run(screen.Name, func(t *testing.T) { s.check(pagetest.Open(t, browser, screen, server.URL)) })
			}
		})
	}
}

func (s pageState) check(p pagetest.Page) {
	p.WantText("#verdict", s.verdict)
	p.WantInView("#verdict")
	for selector, texts := range s.shown {
		p.WantText(selector, texts...)
	}
	if s.warning != "" {
		p.WantWarning(s.warning)
	} else {
		p.WantNoText("What follows is from")
	}
	if s.calm {
		p.WantNoAlarm()
	}
	if s.detail != "" {
		p.WantNoText(s.detail)
	}
	p.WantLegible()
	p.WantText("body", s.detail)
}
