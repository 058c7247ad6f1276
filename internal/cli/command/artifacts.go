package command

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/artifact/resolve"
	"github.com/slipway-k8s/slipway/internal/client/addon"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
)

// Artifacts is a resolver that shows its downloads on stderr.
type Artifacts struct {
	*resolve.Resolver
	progress func() Progress
}

type opener func(*clusterfile.Cluster, event.Sink) (*resolve.Resolver, error)

// OpenArtifacts opens a resolver with resolve.Open or resolve.OpenToPack. It contacts nothing, and every error is one of usage.
func OpenArtifacts(cmd *cobra.Command, c *clusterfile.Cluster, open opener) (*Artifacts, error) {
	progress := sync.OnceValue(func() Progress { return NewProgress(cmd, false) })
	resolver, err := open(c, func(e event.Event) { progress().Event(e) })
	if err != nil {
		return nil, BadUsage(err)
	}
	return &Artifacts{resolver, progress}, nil
}

// Close closes the resolver and ends the display of its downloads.
func (a *Artifacts) Close() {
	a.Resolver.Close()
	a.progress().Close()
}

// LoadAddons reads a cluster's add-ons. Charts come from the bundles that exist, the cache, or their repositories.
// Without an error the result is never nil, so that a file that lists no add-ons removes them all.
func LoadAddons(cmd *cobra.Command, c *clusterfile.Cluster) ([]addon.Addon, error) {
	fetchFailed := false
	addons, err := addon.Load(cmd.Context(), c, func(ctx context.Context, chart clusterfile.Chart) (archive []byte, err error) {
		artifacts, err := OpenArtifacts(cmd, c, resolve.OpenToPack)
		if err == nil {
			defer artifacts.Close()
			archive, err = artifacts.Chart(ctx, chart)
		}
		fetchFailed = fetchFailed || err != nil
		return archive, err
	})
	switch {
	case fetchFailed: // the file need not be at fault
		return nil, err
	case err != nil:
		return nil, BadUsage(err)
	}
	return addons, nil
}
