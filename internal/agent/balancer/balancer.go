package balancer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// timing holds the balancer's periods and limits.
type timing struct {
	// period is the time between probes, and between looks at the files.
	period time.Duration
	// probe limits one probe. A dead host is dropped after missLimit of them.
	probe time.Duration
	// lateProbe limits a probe of a backend that has been dropped, to tell a slow server from
	// a silent one. Without a quorum, each of the two etcd checks in /readyz takes two seconds.
	lateProbe time.Duration
	// dial limits one attempt to connect to a backend.
	dial time.Duration
	// grace is left to requests in flight on a backend that is shutting down.
	// It must be long enough for kube-proxy to hear on its old watch that the
	// backend has left the kubernetes Service: a new watch may begin with a backoff.
	// With two periods added it must fit the API server's shutdown delay.
	grace time.Duration
	// hold is how long a connection waits for a ready backend. It is short, since
	// after a boot the kubelet asks for its Node a few times before it starts the
	// static pods that would answer.
	hold time.Duration
	// stranded is how long a control-plane host keeps its connections to a backend that
	// cannot answer, when no other is ready. It outlasts an election in etcd.
	stranded time.Duration
	// slowdown lengthens probe, lateProbe and dial, since a starved balancer is late to see an answer.
	slowdown wait.Slowdown
}

var defaultTiming = timing{
	period:    500 * time.Millisecond,
	probe:     1750 * time.Millisecond,
	lateProbe: 6 * time.Second,
	dial:      500 * time.Millisecond,
	grace:     2500 * time.Millisecond,
	hold:      3 * time.Second,
	stranded:  10 * time.Second,
	slowdown:  wait.OnThisHost,
}

type balancer struct {
	timing timing
	log    *slog.Logger
	pool   *pool
	files  *files
	// digest names the configuration that the pool reflects.
	digest atomic.Pointer[string]
	tasks  sync.WaitGroup
}

// Run balances connections as the daemon.BalancerConfig at configPath says,
// until ctx ends. It then closes every connection and returns nil.
func Run(ctx context.Context, configPath string) error {
	b, err := newBalancer(configPath, defaultTiming, slog.New(slog.NewTextHandler(os.Stderr, nil)))
	if err != nil {
		return err
	}
	var lc net.ListenConfig
	clients, err := lc.Listen(ctx, "tcp", b.files.config.Listen)
	if err != nil {
		return fmt.Errorf("API balancer: %w", err)
	}
	health, err := lc.Listen(ctx, "tcp", b.files.config.Health)
	if err != nil {
		_ = clients.Close()
		return fmt.Errorf("API balancer's health endpoint: %w", err)
	}
	return b.serve(ctx, clients, health)
}

func newBalancer(configPath string, t timing, log *slog.Logger) (*balancer, error) {
	f := &files{configPath: configPath}
	if _, err := f.loadConfig(); err != nil {
		return nil, err
	}
	return &balancer{timing: t, log: log, files: f, pool: newPool(t, log)}, nil
}

// serve takes over both listeners.
func (b *balancer) serve(ctx context.Context, clients, health net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer b.tasks.Wait()
	defer cancel()

	server := &http.Server{Handler: b.healthHandler(), ReadHeaderTimeout: 10 * time.Second}
	b.tasks.Go(func() {
		<-ctx.Done()
		_ = server.Close()
		_ = clients.Close()
	})
	// CAs that are missing are not fatal: followFiles reports and awaits them.
	_ = b.files.loadCA()
	b.adopt(ctx)
	b.tasks.Go(func() { b.followFiles(ctx) })
	b.tasks.Go(func() { b.accept(ctx, clients) })
	if err := server.Serve(health); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("API balancer's health endpoint: %w", err)
	}
	return nil
}

// adopt brings the pool in line with the loaded configuration. The digest
// changes last, so whoever sees it can rely on the change.
func (b *balancer) adopt(ctx context.Context) {
	config, digest := b.files.config, state.Digest(b.files.configData)
	for _, added := range b.pool.configure(config.Backends, config.Prefer) {
		b.tasks.Go(func() { b.keepProbing(ctx, added) })
	}
	b.digest.Store(&digest)
	b.log.Info("configuration loaded", "backends", config.Backends, "prefer", config.Prefer)
}

// followFiles picks up new versions of the configuration and the CAs.
func (b *balancer) followFiles(ctx context.Context) {
	var configProblem, caProblem string
	tick := time.Tick(b.timing.period)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		changed, err := b.files.loadConfig()
		b.report(&configProblem, "keeping the last good configuration", err)
		b.report(&caProblem, "cannot load the CAs", b.files.loadCA())
		if changed {
			b.adopt(ctx)
		}
	}
}

// report logs err unless it is the one remembered in last.
func (b *balancer) report(last *string, message string, err error) {
	text := errorText(err)
	if text != "" && text != *last {
		b.log.Warn(message, "error", text)
	}
	*last = text
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (b *balancer) healthHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, *b.digest.Load())
	})
	mux.HandleFunc("GET /backends", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(b.pool.status())
	})
	return mux
}
