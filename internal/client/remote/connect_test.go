package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func TestJumpChainIsShared(t *testing.T) {
	w := newWorkstation(t)
	key := newKey(t)
	outer := w.newHost(t, jumpHost, func(h *host) { h.authorized = key })
	outer.target.IdentityFile = key.save(t, filepath.Join(w.home, "bastion"), "")
	inner := w.newHost(t, jumpHost)

	var targets []clusterfile.SSH
	for range 5 {
		target := w.newHost(t).target
		target.Jump = clusterfile.Jumps{outer.target, inner.target}
		targets = append(targets, target)
	}
	must(t, w.open(t, targets[0]).Close())
	w.openAll(t, targets...)
	if a, b := outer.logins.Load(), inner.logins.Load(); a != 1 || b != 1 {
		t.Errorf("the jump hosts saw %d and %d logins", a, b)
	}
	if got := outer.commands(t); got != nil {
		t.Errorf("ran on a jump host: %q", got)
	}
}

func TestErrorsNameTheHop(t *testing.T) {
	w := newWorkstation(t)
	h := w.newHost(t)
	stranger := w.newHost(t, jumpHost, func(h *host) { h.authorized = newKey(t) })
	closed := w.newHost(t)
	user := username(t) + "@"

	target := h.target
	target.Jump = clusterfile.Jumps{stranger.target}
	_ = w.refuse(t, target, "jump host "+user+stranger.address+": the server accepted no key")
	if err := w.refuse(t, target, "accepted no key"); errors.Is(err, agentapi.ErrUnreachable) {
		t.Error("a refusal is to be tried again")
	}
	if got := stranger.logins.Load(); got != 2 {
		t.Errorf("a failed jump host was tried %d times in two starts", got)
	}

	target.Jump = clusterfile.Jumps{closed.target}
	_ = w.refuse(t, target, "ssh "+user+h.address, "from jump host "+closed.address, "prohibited")
}

func TestErrorsSayHowFarTheLoginCame(t *testing.T) {
	w := newWorkstation(t)
	behindStranger := w.newHost(t).target
	behindStranger.Jump = clusterfile.Jumps{w.newHost(t, jumpHost, func(h *host) { h.authorized = newKey(t) }).target}
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	wrongKey, unknown := w.newHost(t, func(h *host) { h.authorized = newKey(t) }), w.newHost(t, func(h *host) { h.unknown = true })
	closed.Close()
	for _, c := range []struct {
		target clusterfile.SSH
		want   []error
	}{
		{wrongKey.target, nil},
		{unknown.target, []error{agentapi.ErrHostKey}},
		{behindStranger, []error{agentapi.ErrJumpHost}},
		{targetAt(closed.Addr().String(), w.keyFile), []error{agentapi.ErrPortClosed, agentapi.ErrUnreachable}},
	} {
		err := w.refuse(t, c.target)
		if !errors.Is(err, agentapi.ErrLogin) {
			t.Errorf("%v\nis not marked as a failed login", err)
		}
		for _, kind := range []error{agentapi.ErrHostKey, agentapi.ErrJumpHost, agentapi.ErrPortClosed, agentapi.ErrUnreachable, agentapi.ErrSudo} {
			if want := slices.Contains(c.want, kind); errors.Is(err, kind) != want {
				t.Errorf("%v\nis marked %q: got %v", err, kind, !want)
			}
		}
	}
}

func TestSilentServer(t *testing.T) {
	w := newWorkstation(t)
	w.timeout = time.Millisecond
	address := listen(t, "tcp", "127.0.0.1:0", silence)
	if err := w.refuse(t, targetAt(address, w.keyFile), address, "no answer within 1ms"); !errors.Is(err, agentapi.ErrUnreachable) {
		t.Error("it is not to be tried again")
	}
}

func TestALoginThatIsDroppedIsTriedOnceMore(t *testing.T) {
	w := newWorkstation(t)
	var knocks atomic.Int32
	address := listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		knocks.Add(1)
		_, _ = io.WriteString(conn, "Exceeded MaxStartups\r\n")
	})
	_ = w.refuse(t, targetAt(address, w.keyFile), "closed before the login")
	if got := knocks.Load(); got != 2 {
		t.Errorf("it was tried %d times", got)
	}
}

func TestKeepalivesEndADeadConnection(t *testing.T) {
	w := newWorkstation(t)
	h := w.newHost(t)
	opened := w.open(t, h.target).(*stream)
	h.freeze(t)
	keepAlive(opened.client, &watchedConn{}, time.Millisecond)
	_, err := io.ReadAll(opened)
	mentions(t, err, "the connection was lost")
}

func TestCancelDuringHandshake(t *testing.T) {
	w := newWorkstation(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	address := listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		cancel()
		silence(conn)
	})
	if _, err := w.start(ctx, targetAt(address, w.keyFile)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestPasswordOnlyServer(t *testing.T) {
	w := newWorkstation(t)
	_ = w.refuse(t, w.newHost(t, func(h *host) { h.passwordOnly = true }).target, "asks for password", "ssh.password")
}

func TestAddresses(t *testing.T) {
	w := newWorkstation(t)
	for host, want := range map[string]string{"CP1.Example": "cp1.example:22", "FE80::1%enP1": "[fe80::1%enP1]:22"} {
		route, err := w.routeTo(t.Context(), aliased(host), 0)
		must(t, err)
		if route[0].address != want {
			t.Errorf("%s is dialled as %s", host, route[0].address)
		}
	}
}
