// Package podnet keeps one host's part of the built-in pod network: its CNI
// configuration, masquerading, and a route to every other node's pods, direct or
// through VXLAN.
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

// Remove is RemoveOwn, and deletes kube-proxy's nftables tables too. Stop kube-proxy first.
func Remove() error { return errors.Join(RemoveOwn(), removeTables(kubeProxyTable)) }

// RemoveOwn deletes the pod network's routes, masquerading, links and address leases.
// What is already gone is no error. Stop Run first, or it puts them back.
func RemoveOwn() error {
	return errors.Join(removeRoutes(), removeTables(ownTable), removeLink(bridgeName), removeLink(tunnelName), os.RemoveAll(leaseDir))
}
