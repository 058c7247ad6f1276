package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

const tunnelDialTimeout = 5 * time.Second

// Tunnel carries TCP connections to the API. It has its session to itself.
type Tunnel struct {
	session *Session
	mu      sync.Mutex // covers hosts, and the session's connections
	// hosts had a healthy API server. The one that last answered is first.
	hosts []netip.Addr
}

// OpenTunnel fails unless an API server is healthy.
func (s *Session) OpenTunnel(ctx context.Context) (*Tunnel, error) {
	t := &Tunnel{session: s}
	return t, t.observe(ctx)
}

func (t *Tunnel) observe(ctx context.Context) error {
	observed := t.session.ObserveHosts(ctx)
	if t.hosts = t.session.serving(observed).api; len(t.hosts) == 0 {
		return withCauses(errNoServer, observed)
	}
	return nil
}

// Serve closes the listener when ctx ends. report hears, one at a time, of each
// connection that could not be carried.
func (t *Tunnel) Serve(ctx context.Context, listener net.Listener, report func(error)) error {
	var group sync.WaitGroup
	defer group.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		near, err := listener.Accept()
		if err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
		group.Go(func() {
			defer near.Close()
			if far := t.dial(ctx, report); far != nil {
				join(ctx, near, far)
			}
		})
	}
}

// dial logs in and observes again when no host that it knows of answers.
func (t *Tunnel) dial(ctx context.Context, report func(error)) net.Conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	conn, err := t.dialKnown(ctx)
	if err == nil {
		return conn
	}
	t.session.each(func(c *connection) {
		if c.cut() || errors.Is(c.err, agentapi.ErrUnreachable) {
			c.client, c.err = t.session.dialer.Dial(ctx, c.node)
		}
	})
	if err = t.observe(ctx); err == nil {
		conn, err = t.dialKnown(ctx)
	}
	if err != nil && ctx.Err() == nil {
		report(err)
	}
	return conn
}

// dialKnown prefers a host's balancer, which knows the API servers that are ready now.
// A host that kubeadm still runs has none.
func (t *Tunnel) dialKnown(ctx context.Context) (net.Conn, error) {
	if i := slices.IndexFunc(t.hosts, func(addr netip.Addr) bool { return t.hasReadyServer(ctx, addr) }); i > 0 {
		t.hosts = slices.Concat(t.hosts[i:], t.hosts[:i])
	}
	failure := errNoServer
	for i, addr := range t.hosts {
		agent, err := t.session.client(addr)
		if err != nil {
			continue
		}
		ctx, cancel := context.WithTimeoutCause(ctx, tunnelDialTimeout, errors.New("no answer"))
		conn, err := agent.DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", layout.BalancerPort))
		if err != nil {
			conn, err = agent.DialContext(ctx, "tcp", netip.AddrPortFrom(addr, layout.APIServerPort).String())
		}
		cancel()
		if err == nil {
			t.hosts = slices.Concat(t.hosts[i:], t.hosts[:i])
			return conn, nil
		}
		failure = fmt.Errorf("%s: %w", addr, err)
	}
	return nil, failure
}

// hasReadyServer asks a host's balancer. In an upgrade one may be kept to its own API server, while that starts.
func (t *Tunnel) hasReadyServer(ctx context.Context, addr netip.Addr) bool {
	agent, err := t.session.client(addr)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, tunnelDialTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, daemon.BackendsURL, nil)
	if err != nil {
		return false
	}
	response, err := (&http.Transport{DialContext: agent.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return len(daemon.ReadyBackends(response.Body)) > 0
}

// join copies both ways until either end closes, and then closes both.
func join(ctx context.Context, a, b net.Conn) {
	hangUp := func() { _, _ = a.Close(), b.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	go func() {
		defer hangUp()
		_, _ = io.Copy(a, b)
	}()
	defer hangUp()
	_, _ = io.Copy(b, a)
}
