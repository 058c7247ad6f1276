package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/client/remote"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan/op/pool"
)

// running is the command line that is at work.
type running struct {
	root *cobra.Command
	// dialers has the one that has surveyed hosts for the file, until the command takes it over. So a login's questions
	// are asked once.
	dialers chan *remote.Dialer
}

// runningKey holds a running in the context.
type runningKey struct{}

// Root returns the root of the commands that Execute runs under ctx, or nil.
func Root(ctx context.Context) *cobra.Command {
	r, _ := ctx.Value(runningKey{}).(running)
	return r.root
}

// Settle returns the cluster that the file at path describes. If it has pools or host names, that takes asking the hosts.
// rejoin names removed nodes that are to come back.
func Settle(ctx context.Context, path string, file *clusterfile.Cluster, rejoin ...string) (*clusterfile.Cluster, error) {
	if len(file.Pools()) == 0 && !file.HasAddressNames() {
		return file, nil
	}
	r := ctx.Value(runningKey{}).(running)
	dialer := NewDialer(r.root)
	defer func() {
		select {
		case r.dialers <- dialer:
		default:
			_ = dialer.Close() // nothing is left to flush
		}
	}()
	located, err := Locator{Dialer: dialer, Warn: WarnOf(r.root), Rejoin: rejoin}.Locate(ctx, path, file)
	if err != nil {
		return nil, err
	}
	return Choose(ctx, dialer, located, rejoin...)
}

// WarnOf returns a function that prints a warning of the command.
func WarnOf(cmd *cobra.Command) func(string) {
	return func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", text) }
}

// Choose returns a file, whose host names are located, with the nodes of its pools.
func Choose(ctx context.Context, dialer engine.Dialer, file *clusterfile.Cluster, rejoin ...string) (*clusterfile.Cluster, error) {
	if len(file.Pools()) == 0 {
		return file, nil
	}
	observed := engine.Survey(ctx, dialer, file, pool.ToSurvey)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return pool.Choose(file, observed, rejoin)
}
