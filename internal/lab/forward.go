package lab

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"
)

// dialTimeout bounds the wait for a host that is up but drops packets.
const dialTimeout = 3 * time.Second

// wire says whether a host can be reached. Its zero value is down.
type wire struct {
	mu sync.Mutex
	// up is nil while the wire is down, and ends when it goes down.
	up   context.Context
	drop context.CancelFunc
}

func (w *wire) set(up bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case up && w.up == nil:
		w.up, w.drop = context.WithCancel(context.Background())
	case !up && w.up != nil:
		w.drop()
		w.up = nil
	}
}

func (w *wire) current() context.Context {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.up
}

// backend is a port of a host.
type backend struct {
	address netip.AddrPort
	wire    *wire
}

// forward joins a client to the first backend that accepts. The client is
// reset if none does, or when that backend's wire goes down.
func forward(client *net.TCPConn, backends ...backend) {
	dialer := net.Dialer{Timeout: dialTimeout}
	for _, b := range backends {
		up := b.wire.current()
		if up == nil {
			continue
		}
		if server, err := dialer.DialTCP(up, "tcp", netip.AddrPort{}, b.address); err == nil {
			join(up, client, server)
			return
		}
	}
	reset(client)
}

func join(ctx context.Context, client, server *net.TCPConn) {
	defer client.Close()
	defer server.Close()
	abort := func() {
		reset(client)
		reset(server)
	}
	defer context.AfterFunc(ctx, abort)()
	// Between bare TCP connections io.Copy splices, so no byte enters this process.
	pump := func(to, from *net.TCPConn) {
		if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
			abort()
		}
	}
	var upload sync.WaitGroup
	upload.Go(func() { pump(server, client) })
	pump(client, server)
	upload.Wait()
}

// reset ends a connection so that its peer sees an error, not an orderly end.
func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // both fail only if it is closed already
	_ = conn.Close()
}
