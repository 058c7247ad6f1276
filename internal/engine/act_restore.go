package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/etcd"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/state"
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
		return tell(ctx, t, wire.StopUnit, wire.StopRequest(a))
	case plan.AwaitHeartbeats:
		return t.pollPatiently(ctx, listInterval, readyTimeout, func(ctx context.Context, c *kube.Client) (string, error) {
			heard, err := c.Heartbeats(ctx)
			for _, name := range a.Nodes {
				if !heard[name].After(a.Since) {
					return "node " + name + " has not reported since the restore", err
				}
			}
			return "", err
		})
	case plan.ReplaceProxies:
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error {
			api, err := c.ObserveHealth(ctx)
			if err != nil {
				return err
			}
			for _, pod := range api.Pods {
				if a.Takes(pod) {
					err = errors.Join(err, c.DeleteSystemPod(ctx, pod.Name))
				}
			}
			return err
		})
	default:
		return fmt.Errorf("the engine cannot do %T", action)
	}
}

// Revisions asks each running member of the present generation how far it has come. One
// that does not answer is left out.
func (s *Session) Revisions(ctx context.Context, observed state.Cluster) map[netip.Addr]int64 {
	revisions := map[netip.Addr]int64{}
	for addr, fact := range observed.Hosts {
		if h := fact.Get(); h.Of(s.cluster.Name, observed.Generation(s.cluster.Name)) && h.Processes[component.Etcd].Running {
			_ = s.withEtcd(ctx, []netip.Addr{addr}, func(ctx context.Context, c *etcd.Client) (err error) {
				revisions[addr], err = c.OwnRevision(ctx)
				return err
			})
		}
	}
	return revisions
}
