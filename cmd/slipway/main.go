// Command slipway turns Linux machines that can be reached over SSH into a
// Kubernetes cluster, and keeps it equal to one file.
package main

import (
	"os"

	"github.com/slipway-k8s/slipway/internal/cli"
)

func main() {
	ctx := cli.EndOnSignal(os.Stderr)
	cli.LimitMemory()
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
