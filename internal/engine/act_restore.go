package engine

import (
	"context"
	"errors"
	"io"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Source is what a restore puts back.
type Source struct {
	Keys pki.Files
	// Database is nil if the data is on a host already.
	Database *io.SectionReader
	// History is a backup's. It joins the one that the hosts have.
	History []state.Run
}

// ReadSnapshot has a host verify one of its snapshots.
func (s *Session) ReadSnapshot(ctx context.Context, host netip.Addr, name string) (agentapi.StoredSnapshot, error) {
	return ask(ctx, s, host, agentapi.ReadSnapshot, name)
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

func (t *task) stageRestore(ctx context.Context, a action.StageRestore) error {
	var extras agentapi.Extras
	if fromWorkstation := !a.Own && a.Snapshot == ""; fromWorkstation {
		t.total = t.world.Source.Database.Size()
		extras = agentapi.Extras{Body: counted{io.NewSectionReader(t.world.Source.Database, 0, t.total), t, t.total}, BodySize: t.total}
	}
	_, err := askWith(ctx, t.session, t.step.Host, agentapi.StageRestore, agentapi.StageRequest(a), extras)
	return err
}

func (t *task) awaitHeartbeats(ctx context.Context, a action.AwaitHeartbeats) error {
	return t.pollPatiently(ctx, listInterval, readyTimeout, func(ctx context.Context, c *kube.Client) (string, error) {
		heard, err := c.Heartbeats(ctx)
		for _, name := range a.Nodes {
			if !heard[name].After(a.Since) {
				return "node " + name + " has not reported since the restore", err
			}
		}
		return "", err
	})
}

func replaceProxies(ctx context.Context, c *kube.Client, a action.ReplaceProxies) error {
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
}
