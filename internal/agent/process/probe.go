package process

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/command"
	"github.com/slipway-k8s/slipway/internal/agent/logs"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

const probeTimeout = 3 * time.Second

// prober makes health checks over HTTP. It keeps its connections, since a TLS handshake costs both sides far more
// than the check does. A connection to a process that has ended fails, and is made anew.
type prober struct {
	anyIssuer bool
	slowdown  wait.Slowdown
	// via, unless nil, answers in place of the network.
	via http.RoundTripper

	mu        sync.Mutex
	ca        []byte
	transport *http.Transport
}

func (p *prober) connect() http.RoundTripper {
	if p.via != nil {
		return p.via
	}
	ca, _ := os.ReadFile(layout.CACert) // without it only https fails, and says why
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.transport != nil && bytes.Equal(ca, p.ca) {
		return p.transport
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	config := &tls.Config{RootCAs: roots, InsecureSkipVerify: p.anyIssuer, MinVersion: tls.VersionTLS12}
	p.ca, p.transport = ca, &http.Transport{TLSClientConfig: config, IdleConnTimeout: 2 * time.Second}
	return p.transport
}

func (s *Supervisor) check(ctx context.Context, probe state.Probe) ([]string, error) {
	if probe.Command != nil {
		ctx, cancel := s.Slowdown.WithTimeout(ctx, probeTimeout)
		defer cancel()
		if _, err := command.Run(ctx, nil, probe.Command[0], probe.Command[1:]...); err != nil {
			return nil, errors.New(logs.Clip(err.Error()))
		}
		return nil, nil
	}
	if probe.SelfSigned {
		_, err := s.unverified.probe(ctx, probe.URL) // no goal asks what such a process reports
		return nil, err
	}
	return s.http.probe(ctx, probe.URL)
}

// probe returns the lines of a healthy answer.
func (p *prober) probe(ctx context.Context, target string) ([]string, error) {
	ctx, cancel := p.slowdown.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	resp, err := p.connect().RoundTrip(req)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%s gave no answer in %s", target, probeTimeout)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, 2<<20))
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimSpace(string(body)), "\n")
	if resp.StatusCode == http.StatusForbidden {
		return nil, answerError{text: req.URL.Path + " is not yet open to health checks"}
	}
	if resp.StatusCode != http.StatusOK {
		return nil, answerError{fmt.Sprintf("%s answers %d: %s", req.URL.Path, resp.StatusCode, complaint(lines)), failedChecks(lines)}
	}
	return lines, nil
}

// answerError is a process's own report that it is unhealthy.
type answerError struct {
	text         string
	failedChecks []string
}

func (e answerError) Error() string { return e.text }

// failedCheck begins a line of a health page.
const failedCheck = "[-]"

// failedChecks names the checks that a Kubernetes or etcd health page lists as failed.
func failedChecks(lines []string) (names []string) {
	for _, line := range lines {
		if _, failed, ok := strings.Cut(line, failedCheck); ok {
			name, _, _ := strings.Cut(failed, " ")
			names = append(names, name)
		}
	}
	return names
}

// corruptionCheck is the check in etcd's /readyz that fails under a CORRUPT alarm.
const corruptionCheck = "data_corruption"

func reportsCorruption(health error) bool {
	answer, _ := errors.AsType[answerError](health)
	return slices.Contains(answer.failedChecks, corruptionCheck)
}

// complaint picks the first failed check of a Kubernetes or etcd health page.
func complaint(lines []string) string {
	for _, line := range lines {
		if failed, ok := strings.CutPrefix(line, failedCheck); ok {
			return strings.TrimSuffix(failed, ": reason withheld")
		}
	}
	return logs.Clip(lines[0])
}

// ReadyServers asks the host's balancer which API servers are ready.
func (s *Supervisor) ReadyServers(ctx context.Context) []netip.AddrPort {
	lines, err := s.http.probe(ctx, daemon.BackendsURL)
	if err != nil {
		return nil
	}
	return daemon.ReadyBackends(strings.NewReader(lines[0]))
}
