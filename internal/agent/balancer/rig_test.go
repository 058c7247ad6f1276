package balancer

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/daemon"
	"github.com/slipway-k8s/slipway/test/fakes/outputtest"
	"github.com/slipway-k8s/slipway/test/fakes/porttest"
)

// patient is a timing in which nothing times out, however slow the machine.
var patient = timing{period: 5 * time.Millisecond, probe: time.Hour, lateProbe: time.Hour, dial: time.Hour, hold: time.Hour, stranded: time.Hour}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// apiServer serves /readyz, and its own address on any other path.
type apiServer struct {
	*httptest.Server
	address string
	ready   atomic.Bool
	// checks is what /readyz lists while it fails.
	checks              atomic.Pointer[string]
	probes, connections atomic.Int64
}

func newAPIServer(t *testing.T, ready bool) *apiServer {
	s := new(apiServer)
	s.ready.Store(ready)
	s.checks.Store(new("[+]etcd ok\n[+]etcd-readiness ok\n[-]informer-sync failed: reason withheld\n"))
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/readyz" {
			s.probes.Add(1)
			if !s.ready.Load() {
				http.Error(w, *s.checks.Load(), http.StatusInternalServerError)
			}
		}
		_, _ = io.WriteString(w, s.address)
	}))
	_ = s.Listener.Close()
	s.Listener = porttest.Listen(t) // tests close it, and then expect a refusal
	s.address = s.Listener.Addr().String()
	s.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func (s *apiServer) caPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
}

// rig is a running balancer.
type rig struct {
	t      *testing.T
	path   string
	config daemon.BalancerConfig
	roots  *x509.CertPool
	stop   func()
	log    outputtest.Buffer
}

// newRig starts a balancer that prefers the first of servers. A nil ca leaves
// the CA file missing.
func newRig(t *testing.T, tm timing, ca []byte, servers ...*apiServer) *rig {
	dir := t.TempDir()
	clients, health := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
	r := &rig{t: t, path: filepath.Join(dir, "balancer.json"), roots: x509.NewCertPool(), config: daemon.BalancerConfig{
		Format: daemon.Format, Listen: clients.Addr().String(), Health: health.Addr().String(),
		CAFile: filepath.Join(dir, "ca.crt"), Prefer: servers[0].address,
	}}
	r.roots.AddCert(servers[0].Certificate())
	for _, s := range servers {
		r.config.Backends = append(r.config.Backends, s.address)
	}
	if ca != nil {
		r.replace(r.config.CAFile, ca)
	}
	r.save()
	b := must(newBalancer(r.path, tm, slog.New(slog.NewTextHandler(&r.log, nil))))
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- b.serve(ctx, clients, health) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("serve: %v", err)
		}
	})
	t.Cleanup(r.stop)
	return r
}

func (r *rig) awaitLog(text string) {
	r.t.Helper()
	eventually(r.t, "the log says "+text, func() bool { return strings.Contains(r.log.String(), text) })
}

func (r *rig) replace(path string, data []byte) {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		r.t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		r.t.Fatal(err)
	}
}

// save writes the configuration and returns its digest.
func (r *rig) save() string {
	data := must(json.Marshal(r.config))
	r.replace(r.path, data)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (r *rig) get(path string) string {
	r.t.Helper()
	resp, err := http.Get("http://" + r.config.Health + path)
	if err != nil {
		r.t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		r.t.Fatalf("%s answered %s", path, resp.Status)
	}
	return string(must(io.ReadAll(resp.Body)))
}

func (r *rig) await(s *apiServer, state State) {
	r.t.Helper()
	eventually(r.t, s.address+" is "+string(state), func() bool {
		var list []BackendStatus
		if err := json.Unmarshal([]byte(r.get("/backends")), &list); err != nil {
			r.t.Fatal(err)
		}
		return slices.ContainsFunc(list, func(b BackendStatus) bool { return b.Address == s.address && b.State == state })
	})
}

// dial connects through the balancer. The handshake comes with the first use.
func (r *rig) dial() *tls.Conn {
	c := tls.Client(must(net.Dial("tcp", r.config.Listen)), &tls.Config{RootCAs: r.roots, ServerName: "127.0.0.1"})
	_ = c.SetDeadline(time.Now().Add(2 * time.Minute))
	r.t.Cleanup(func() { _ = c.Close() })
	return c
}
