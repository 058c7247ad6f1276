package login

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/spec"
)

func TestJumpChainIsShared(t *testing.T) {
	w := newWorkstation(t)
	key := newKey(t)
	outer := w.newHost(t, jumpHost, func(h *host) { h.authorized = key })
	outer.target.IdentityFile = key.save(t, filepath.Join(w.home, "bastion"), "")
	inner := w.newHost(t, jumpHost)

	var targets []spec.SSH
	for range 5 {
		target := w.newHost(t).target
		target.Jump = spec.Jumps{outer.target, inner.target}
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
	target.Jump = spec.Jumps{stranger.target}
	_ = w.refuse(t, target, "jump host "+user+stranger.address+": the server accepted no key")
	_ = w.refuse(t, target, "accepted no key")
	if got := stranger.logins.Load(); got != 2 {
		t.Errorf("a failed jump host was tried %d times in two starts", got)
	}

	target.Jump = spec.Jumps{closed.target}
	_ = w.refuse(t, target, "ssh "+user+h.address, "from jump host "+closed.address, "prohibited")
}

func TestSilentServer(t *testing.T) {
	w := newWorkstation(t)
	w.timeout = time.Millisecond
	address := listen(t, "tcp", "127.0.0.1:0", silence)
	_ = w.refuse(t, targetAt(address, w.keyFile), address, "no answer within 1ms")
}

func TestCancelDuringHandshake(t *testing.T) {
	w := newWorkstation(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	address := listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		cancel()
		silence(conn)
	})
	if _, err := w.Start(ctx, targetAt(address, w.keyFile)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestPasswordOnlyServer(t *testing.T) {
	w := newWorkstation(t)
	_ = w.refuse(t, w.newHost(t, func(h *host) { h.passwordOnly = true }).target, "asks for password", "keys only")
}

func TestAddresses(t *testing.T) {
	for host, want := range map[string]string{"CP1.Example": "cp1.example:22", "FE80::1%enP1": "[fe80::1%enP1]:22"} {
		route, err := routeTo(spec.SSH{Host: host, Port: 22})
		must(t, err)
		if route[0].address != want {
			t.Errorf("%s is dialled as %s", host, route[0].address)
		}
	}
}
