// Command slipway turns Linux machines that can be reached over SSH into a
// Kubernetes cluster, and keeps it equal to one file.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills at once, which is safe
	cli.LimitMemory()
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
