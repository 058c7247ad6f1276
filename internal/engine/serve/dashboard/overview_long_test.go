//go:build e2e && long

package dashboard

import (
	"net/http/httptest"
	"testing"

	"github.com/slipway-k8s/slipway/internal/plan/status"
	"github.com/slipway-k8s/slipway/test/fakes/pagetest"
)

func TestLongOverviewInChromium(t *testing.T) {
	browser := pagetest.Launch(t)
	for _, screen := range pagetest.Screens {
		t.Run(screen.Name, func(t *testing.T) {
			o, server := threeClusters(), httptest.NewUnstartedServer(nil)
			server.Config.Handler = o.Handler(server.Listener.Addr())
			server.Start()
			defer server.Close()
			p := pagetest.Open(t, browser, screen, server.URL)
			p.WantText("#cluster-dead", "cannot be read", markup)
			o[1].Show(View{Status: status.Status{Name: "dead", Kubernetes: "v1.33.4"}})
			p.Await("#verdict", "1 of 3 healthy")

			own := pagetest.Open(t, browser, screen, p.MustElement("#cluster-prod a").MustProperty("href").Str())
			own.WantText("#head", "All clusters", "prod")
			own.WantLegible()

			p.MustActivate()
			p.WantLegible()
			server.Close()
			p.Await("#warning", "does not answer")
			p.WantWarning("does not answer")
		})
	}
}
