package podnet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/agent/kubeapi"
	"github.com/slipway-k8s/slipway/internal/agent/netpolicy"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// podCachePause spaces the writes of the cache of pods.
const podCachePause = 10 * time.Second

// service is what the daemon's loops share.
type service struct {
	cluster
	config daemon.PodNetworkConfig
	api    *kubeapi.Client
	health *health
	log    *slog.Logger
	tasks  *errgroup.Group
}

// Run keeps the pod network as the daemon.PodNetworkConfig at configPath
// says, until ctx ends. It then returns nil and leaves everything in place, so
// that pods do not notice a restart.
func Run(ctx context.Context, configPath string, proxy Proxy) error {
	data, err := os.ReadFile(configPath)
	if err != nil {
		return err
	}
	config, err := daemon.ParsePodNetwork(data)
	if err != nil {
		return fmt.Errorf("%s: %w", configPath, err)
	}
	// The port comes first, since holding it shows that no other daemon has the socket.
	port, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Health)
	if err != nil {
		return fmt.Errorf("pod network's health endpoint: %w", err)
	}
	defer port.Close()
	socket, err := listenOnSocket(ctx)
	if err != nil {
		return fmt.Errorf("pod network's socket: %w", err)
	}

	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	tasks, running := errgroup.WithContext(ctx)
	d := &service{config: config, api: newAPI(config), health: newHealth(log), log: log, tasks: tasks}
	d.followCluster(running)
	d.serve(running, socket, d.keepHost(running, proxy))
	d.serve(running, port, d.health.handler())
	if err := tasks.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (d *service) start(task func()) {
	d.tasks.Go(func() error {
		task()
		return nil
	})
}

// followCluster watches pods and namespaces only once there is a policy, so a cluster without any pays nothing for them.
func (d *service) followCluster(ctx context.Context) {
	policiesChanged := d.policies.notify(newBell())
	awaitPolicy := sync.OnceFunc(func() {
		for d.policies.summary().items == 0 && ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-policiesChanged:
			}
		}
	})
	follow(ctx, d, cache[node]{kind: nodeKind, store: &d.nodes}, func() {})
	follow(ctx, d, cache[netpolicy.Policy]{kind: policyKind, store: &d.policies}, func() {})
	follow(ctx, d, cache[netpolicy.Namespace]{kind: namespaceKind, store: &d.namespaces}, awaitPolicy)
	follow(ctx, d, cache[netpolicy.Pod]{kind: podKind, store: &d.pods, pause: podCachePause}, awaitPolicy)
}

// follow fills a store from its cache now, and from the API once awaitNeed has returned.
func follow[T keyed](ctx context.Context, d *service, saved cache[T], awaitNeed func()) {
	saved.config, saved.log = d.config, d.log
	saved.restore()
	changed := saved.store.notify(newBell())
	// The cache is written apart from the rest, which must not wait for a busy disk.
	d.start(func() { saved.follow(ctx, changed) })
	d.start(func() {
		awaitNeed()
		(&watcher[T]{api: d.api, kind: saved.kind, store: saved.store, health: d.health, log: d.log}).run(ctx)
	})
}

// keepHost starts the loops that act on the host, and returns the handler of the daemon's socket.
func (d *service) keepHost(ctx context.Context, proxy Proxy) http.Handler {
	routes := &keeper{service: d}
	filter := &filterKeeper{service: d, hostPorts: hostPorts{log: d.log}}
	filter.zone.NeedsIPv6 = d.config.Address.Is6() || d.config.SecondAddress.Is6()
	policy := &enforcer{service: d}
	services := &proxyKeeper{proxy: proxy, family: nft.FamilyOf(d.config.Address), log: d.log}
	wish := wisher{routes}
	policy.inherit()

	toRoute, toWish, toFilter, toProxy := d.nodes.notify(newBell()), d.nodes.notify(newBell()), d.nodes.notify(newBell()), newBell()
	toPolice := d.nodes.notify(d.policies.notify(d.pods.notify(d.namespaces.notify(newBell()))))
	d.start(func() {
		keep(ctx, toRoute, routes.pass)
		_ = routes.bridge.removeProbe() // the kernel does the same when the process ends
	})
	d.start(func() { keep(ctx, toPolice, policy.pass) })
	d.start(func() { keep(ctx, toFilter, func() bool { return filter.pass(ctx) }) })
	d.start(func() { keep(ctx, toProxy, func() bool { return services.pass(ctx) }) })
	d.start(func() { keep(ctx, toWish, func() bool { return wish.pass(ctx) }) })
	// A node that answered greetings but no probes would look as if the network dropped pod addresses.
	answersProbes := func() bool { return routes.vantage.Load().hasProbe() && d.health.problem() == "" }
	d.tasks.Go(func() error { return answerGreetings(ctx, answersProbes) })
	d.tasks.Go(func() error {
		return nft.Monitor(ctx, func() {
			toPolice.ring()
			toFilter.ring()
			toProxy.ring()
		})
	})

	mux := http.NewServeMux()
	handle(mux, admitCall, policy.admit)
	handle(mux, pathsCall, func(ctx context.Context, targets state.PathTargets) (*state.DataPath, error) {
		known := suspicions{incomplete: d.health.problem()}
		if why := filter.closed.Load(); why != nil {
			known.closed = *why
		}
		return tryPaths(ctx, routes.vantage.Load(), targets, known), nil
	})
	return mux
}

func (d *service) serve(ctx context.Context, listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	d.tasks.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve at %s: %w", listener.Addr(), err)
		}
		return nil
	})
}

const (
	// checkPeriod is how long damage that rings no bell can go unrepaired.
	checkPeriod = 5 * time.Second
	// firstRetry follows a pass that left problems, and doubles up to checkPeriod.
	firstRetry = 100 * time.Millisecond
	// longestPause bounds the delay that a costly pass puts on the next.
	longestPause = 200 * time.Millisecond
)

// keep makes a pass at once, after each ring, and from time to time, until ctx ends. A pass says
// whether it left everything in place. After each comes a pause of a few times its length, so
// that a stream of changes cannot keep a core busy.
func keep(ctx context.Context, changed bell, pass func() bool) {
	retries := backoff.ExponentialBackOff{InitialInterval: firstRetry, Multiplier: 2, MaxInterval: checkPeriod, Clock: backoff.SystemClock}
	for retries.Reset(); ctx.Err() == nil; {
		began, wait := time.Now(), checkPeriod
		if pass() {
			retries.Reset()
		} else {
			wait = retries.NextBackOff()
		}
		sleep(ctx, min(4*time.Since(began), longestPause))
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(wait):
		}
	}
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
