package podnet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/kubeapi"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

const (
	// connectTimeout outlasts the balancer's holding of a new connection.
	connectTimeout = 15 * time.Second
	answerTimeout  = 30 * time.Second
	listTimeout    = 2 * time.Minute
	// minWatch is the shortest that a watch is asked to last. Each gets up to
	// twice that, so that hosts do not renew theirs together.
	minWatch = 5 * time.Minute
)

// newAPI makes requests with the kubelet's credentials.
func newAPI(config daemon.PodNetworkConfig) *kubeapi.Client {
	return &kubeapi.Client{
		Server: config.Server, CAFile: config.CAFile, CertFile: config.ClientPEM, KeyFile: config.ClientPEM,
		UserAgent: "slipway-node/podnet",
		Limits:    kubeapi.Limits{Connect: connectTimeout, Answer: answerTimeout, Silence: 15 * time.Second, Ping: 10 * time.Second},
	}
}

// watcher keeps a store equal to the API's objects of a kind.
type watcher[T keyed] struct {
	api    *kubeapi.Client
	kind   kind[T]
	store  *store[T]
	health *health
	log    *slog.Logger

	// version is where the next watch resumes; empty if a list must come first.
	version string
	// failingSince is zero while watching works.
	failingSince time.Time
	// problem is the failure that was logged last.
	problem string
}

func (w *watcher[T]) run(ctx context.Context) {
	for ctx.Err() == nil {
		err := w.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		var failingFor time.Duration
		if err != nil {
			w.failed(err)
			failingFor = time.Since(w.failingSince)
		} else {
			w.failingSince = time.Time{}
		}
		sleep(ctx, retryDelay(failingFor, rand.Float64()))
	}
}

// retryDelay is short at first, because a new cluster's API, and then its
// permission to read, are only moments away. jitter is in [0, 1).
func retryDelay(failingFor time.Duration, jitter float64) time.Duration {
	base := 100 * time.Millisecond
	if failingFor >= time.Minute {
		base = 2 * time.Second
	}
	return base + time.Duration(jitter*float64(base))
}

func (w *watcher[T]) failed(err error) {
	// The API has forgotten the version (410), or has never reached it (504).
	if status, ok := errors.AsType[*kubeapi.StatusError](err); ok &&
		(status.Code == http.StatusGone || status.Code == http.StatusGatewayTimeout) {
		w.version = ""
	}
	if w.failingSince.IsZero() {
		w.failingSince = time.Now()
	}
	w.health.setAPIError(w.kind.name, err)
	problem := err.Error()
	// The whole text names a local port, which is new with every attempt.
	if op, ok := errors.AsType[*net.OpError](err); ok {
		problem = op.Err.Error()
	}
	if problem != w.problem {
		w.problem = problem
		w.log.Warn("cannot follow the "+w.kind.name, "error", err)
	}
}

// follow lists if it has to, and then watches until the watch ends.
func (w *watcher[T]) follow(ctx context.Context) error {
	if w.version == "" {
		if err := w.list(ctx); err != nil {
			return fmt.Errorf("list %s: %w", w.kind.name, err)
		}
	}
	if err := w.watch(ctx); err != nil {
		return fmt.Errorf("watch %s: %w", w.kind.name, err)
	}
	return nil
}

func (w *watcher[T]) list(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	items, version, err := kubeapi.List(ctx, w.api, w.kind.path(""), w.kind.decode)
	if err != nil {
		return err
	}
	w.store.replace(items, heard)
	w.version = version
	return nil
}

func (w *watcher[T]) watch(ctx context.Context) error {
	length := minWatch + rand.N(minWatch)
	// The deadline is for a server that answers pings but never ends the watch.
	ctx, cancel := context.WithTimeout(ctx, length+answerTimeout)
	defer cancel()
	return w.api.Watch(ctx, w.kind.path(""), w.version, length, w.accepted, w.apply)
}

func (w *watcher[T]) accepted() {
	w.health.setAPIError(w.kind.name, nil)
	if w.problem != "" {
		w.problem = ""
		w.log.Info("following the " + w.kind.name)
	}
}

func (w *watcher[T]) apply(event kubeapi.Event) error {
	item, version, err := w.kind.decode(json.NewDecoder(bytes.NewReader(event.Object)))
	if err != nil {
		// Resuming would meet the same event again.
		w.version = ""
		return err
	}
	switch event.Type {
	case "ADDED", "MODIFIED":
		w.store.put(item)
	case "DELETED":
		w.store.remove(item.Key())
	}
	// A bookmark carries nothing but this.
	w.version = version
	w.failingSince = time.Time{}
	return nil
}
