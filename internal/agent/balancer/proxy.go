package balancer

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

// accept serves clients until the listener is closed.
func (b *balancer) accept(ctx context.Context, clients net.Listener) {
	var problem string
	for {
		client, err := clients.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		b.report(&problem, "cannot accept connections", err)
		if err == nil {
			b.tasks.Go(func() { b.handle(ctx, client) })
			continue
		}
		// Descriptors or memory have run out, and nothing signals their return.
		select {
		case <-ctx.Done():
			return
		case <-time.After(b.timing.period):
		}
	}
}

// handle finds client a backend, holding it while none is ready: a client that
// is turned away backs off, and would be late when the API does come up.
func (b *balancer) handle(ctx context.Context, client net.Conn) {
	defer client.Close()
	patience := time.After(b.timing.hold)
	for {
		changed := b.pool.nextChange()
		if b.forward(ctx, client, false) {
			return
		}
		if b.awaitsOwnKubelet(ctx) {
			refuse(client)
			return
		}
		select {
		case <-changed:
		case <-patience:
			if !b.forward(ctx, client, true) {
				refuse(client)
			}
			return
		case <-ctx.Done():
			return
		}
	}
}

// awaitsOwnKubelet says that the only backend is this host's API server, which has not been started. Holding
// connections would delay that, since the kubelet asks for its Node before it starts the static pods.
func (b *balancer) awaitsOwnKubelet(ctx context.Context) bool {
	address := b.pool.onlyOwn()
	if address == "" {
		return false
	}
	server, err := b.timing.connect(ctx, b.timing.dial, address)
	if err == nil {
		_ = server.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// tlsInternalError is a TLS record with a fatal alert.
var tlsInternalError = []byte{21, 3, 3, 0, 2, 2, 80}

// refuse fails the client's TLS handshake. Kubernetes' clients repeat a request
// ten times if its connection is merely closed or reset, and a kubelet that is
// kept in those repeats never gets to start the control plane.
func refuse(client net.Conn) {
	_ = client.SetDeadline(time.Now().Add(time.Second))
	_, _ = client.Write(tlsInternalError)
	closeWrite(client)
	_, _ = io.Copy(io.Discard, client) // closing with bytes unread would send a reset
}

// forward tries each backend once, best first, and relays client to the first
// that accepts. It says whether one did.
func (b *balancer) forward(ctx context.Context, client net.Conn, lastResort bool) bool {
	var tried []*backend
	for ctx.Err() == nil {
		leased, cancel := context.WithCancel(ctx)
		l := b.pool.claim(tried, lastResort, cancel)
		if l == nil {
			cancel()
			break
		}
		server, err := b.timing.connect(leased, b.timing.dial, l.backend.address)
		if err == nil {
			relay(leased, client, server)
		}
		b.pool.release(l, err != nil)
		cancel()
		if err == nil {
			return true
		}
		tried = append(tried, l.backend)
	}
	return false
}

func (t timing) connect(ctx context.Context, limit time.Duration, address string) (net.Conn, error) {
	ctx, cancel := t.slowdown.WithTimeout(ctx, limit)
	defer cancel()
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// relay copies both ways until both directions or ctx have ended, and then
// closes both connections.
func relay(ctx context.Context, client, server net.Conn) {
	closeBoth := func() {
		_ = client.Close()
		_ = server.Close()
	}
	defer closeBoth()
	stop := context.AfterFunc(ctx, closeBoth)
	defer stop()

	var upstream sync.WaitGroup
	upstream.Go(func() {
		// A server that takes no more may still have its answer under way. Its
		// side of the failure ends the other direction, after that answer.
		_, _ = io.Copy(server, client)
		closeWrite(server)
	})
	if _, err := io.Copy(client, server); err != nil {
		closeBoth()
	} else {
		closeWrite(client)
	}
	upstream.Wait()
}

func closeWrite(c net.Conn) {
	if tcp, ok := c.(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
}
