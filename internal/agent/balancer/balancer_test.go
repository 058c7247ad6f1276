package balancer

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func wantServedBy(t *testing.T, c *tls.Conn, s *apiServer) {
	t.Helper()
	if _, err := io.WriteString(c, "GET / HTTP/1.1\r\nHost: api\r\n\r\n"); err != nil {
		t.Fatal(err)
	}
	resp, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if got := string(must(io.ReadAll(resp.Body))); got != s.address {
		t.Fatalf("served by %s, want %s", got, s.address)
	}
}

func wantClosed(t *testing.T, c *tls.Conn) {
	t.Helper()
	if _, err := c.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the connection is still open: %v", err)
	}
}

// wantRefused expects no reset or end of file, which Kubernetes' clients would repeat.
func wantRefused(t *testing.T, c *tls.Conn) {
	t.Helper()
	if err := c.Handshake(); err == nil || !strings.Contains(err.Error(), "remote error: tls: internal error") {
		t.Errorf("the handshake ends with %v", err)
	}
}

func TestClientsLeaveABackendThatShutsDown(t *testing.T) {
	a, b := newAPIServer(t, true), newAPIServer(t, true)
	r := newRig(t, patient, a.caPEM(), a, b)
	r.await(a, Ready)
	r.await(b, Ready)
	c := r.dial()
	wantServedBy(t, c, a)

	a.ready.Store(false)
	wantClosed(t, c)
	c = r.dial()
	wantServedBy(t, c, b)

	a.ready.Store(true)
	r.await(a, Ready)
	wantServedBy(t, r.dial(), a)
	wantServedBy(t, c, b)

	r.stop()
	wantClosed(t, c)
}

func TestFailedDialTriesTheNext(t *testing.T) {
	a, b := newAPIServer(t, true), newAPIServer(t, true)
	r := newRig(t, patient, a.caPEM(), a, b)
	r.await(a, Ready)
	r.await(b, Ready)
	// The probes' connection lives on, so a stays ready.
	_ = a.Listener.Close()
	wantServedBy(t, r.dial(), b)
}

func TestHoldsUntilOneIsReady(t *testing.T) {
	a, b := newAPIServer(t, false), newAPIServer(t, false)
	r := newRig(t, patient, a.caPEM(), a, b)
	c := r.dial()
	eventually(t, "many probes have failed", func() bool { return a.probes.Load() > 20 })
	if n := a.connections.Load(); n != 1 {
		t.Errorf("a got %d connections, want only the one that probes share", n)
	}
	b.ready.Store(true)
	wantServedBy(t, c, b)
}

func TestHoldsNothingForAServerThatOnlyItsOwnKubeletCanStart(t *testing.T) {
	own := newAPIServer(t, false)
	r := newRig(t, patient, own.caPEM(), own)
	r.await(own, NotReady)
	held := r.dial()
	probes := own.probes.Load()
	eventually(t, "more probes have failed", func() bool { return own.probes.Load() > probes+5 })
	own.ready.Store(true)
	wantServedBy(t, held, own)

	own.Close()
	wantRefused(t, r.dial())
}

func TestFallsBackAfterHolding(t *testing.T) {
	a, b := newAPIServer(t, false), newAPIServer(t, false)
	tm := patient
	tm.hold = time.Millisecond
	r := newRig(t, tm, a.caPEM(), a, b)
	a.Close()
	r.await(b, NotReady)
	wantServedBy(t, r.dial(), b)
	b.Close()
	wantRefused(t, r.dial())
}

func TestNeverFallsBackToAServerWithoutEtcd(t *testing.T) {
	a := newAPIServer(t, false)
	a.checks.Store(new("[+]ping ok\n[-]etcd failed: reason withheld\n"))
	tm := patient
	tm.hold = time.Millisecond
	r := newRig(t, tm, a.caPEM(), a)
	r.await(a, NotReady)
	wantRefused(t, r.dial())
}

func TestReload(t *testing.T) {
	a, b, c := newAPIServer(t, true), newAPIServer(t, true), newAPIServer(t, true)
	r := newRig(t, patient, a.caPEM(), a, b)
	reload := func() string {
		digest := r.save()
		eventually(t, "the file is loaded", func() bool { return r.get("/healthz") == digest })
		return digest
	}
	r.await(a, Ready)
	r.await(b, Ready)
	toA := r.dial()
	wantServedBy(t, toA, a)
	r.config.Prefer = b.address
	reload()
	toB := r.dial()
	wantServedBy(t, toB, b)

	r.config.Backends, r.config.Prefer = []string{b.address, c.address}, c.address
	digest := reload()
	wantClosed(t, toA)
	wantServedBy(t, toB, b)
	r.await(c, Ready)

	r.replace(r.path, []byte(`{"format":`))
	r.awaitLog("unexpected end of JSON")
	r.config.Format++
	r.save()
	r.awaitLog("is newer")
	r.config.Format--
	listen := r.config.Listen
	r.config.Listen = "127.0.0.1:0"
	r.save()
	r.awaitLog("takes a restart")
	r.config.Listen = listen
	if got := r.get("/healthz"); got != digest {
		t.Errorf("digest is %s, want the last good one, %s", got, digest)
	}
	wantServedBy(t, r.dial(), c)
}

func TestCAIsFollowed(t *testing.T) {
	a := newAPIServer(t, true)
	r := newRig(t, patient, nil, a)
	r.await(a, Unreachable)
	r.replace(r.config.CAFile, a.caPEM())
	r.await(a, Ready)
	r.replace(r.config.CAFile, []byte("broken"))
	r.awaitLog("holds no certificate")
	seen := a.probes.Load()
	eventually(t, "probes go on with the last good CA", func() bool { return a.probes.Load() > seen+missLimit })
}

func tcpPair(t *testing.T) (near, far *net.TCPConn) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	near, far = must(net.Dial("tcp", l.Addr().String())).(*net.TCPConn), must(l.Accept()).(*net.TCPConn)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestHalfCloseIsPassedOn(t *testing.T) {
	for _, clientFirst := range []bool{true, false} {
		first, inner := tcpPair(t)
		outer, second := tcpPair(t)
		if !clientFirst {
			first, second = second, first
		}
		done := make(chan struct{})
		go func() {
			relay(t.Context(), inner, outer)
			close(done)
		}()
		for _, way := range [][2]*net.TCPConn{{first, second}, {second, first}} {
			must(io.WriteString(way[0], "last words"))
			_ = way[0].CloseWrite()
			if got := string(must(io.ReadAll(way[1]))); got != "last words" {
				t.Errorf("read %q", got)
			}
		}
		<-done
	}
}

func TestRunRefusesANewerFormat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "balancer.json")
	if err := os.WriteFile(path, []byte(`{"format":2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Run(context.Background(), path); err == nil || !strings.Contains(err.Error(), "format 2 is newer") {
		t.Errorf("got %v", err)
	}
}
