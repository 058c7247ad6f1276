//go:build e2e && long

package dashboard

import (
	"context"
	"flag"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
)

var screenshot = flag.String("screenshot", "", "a PNG `file` to save the page in")

func TestLongPageInChromium(t *testing.T) {
	b := New()
	b.Show(sample())
	server := httptest.NewUnstartedServer(nil)
	server.Config.Handler = b.Handler(server.Listener.Addr())
	server.Start()
	defer server.Close()
	page := openPage(t)
	page.MustNavigate(server.URL).MustWaitLoad()

	page.MustElement("#run-one summary").MustClick()
	next := sample()
	next.Status.Nodes[0].Reachable, next.Status.PutOff = false, []string{"later: " + markup}
	next.History = append(next.History, next.History[0])
	next.History[1].ID = "two"
	b.Show(next)
	page.MustElementR("#node-w1", "unreachable")
	page.MustElement("#run-two")
	if *screenshot != "" {
		page.MustScreenshotFullPage(*screenshot)
	}
	for _, id := range []string{"#notes", "#queue", "#run-one[open] table"} {
		if text := page.MustElement(id).MustText(); !strings.Contains(text, markup) {
			t.Errorf("%s does not show a host's words as text: %s", id, text)
		}
	}
	if title := page.MustInfo().Title; title != "prod · Slipway" || page.MustHas("main img, main script") {
		t.Errorf("a host's words became part of the page, whose title is %q", title)
	}
	loaded := page.MustEval(`() => performance.getEntriesByType("resource").map(r => r.name)`).Arr()
	for _, url := range loaded {
		if !strings.HasPrefix(url.Str(), server.URL+"/") {
			t.Errorf("it loads %s", url)
		}
	}
	if len(loaded) < 3 {
		t.Errorf("it has loaded only %v", loaded)
	}
	server.Close()
	page.MustElement("#lost").MustWaitVisible()
}

func openPage(t *testing.T) *rod.Page {
	program, found := launcher.LookPath()
	if !found {
		t.Fatal("the test needs chromium on the PATH")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
	t.Cleanup(cancel)
	chromium := launcher.New().Bin(program).Leakless(false).NoSandbox(os.Geteuid() == 0).Set("disable-gpu").Set("disable-quic").
		Set("disable-component-update").Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	url, err := chromium.Launch()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		chromium.Kill()
		chromium.Cleanup()
	})
	return rod.New().Context(ctx).ControlURL(url).WithPanic(func(cause any) { t.Fatal(cause) }).MustConnect().MustPage()
}
