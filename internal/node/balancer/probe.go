package balancer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"
	"time"
)

// maxProbeBody is far above the list of failed checks that /readyz returns.
const maxProbeBody = 64 << 10

// keepProbing feeds the pool with probes of one backend until it is removed.
func (b *balancer) keepProbing(ctx context.Context, target *backend) {
	p := prober{url: "https://" + target.address + "/readyz", timeout: b.timing.probe}
	defer p.close()
	tick := time.NewTicker(b.timing.period)
	defer tick.Stop()
	for {
		seen, err := p.probe(ctx, b.files.roots.Load())
		if ctx.Err() != nil || !b.pool.observe(target, seen, errorText(err), time.Now()) {
			return
		}
		// A server that is starting is busy, and logs every failed probe at length.
		ticks := 1
		if seen == NotReady && !errors.Is(err, syscall.ECONNREFUSED) {
			ticks = 2
		}
		for range ticks {
			select {
			case <-ctx.Done():
				return
			case <-tick.C:
			}
		}
	}
}

// prober asks one API server whether it is ready, on a connection that it
// keeps for as long as the CAs stay the same.
type prober struct {
	url       string
	timeout   time.Duration
	roots     *x509.CertPool
	transport *http.Transport
}

// probe returns the state that one request suggests and, unless that is
// Ready, the cause.
func (p *prober) probe(ctx context.Context, roots *x509.CertPool) (State, error) {
	if roots == nil {
		return Unreachable, errors.New("no CA to verify it with")
	}
	if roots != p.roots {
		p.close()
		p.roots = roots
		p.transport = &http.Transport{
			TLSClientConfig:    &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			DisableCompression: true,
		}
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return Unreachable, err
	}
	resp, err := p.transport.RoundTrip(req)
	if err != nil {
		// The transport would carry on with a dial that its request gave up.
		p.close()
		if errors.Is(err, syscall.ECONNREFUSED) {
			return NotReady, syscall.ECONNREFUSED
		}
		return Unreachable, err
	}
	// Only a body read to its end leaves the connection fit for reuse.
	_, _ = io.Copy(io.Discard, io.LimitReader(resp.Body, maxProbeBody))
	_ = resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return NotReady, fmt.Errorf("/readyz answered %s", resp.Status)
	}
	return Ready, nil
}

func (p *prober) close() {
	if p.transport != nil {
		p.transport.CloseIdleConnections()
	}
}
