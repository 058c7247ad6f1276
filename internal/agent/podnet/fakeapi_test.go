package podnet

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

// patience only keeps a broken test from hanging.
const patience = 2 * time.Minute

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until observe returns want.
func eventually(t *testing.T, want string, observe func() string) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		got := observe()
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

// fakeAPI hands each request to the test, which answers it.
type fakeAPI struct {
	*httptest.Server
	t      *testing.T
	config daemon.PodNetworkConfig
	// calls has the requests for Nodes.
	calls chan *call
	// lists has the items of each other kind, by its plural. Their watches stay silent.
	lists sync.Map
	// newest is the connection that was accepted last.
	newest atomic.Pointer[mutableConn]
}

// mutableConn can be made to lose all that it sends, like a host that lost power.
type mutableConn struct {
	net.Conn
	muted atomic.Bool
}

func (c *mutableConn) Write(p []byte) (int, error) {
	if c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

type mutableListener struct {
	net.Listener
	newest *atomic.Pointer[mutableConn]
}

func (l mutableListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	m := &mutableConn{Conn: c}
	l.newest.Store(m)
	return m, nil
}

type call struct {
	*http.Request
	status chan int
	body   chan string
}

func newFakeAPI(t *testing.T) *fakeAPI {
	f := &fakeAPI{t: t, config: testConfig(), calls: make(chan *call)}
	f.Server = httptest.NewUnstartedServer(f)
	f.Listener = mutableListener{f.Listener, &f.newest}
	f.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	f.EnableHTTP2 = true
	f.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	f.StartTLS()
	t.Cleanup(f.Close)

	dir := t.TempDir()
	f.config.Server = f.URL
	f.config.CAFile, f.config.ClientPEM = filepath.Join(dir, "ca.crt"), filepath.Join(dir, "client.pem")
	f.config.Cache, f.config.CNIConfig = filepath.Join(dir, "podnet.json"), filepath.Join(dir, "net.d", "10-slipway.conflist")
	check(t, os.WriteFile(f.config.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.Certificate().Raw}), 0o600))
	f.issueClient("first")
	return f
}

func (f *fakeAPI) issueClient(name string) {
	public, private, err := ed25519.GenerateKey(nil)
	check(f.t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	data := append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})...)
	must(ensureFile(f.config.ClientPEM, data, 0o600))
}

func (f *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if plural := path.Base(r.URL.Path); plural != nodeKind.plural {
		if r.URL.Query().Has("watch") {
			<-r.Context().Done()
			return
		}
		items, _ := f.lists.LoadOrStore(plural, "")
		fmt.Fprintf(w, `{"metadata":{"resourceVersion":"1"},"items":[%s]}`, items)
		return
	}
	c := &call{Request: r, status: make(chan int, 1), body: make(chan string, 16)}
	for offer := f.calls; ; {
		select {
		case <-r.Context().Done():
			return
		case offer <- c:
			offer = nil
			w.WriteHeader(<-c.status)
		case text, open := <-c.body:
			if !open {
				return
			}
			_, _ = io.WriteString(w, text)
		}
		w.(http.Flusher).Flush()
	}
}

// expect takes the next request, which must be "list" or "watch VERSION", and
// begins its response.
func (f *fakeAPI) expect(want string, status int) *call {
	f.t.Helper()
	select {
	case c := <-f.calls:
		c.status <- status
		got := "list"
		if q := c.URL.Query(); q.Get("watch") == "true" && q.Get("allowWatchBookmarks") == "true" {
			got = "watch " + q.Get("resourceVersion")
		}
		if c.URL.Path != "/api/v1/nodes" || got != want {
			f.t.Fatalf("got %s, want %s", c.URL, want)
		}
		return c
	case <-time.After(patience):
		f.t.Fatalf("no request came, want %s", want)
		return nil
	}
}

func (c *call) finish(text string) {
	c.body <- text
	close(c.body)
}

func (c *call) event(kind, version, line string) {
	c.body <- fmt.Sprintf(`{"type":%q,"object":%s}`+"\n", kind, nodeJSON(version, line))
}

func nodeJSON(version, line string) string {
	f := strings.Fields(line)
	return fmt.Sprintf(`{"metadata":{"name":%q,"resourceVersion":%q},"spec":{"podCIDRs":["fd00::/64",%q]},"status":{"addresses":[`+
		`{"type":"ExternalIP","address":"203.0.113.1"},{"type":"InternalIP","address":"fd00::1"},{"type":"InternalIP","address":%q}]}}`,
		f[0], version, f[2], f[1])
}

func listJSON(version string, lines ...string) string {
	var items []string
	for _, line := range lines {
		items = append(items, nodeJSON("1", line))
	}
	return fmt.Sprintf(`{"kind":"NodeList","metadata":{"resourceVersion":%q},"items":[%s]}`, version, strings.Join(items, ","))
}
