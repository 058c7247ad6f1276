package fleet

import (
	"context"
	"net"
	"slices"
	"sync/atomic"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// logins are the connections to one host, of which one may have its lock.
type logins struct {
	open        []net.Conn
	unreachable bool
	// powerless says that the connections stay open, and that nothing comes back on them.
	powerless atomic.Bool
	// owner is nil while the lock is free.
	owner  net.Conn
	holder state.Holder
}

// hostEnd is the host's end of a connection.
type hostEnd struct {
	net.Conn
	powerless *atomic.Bool
}

func (e hostEnd) Write(p []byte) (int, error) {
	if e.powerless.Load() {
		return len(p), nil
	}
	return e.Conn.Write(p)
}

// connKey finds a call's connection in its context.
type connKey struct{}

func (l *logins) hasLock(ctx context.Context) bool { return ctx.Value(connKey{}) == l.owner }

func (h *host) admit(conn net.Conn) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.logins.unreachable {
		return false
	}
	h.logins.open = append(h.logins.open, conn)
	return true
}

// serve answers a connection that was admitted. Its lock ends with it.
func (h *host) serve(ctx context.Context, conn net.Conn) {
	_ = h.agent.Serve(context.WithValue(ctx, connKey{}, conn), hostEnd{conn, &h.logins.powerless}) // The caller sees it end.
	h.mu.Lock()
	defer h.mu.Unlock()
	h.logins.open = slices.DeleteFunc(h.logins.open, func(other net.Conn) bool { return other == conn })
	if h.logins.owner == conn {
		h.logins.owner = nil
	}
}

func (h *host) handleLock() {
	l := &h.logins
	answerCall(h, agentapi.Lock, func(ctx context.Context, self state.Holder, _ *agentapi.Call) (*state.Holder, error) {
		// Each Apply has the same holder, and need not wait for the end of the last one's connection.
		if l.owner != nil && !l.hasLock(ctx) && l.holder != self {
			return new(l.holder), nil
		}
		l.owner, l.holder = ctx.Value(connKey{}).(net.Conn), self
		return nil, nil
	})
	answerCall(h, agentapi.Unlock, func(ctx context.Context, _ agentapi.None, _ *agentapi.Call) (agentapi.None, error) {
		if l.hasLock(ctx) {
			l.owner = nil
		}
		return agentapi.None{}, nil
	})
}
