package virtualip

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

// Run bids for the address as the daemon.VirtualIPConfig at configPath says, until ctx
// ends. It then hands the address over.
func Run(ctx context.Context, configPath string) error {
	data, err := os.ReadFile(configPath)
	if err != nil {
		return err
	}
	config, err := daemon.ParseVirtualIP(data)
	if err != nil {
		return fmt.Errorf("%s: %w", configPath, err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Health)
	if err != nil {
		return fmt.Errorf("virtual address's health endpoint: %w", err)
	}
	var status health
	server := &http.Server{Handler: &status, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // a health check shows if it has failed
	defer server.Close()
	self := &candidate{name: config.Node, store: newAPI(config, requestTimeout), now: time.Now}
	bid(ctx, self, address{config.Virtual, config.Address}, &status)
	return nil
}

func bid(ctx context.Context, c *candidate, addr address, status *health) {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil)).With("address", addr.virtual)
	// A request that hangs must not keep the address beyond its time.
	expiry := time.AfterFunc(0, addr.drop)
	resign := func() {
		addr.drop()
		c.resign(context.WithoutCancel(ctx))
	}
	defer resign()
	for held := false; ; {
		err := c.round(ctx)
		switch left := time.Until(c.until); {
		case errors.Is(err, errUnready):
			resign()
		case err == nil && left > 0:
			expiry.Reset(left)
			if err = addr.hold(left); err != nil {
				resign()
			}
		case held && left <= 0:
			addr.drop()
		}
		if status.note(err); held != c.holds() {
			held = !held
			log.Info("changed hands", "held", held, "error", err)
		}
		pause := lookEvery
		if held && err == nil {
			pause = renewEvery
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// health forgives a failed round for as long as a holder keeps the address.
type health struct {
	good    atomic.Pointer[time.Time]
	problem atomic.Pointer[string]
}

func (h *health) note(err error) {
	if err == nil {
		h.good.Store(new(time.Now()))
	} else {
		h.problem.Store(new(err.Error()))
	}
}

func (h *health) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	switch good, problem := h.good.Load(), h.problem.Load(); {
	case good != nil && time.Since(*good) < holdFor:
	case problem != nil:
		http.Error(w, *problem, http.StatusServiceUnavailable)
	default:
		http.Error(w, "starting", http.StatusServiceUnavailable)
	}
}
