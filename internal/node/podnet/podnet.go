// Package podnet keeps one host's part of the built-in pod network: its CNI
// configuration, masquerading, and a direct route to every other node's pods.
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

	"github.com/slipway-k8s/slipway/internal/resident"
)

// Run keeps the pod network as the resident.PodNetworkConfig at configPath
// says, until ctx ends. It then returns nil and leaves everything in place, so
// that pods do not notice a restart.
func Run(ctx context.Context, configPath string) error {
	data, err := os.ReadFile(configPath)
	if err != nil {
		return err
	}
	config, err := resident.ParsePodNetwork(data)
	if err != nil {
		return fmt.Errorf("%s: %w", configPath, err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Health)
	if err != nil {
		return fmt.Errorf("pod network's health endpoint: %w", err)
	}

	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	nodes := new(nodeSet)
	status := newHealth()
	saved := cache{config: config, log: log}
	keep := keeper{config: config, nodes: nodes, health: status, log: log}
	watch := watcher{api: newAPI(config), nodes: nodes, health: status, log: log}
	toKeep, toSave := nodes.subscribe(), nodes.subscribe()
	saved.restore(nodes)

	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	server := &http.Server{Handler: status.handler(), ReadHeaderTimeout: 10 * time.Second}
	tasks.Go(func() { watch.run(ctx) })
	tasks.Go(func() { keep.run(ctx, toKeep) })
	// The cache is written apart from the rest, which must not wait for a busy disk.
	tasks.Go(func() { saved.follow(ctx, nodes, toSave) })
	tasks.Go(func() {
		<-ctx.Done()
		_ = server.Close()
	})
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("pod network's health endpoint: %w", err)
	}
	return nil
}

// Remove deletes the pod network's routes, masquerading, bridge and address
// leases, and kube-proxy's nftables tables. What is already gone is no error.
// Stop Run and kube-proxy first, or they put their parts back.
func Remove() error {
	return errors.Join(removeRoutes(), removeTables(), removeBridge(), os.RemoveAll(leaseDir))
}
