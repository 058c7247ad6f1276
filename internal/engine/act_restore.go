package engine

import (
	"context"
	"fmt"
	"io"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// Source is what a restore puts back.
type Source struct {
	Keys pki.Files
	// Database is nil if the data is on a host already.
	Database *io.SectionReader
}

// ReadSnapshot has a host verify one of its snapshots.
func (s *Session) ReadSnapshot(ctx context.Context, host netip.Addr, name string) (wire.StoredSnapshot, error) {
	return ask(ctx, s, host, wire.ReadSnapshot, name, wire.Extras{})
}

func (t *task) actOnData(ctx context.Context, action plan.Action) error {
	switch a := action.(type) {
	case plan.StageRestore:
		var extras wire.Extras
		if !a.Own && a.Snapshot == "" {
			t.total = t.source.Database.Size()
			extras = wire.Extras{Body: counted{io.NewSectionReader(t.source.Database, 0, t.total), t}, BodySize: t.total}
		}
		_, err := ask(ctx, t.session, t.step.Host, wire.StageRestore, wire.StageRequest(a), extras)
		return err
	case plan.SetAside:
		return tell(ctx, t, wire.SetAside, a.DropRecords)
	case plan.PlaceRestored:
		return tell(ctx, t, wire.PlaceRestored, a.Source)
	case plan.StopUnit:
		return tell(ctx, t, wire.StopUnit, a.Process)
	case plan.AwaitHeartbeats:
		return t.poll(ctx, listInterval, readyTimeout, func(ctx context.Context, c *kube.Client) (string, error) {
			heard, err := c.Heartbeats(ctx)
			for _, name := range a.Nodes {
				if !heard[name].After(a.Since) {
					return "node " + name + " has not reported since the restore", err
				}
			}
			return "", err
		})
	default:
		return fmt.Errorf("the engine cannot do %T", action)
	}
}
