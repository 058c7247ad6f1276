package engine

import (
	"context"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

func (t *task) upgradeProxy(ctx context.Context, a action.UpgradeProxy) error {
	fill := action.FillProxyChains{Hosts: []netip.Addr{t.step.Host}}
	if err := t.fillProxyChains(ctx, fill); err != nil {
		return err
	}
	serving := action.Ready{Nodes: []string{a.Node}, Workloads: []component.Workload{a.Workload}, Held: true}
	failure := t.world.proxyUpgrades.try(ctx, func(ctx context.Context) error {
		before := t.reached(ctx, serving.Nodes)
		if err := t.applyAll(ctx, []apiobject.Object{a.DaemonSet}); err != nil {
			return err
		}
		return t.awaitServing(ctx, serving, before)
	})
	if failure != nil {
		return t.revertObjects(ctx, failure, "The kube-proxy of every node", a.Previous)
	}
	return t.fillProxyChains(ctx, fill)
}
