package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"golang.org/x/crypto/ssh"
)

// tunnelBuffer holds a whole SSH packet with room to spare.
const tunnelBuffer = 64 << 10

// bastion is the shared connection to a jump host.
type bastion struct {
	ready  chan struct{} // closed once client or err is set
	client *ssh.Client
	err    error
}

// bastion returns the connection to the last hop of route. One that failed or
// ended is forgotten, so that a later call logs in again.
func (d *Dialer) bastion(ctx context.Context, route []hop) (*bastion, error) {
	id := routeID(route)
	d.mu.Lock()
	b := d.bastions[id]
	if b == nil {
		b = &bastion{ready: make(chan struct{})}
		d.bastions[id] = b
		go d.keepBastion(id, b, route)
	}
	d.mu.Unlock()

	select {
	case <-b.ready:
		return b, b.err
	case <-ctx.Done():
		return nil, route[len(route)-1].blame(context.Cause(ctx))
	}
}

// keepBastion logs in under the Dialer's own context: the host that asked first
// may give up while others still wait.
func (d *Dialer) keepBastion(id string, b *bastion, route []hop) {
	b.client, b.err = d.connect(d.life, route)
	if b.err == nil {
		close(b.ready)
		_ = b.client.Wait()
	} else {
		defer close(b.ready)
	}
	d.forget(id, b)
}

func (d *Dialer) forget(id string, b *bastion) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bastions[id] == b {
		delete(d.bastions, id)
	}
}

// errBastionGone marks a dial that found the shared connection ended.
var errBastionGone = errors.New("the connection has ended")

// dialFrom connects to address from the jump host.
func (d *Dialer) dialFrom(ctx context.Context, route []hop, b *bastion, address string) (net.Conn, error) {
	conn, err := tunnel(ctx, b.client, address)
	if _, answered := errors.AsType[*ssh.OpenChannelError](err); err == nil || answered || ctx.Err() != nil {
		return conn, err
	}
	// Its streams can hear of its end before keepBastion does.
	d.forget(routeID(route), b)
	_ = b.client.Close()
	return nil, fmt.Errorf("%w: %w", errBastionGone, err)
}

// routeID is equal for routes that may share a connection.
func routeID(route []hop) string {
	var id strings.Builder
	for _, h := range route {
		keys, trust := h.identity, h.trust
		fmt.Fprintf(&id, "%q %t", [][]string{
			{h.user, h.address, h.proxyCommand, keys.named, keys.agent, trust.name, trust.checking},
			keys.files, keys.certificates, trust.own, trust.system, trust.pinned, trust.revoked,
		}, keys.only)
	}
	return id.String()
}

// tunnel connects to address from a jump host. Closing an SSH channel needs the
// peer's answer, so the channel stays behind a pipe, whose Close returns at once
// and releases its readers and writers even if the jump host is dead.
func tunnel(ctx context.Context, via *ssh.Client, address string) (net.Conn, error) {
	channel, err := via.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	go func() {
		_, _ = io.CopyBuffer(far, channel, make([]byte, tunnelBuffer))
		_ = far.Close()
	}()
	go func() {
		_, _ = io.CopyBuffer(channel, far, make([]byte, tunnelBuffer))
		_ = channel.Close()
		// The host's last words may still be on their way, so the pipe stays
		// open, and must not block a writer meanwhile.
		_, _ = io.Copy(io.Discard, far)
	}()
	return near, nil
}
