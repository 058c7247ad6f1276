package balancer

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// maxProbeBody is far above the list of failed checks that /readyz returns.
const maxProbeBody = 64 << 10

// etcdChecks are the checks in /readyz that fail while a server's etcd is down or has no quorum.
var etcdChecks = []string{"etcd", "etcd-readiness"}

// keepProbing feeds the pool with probes of one backend until it is removed.
func (b *balancer) keepProbing(ctx context.Context, target *backend) {
	p := prober{url: "https://" + target.address + "/readyz", timing: b.timing}
	defer p.close()
	tick := time.Tick(b.timing.period)
	for {
		seen := p.probe(ctx, b.files.roots.Load())
		if ctx.Err() != nil || !b.pool.observe(target, seen, time.Now()) {
			return
		}
		// A server that is starting is busy, and logs every failed probe at length.
		ticks := 1
		if seen.state == NotReady && !errors.Is(seen.cause, syscall.ECONNREFUSED) {
			ticks = 2
		}
		for range ticks {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
		}
	}
}

// prober asks one API server whether it is ready, on a connection that it
// keeps for as long as the CAs stay the same.
type prober struct {
	url    string
	timing timing
	// misses counts the latest probes in a row that found the server unreachable.
	misses int
	// accepted says that the server's host has taken a connection during the latest probe.
	accepted  atomic.Bool
	roots     *x509.CertPool
	transport *http.Transport
}

// probe makes one request. An answer that comes late still counts as a miss, but
// shows whether the server will do as a last resort.
func (p *prober) probe(ctx context.Context, roots *x509.CertPool) finding {
	prompt, cancel := p.timing.slowdown.WithTimeout(ctx, p.timing.probe)
	defer cancel()
	limited, dropped := prompt, p.misses >= missLimit
	if dropped {
		limited, cancel = p.timing.slowdown.WithTimeout(ctx, p.timing.lateProbe)
		defer cancel()
	}
	began := time.Now()
	p.accepted.Store(false)
	seen := p.ask(limited, roots)
	switch {
	case prompt.Err() == nil:
	case seen.state != Unreachable:
		seen.slow = seen.state == Ready
		seen.state, seen.cause = Unreachable, cmp.Or(seen.cause, fmt.Errorf("/readyz took %s", time.Since(began).Round(time.Millisecond)))
	default:
		// Its host is up, and the server has yet to be given the longer limit.
		seen.slow = p.accepted.Load() && !dropped
	}
	if p.misses++; seen.state != Unreachable {
		p.misses = 0
	}
	return seen
}

// ask leaves a server that it cannot verify to the clients, which have CAs of their own.
func (p *prober) ask(ctx context.Context, roots *x509.CertPool) finding {
	if roots == nil {
		return finding{state: Unreachable, answers: true, cause: errors.New("no CA to verify it with")}
	}
	if roots != p.roots {
		p.close()
		p.roots = roots
		p.transport = &http.Transport{
			// A host that comes back is found sooner by a new attempt than by TCP's own repeats.
			DialContext:        p.dial,
			TLSClientConfig:    &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			DisableCompression: true,
		}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return finding{state: Unreachable, cause: err}
	}
	resp, err := p.transport.RoundTrip(req)
	if err != nil {
		// The transport would carry on with a dial that its request gave up.
		p.close()
		if errors.Is(err, syscall.ECONNREFUSED) {
			return finding{state: NotReady, cause: syscall.ECONNREFUSED}
		}
		_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
		return finding{state: Unreachable, answers: unverified, cause: err}
	}
	// Only a body read to its end leaves the connection fit for reuse.
	checks, _ := io.ReadAll(io.LimitReader(resp.Body, maxProbeBody))
	_ = resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusOK:
		return finding{state: Ready, answers: true}
	case lacksEtcd(string(checks)):
		return finding{state: NotReady, cause: errors.New("its etcd does not answer")}
	}
	return finding{state: NotReady, answers: true, cause: fmt.Errorf("/readyz answered %s", resp.Status)}
}

func (p *prober) dial(ctx context.Context, _, address string) (net.Conn, error) {
	conn, err := p.timing.connect(ctx, p.timing.probe, address)
	if err == nil {
		p.accepted.Store(true)
	}
	return conn, err
}

// lacksEtcd reads the list of checks that /readyz returns when one has failed.
func lacksEtcd(checks string) bool {
	return slices.ContainsFunc(etcdChecks, func(name string) bool { return strings.Contains(checks, "[-]"+name+" failed") })
}

func (p *prober) close() {
	if p.transport != nil {
		p.transport.CloseIdleConnections()
	}
}
