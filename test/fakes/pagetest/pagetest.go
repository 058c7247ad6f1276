//go:build e2e && long

// Package pagetest opens the dashboard in Chromium, and checks it as its reader sees it.
package pagetest

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
)

var screenshots = flag.String("screenshots", "", "a `folder` to save PNG files of the page in")

//go:embed sight.js
var sight string

// Screen is the size of a window, in CSS pixels.
type Screen struct {
	Name          string
	Width, Height int
}

// The screens.
var (
	Desktop = Screen{"desktop", 1280, 800}
	Phone   = Screen{"phone", 360, 640}
	Screens = []Screen{Desktop, Phone}
)

// Launch starts a browser that ends with the test.
func Launch(t *testing.T) *rod.Browser {
	program, found := launcher.LookPath()
	if !found {
		t.Fatal("the test needs chromium on the PATH")
	}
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
	browser := rod.New().ControlURL(url).NoDefaultDevice()
	if err := browser.Connect(); err != nil {
		t.Fatal(err)
	}
	return browser
}

// Page is a tab. Its scripts can use the object sight, from sight.js.
type Page struct {
	*rod.Page
	t *testing.T
}

// Open loads a URL in a tab that ends with the test.
func Open(t *testing.T, browser *rod.Browser, screen Screen, url string) Page {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
	t.Cleanup(cancel)
	p := Page{browser.Context(ctx).WithPanic(func(cause any) { t.Fatal(cause) }).MustPage(), t}
	t.Cleanup(func() { p.Close() })
	p.MustSetViewport(screen.Width, screen.Height, 1, screen == Phone).MustEvalOnNewDocument(sight)
	p.MustNavigate(url).MustWaitLoad()
	return p
}

// Text is what can be read in an element without opening or hovering over anything.
func (p Page) Text(selector string) string {
	return strings.Join(strings.Fields(p.MustEval(`s => document.querySelector(s)?.innerText ?? ""`, selector).Str()), " ")
}

// Await waits for a refresh to bring a text.
func (p Page) Await(selector, text string) {
	p.MustWait(`(s, text) => document.querySelector(s)?.innerText.includes(text) === true`, selector, text)
}

// WantText checks that an element shows each text.
func (p Page) WantText(selector string, texts ...string) {
	p.t.Helper()
	shown := p.Text(selector)
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			p.t.Errorf("%s does not show %q: %.2000s", selector, text, shown)
		}
	}
}

// WantNoText checks that the page shows none of the texts.
func (p Page) WantNoText(texts ...string) {
	p.t.Helper()
	shown := p.Text("body")
	for _, text := range texts {
		if strings.Contains(shown, text) {
			p.t.Errorf("the page shows %q: %.2000s", text, shown)
		}
	}
}

// WantInView checks that an element is whole in the window, and that nothing covers it.
func (p Page) WantInView(selector string) {
	p.t.Helper()
	if !p.MustEval(`s => sight.inView(document.querySelector(s))`, selector).Bool() {
		p.t.Errorf("%s is not in view", selector)
	}
}

// WantWarning checks that the warning is in view wherever the page is scrolled to, and that nothing reassures.
func (p Page) WantWarning(text string) {
	p.t.Helper()
	p.WantText("#warning", text)
	for _, share := range []float64{1, 0.5, 0} {
		p.MustEval(`share => scrollTo(0, share * document.body.scrollHeight)`, share)
		p.WantInView("#warning")
	}
	p.WantNoText("healthy")
	p.wantNone("is green", `() => sight.painted("green")`)
}

// WantNoAlarm checks that nothing is red or amber.
func (p Page) WantNoAlarm() {
	p.t.Helper()
	p.wantNone("is red or amber", `() => sight.painted("alarming")`)
}

// OpenDetails opens all of them.
func (p Page) OpenDetails() {
	p.MustEval(`() => document.querySelectorAll("details").forEach(d => d.open = true)`)
}

// WantLegible opens all details, and checks the layout and every text in both colour schemes.
func (p Page) WantLegible() {
	p.t.Helper()
	p.screenshot("closed")
	p.OpenDetails()
	p.wantNone("sticks out", `() => sight.overflowing()`)
	p.wantNone("overprints", `() => sight.overprinted()`)
	p.wantNone("is only in a tooltip", `() => [...document.querySelectorAll("[title]")].map(e => e.title)`)
	for _, scheme := range []string{"dark", "light"} {
		media := proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		if err := media.Call(p); err != nil {
			p.t.Fatal(err)
		}
		p.wantNone("has too little contrast in the "+scheme+" scheme", `scheme => sight.faint(4.5, scheme)`, scheme)
		p.screenshot(scheme)
	}
}

func (p Page) wantNone(fault, script string, args ...any) {
	p.t.Helper()
	if found := p.MustEval(script, args...).Arr(); len(found) > 0 {
		p.t.Errorf("something %s, in %d places: %v", fault, len(found), found[:min(len(found), 5)])
	}
}

func (p Page) screenshot(name string) {
	if *screenshots != "" {
		p.MustScreenshotFullPage(filepath.Join(*screenshots, fmt.Sprintf("%s-%s.png", strings.ReplaceAll(p.t.Name(), "/", "-"), name)))
	}
}
