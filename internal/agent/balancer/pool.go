package balancer

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

// State is what the probes say about a backend.
type State string

// The states of a backend.
const (
	// Unknown is the state until the probes are conclusive.
	Unknown State = "unknown"
	// Ready backends get new connections.
	Ready State = daemon.BackendReady
	// NotReady backends said so, or refused the connection: the host is alive
	// and may still be finishing requests.
	NotReady State = "not-ready"
	// Unreachable backends gave no trustworthy answer several times in a row.
	Unreachable State = "unreachable"
)

// missLimit is how many probes in a row must go unanswered to drop a backend.
// One alone happens on any loaded machine.
const missLimit = 2

// finding is the result of one probe.
type finding struct {
	state State
	// answers says that a client would get an answer, even if the backend is not ready.
	answers bool
	// slow says that an unreachable backend may well be ready, and only late to say so.
	slow bool
	// cause is nil if the backend is ready.
	cause error
}

// BackendStatus is one element of the list served at /backends.
type BackendStatus struct {
	Address     string `json:"address"`
	State       State  `json:"state"`
	Reason      string `json:"reason,omitempty"`
	Preferred   bool   `json:"preferred"`
	Connections int    `json:"connections"`
}

type backend struct {
	address string
	state   State
	reason  string
	misses  int
	answers bool
	slow    bool
	// muteSince is when a probe first found that the backend cannot answer; zero while it can.
	muteSince time.Time
	// dialFailed puts the backend behind the others until a probe succeeds.
	dialFailed bool
	// shunnedSince is when the backend became not ready while another was
	// ready; zero when that is not so.
	shunnedSince time.Time
	leases       map[*lease]struct{}
}

// lease is one connection's claim on a backend, from before the dial until
// release. The pool calls cancel to have the connection closed.
type lease struct {
	backend *backend
	cancel  context.CancelFunc
}

// pool decides where connections go and when they must leave. It does no I/O
// and reads no clock.
type pool struct {
	timing timing
	log    *slog.Logger

	mu       sync.Mutex // covers what follows, and all of a backend but its address
	backends []*backend
	prefer   string
	changed  chan struct{} // closed and replaced when a backend becomes ready
}

func newPool(t timing, log *slog.Logger) *pool {
	return &pool{timing: t, log: log, changed: make(chan struct{})}
}

// configure sets the backends and returns the new ones, which need probing.
// Those that stay keep their state and connections.
func (p *pool) configure(addresses []string, prefer string) (added []*backend) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.prefer = prefer
	p.backends = slices.DeleteFunc(p.backends, func(b *backend) bool {
		removed := !slices.Contains(addresses, b.address)
		if removed {
			p.evict(b, "removed")
		}
		return removed
	})
	for _, address := range addresses {
		if !slices.ContainsFunc(p.backends, func(b *backend) bool { return b.address == address }) {
			b := &backend{address: address, state: Unknown, leases: map[*lease]struct{}{}}
			p.backends, added = append(p.backends, b), append(added, b)
		}
	}
	return added
}

// onlyOwn returns the address of this host's API server if that is the only backend, and otherwise "".
func (p *pool) onlyOwn() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.backends) == 1 && p.backends[0].address == p.prefer {
		return p.prefer
	}
	return ""
}

// observe records a probe's result, and says whether b is still in the pool.
func (p *pool) observe(b *backend, seen finding, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.backends, b) {
		return false
	}
	if seen.state != Unreachable {
		b.misses = 0
	} else if b.misses++; b.misses < missLimit {
		return true
	}
	reason := errorText(seen.cause)
	if seen.state != b.state || seen.answers != b.answers {
		p.log.Info("backend changed", "backend", b.address, "state", seen.state, "answers", seen.answers, "reason", reason)
	}
	if seen.state == Ready && (b.state != Ready || b.dialFailed) {
		b.dialFailed = false
		close(p.changed)
		p.changed = make(chan struct{})
	}
	b.state, b.answers, b.slow, b.reason = seen.state, seen.answers, seen.slow, reason
	if seen.answers {
		b.muteSince = time.Time{}
	} else if b.muteSince.IsZero() {
		b.muteSince = now
	}
	p.sweep(now)
	return true
}

// sweep closes connections that are better off elsewhere. Those to a slow backend are not,
// since their requests would be lost. With no backend ready there is no such place,
// and even a sick API server serves its watches.
// A control-plane host is the exception: its kubelet may have connected just before
// the quorum was lost, and must not wait there while it has etcd to start.
func (p *pool) sweep(now time.Time) {
	elsewhere := slices.ContainsFunc(p.backends, func(b *backend) bool { return b.state == Ready })
	onControlPlane := p.prefer != ""
	for _, b := range p.backends {
		if onControlPlane && !b.muteSince.IsZero() && now.Sub(b.muteSince) >= p.timing.stranded {
			p.evict(b, "cannot answer")
		}
		if !elsewhere || b.state == Ready || b.state == Unknown || b.slow {
			b.shunnedSince = time.Time{}
			continue
		}
		if b.shunnedSince.IsZero() {
			b.shunnedSince = now
		}
		if b.state == Unreachable || now.Sub(b.shunnedSince) >= p.timing.grace {
			p.evict(b, string(b.state))
		}
	}
}

func (p *pool) evict(b *backend, why string) {
	if len(b.leases) == 0 {
		return
	}
	p.log.Info("closing connections", "backend", b.address, "count", len(b.leases), "why", why)
	for l := range b.leases {
		l.cancel()
	}
	clear(b.leases)
}

// nextChange returns a channel that closes when another backend is worth
// trying. Take it before claim, or a change in between is missed.
func (p *pool) nextChange() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.changed
}

// claim leases the best backend that is not among tried, or returns nil.
// Only ready ones count or, with lastResort, all that answer.
//
// A backend that would accept and not answer is worse than none. A kubelet that has just
// started asks for its Node, without a timeout, between the steps of mounting a volume.
// Each request that hangs delays etcd, which that backend may be waiting for.
func (p *pool) claim(tried []*backend, lastResort bool, cancel context.CancelFunc) *lease {
	p.mu.Lock()
	defer p.mu.Unlock()
	var best *backend
	// The random order breaks ties, so that hosts do not all pick the same one.
	for _, i := range rand.Perm(len(p.backends)) {
		b := p.backends[i]
		usable := b.state == Ready || lastResort && b.answers
		if usable && !slices.Contains(tried, b) && (best == nil || p.compare(b, best) < 0) {
			best = b
		}
	}
	if best == nil {
		return nil
	}
	l := &lease{backend: best, cancel: cancel}
	best.leases[l] = struct{}{}
	return l
}

// compare orders backends from best to worst.
func (p *pool) compare(a, b *backend) int {
	return cmp.Or(
		trueFirst(a.state == Ready, b.state == Ready),
		trueFirst(a.state != Unreachable, b.state != Unreachable),
		trueFirst(!a.dialFailed, !b.dialFailed),
		trueFirst(a.address == p.prefer, b.address == p.prefer),
		cmp.Compare(len(a.leases), len(b.leases)),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// release ends a lease, noting whether its backend could not be dialled.
func (p *pool) release(l *lease, dialFailed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(l.backend.leases, l)
	if dialFailed {
		l.backend.dialFailed = true
	}
}

func (p *pool) status() []BackendStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	list := make([]BackendStatus, len(p.backends))
	for i, b := range p.backends {
		list[i] = BackendStatus{
			Address: b.address, State: b.state, Reason: b.reason,
			Preferred: b.address == p.prefer, Connections: len(b.leases),
		}
	}
	return list
}
