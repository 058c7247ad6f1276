package cli

import (
	"context"

	"github.com/slipway-k8s/slipway/internal/artifact/resolve"
	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/engine/serve"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// pools returns what serve replaces nodes with, or nil if the file has no pools.
func (f *fileSource) pools(ctx context.Context, dialer engine.Dialer) *serve.Pools {
	if len(f.file.Pools()) == 0 {
		return nil
	}
	read := func(ctx context.Context) (*clusterfile.Cluster, error) {
		err := f.reread(ctx)
		if err == nil {
			err = f.locate(ctx, dialer)
		}
		return f.file, err
	}
	return &serve.Pools{Read: read, Dialer: dialer, Open: func(c *clusterfile.Cluster) (serve.Artifacts, error) {
		cmd := command.Root(ctx)
		artifacts, err := command.OpenArtifacts(cmd, c, resolve.Open)
		return spareArtifacts{&resolver{Artifacts: artifacts, cmd: cmd}}, err
	}}
}

// spareArtifacts lends serve the resolver of apply.
type spareArtifacts struct{ *resolver }

func (a spareArtifacts) Resolve(goal plan.Goal, observed state.Cluster) (plan.Goal, error) {
	return a.resolve(goal, observed)
}

func (a spareArtifacts) Verify(ctx context.Context, steps []plan.Step) error {
	return a.verify(ctx, steps)
}
