//go:build linux

// Command slipway-upkeep runs on each control-plane host. It renews the cluster's certificates, keeps snapshots of
// etcd and defragments it. slipway uploads and starts it; people have no need to.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/engine/keeper"
	"github.com/slipway-k8s/slipway/internal/model/event"
)

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "slipway-upkeep takes no arguments: it reads the cluster file that its host has on record")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	(&keeper.Keeper{Connect: keeper.FromOwnHost, Events: logEvent}).Run(ctx)
}

// logEvent writes to the journal, which adds the time.
func logEvent(e event.Event) {
	if e.Kind != event.Progress && e.Kind != event.Waiting {
		fmt.Fprintln(os.Stderr, strings.Join(strings.Fields(string(e.Kind)+" "+e.Node+" "+e.Component), " ")+":", e.Message)
	}
}
