package podnet

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/slipway-k8s/slipway/internal/agent/firewall"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

// filterKeeper keeps what the pod network needs of netfilter, which the host's firewall
// takes for its own: Slipway's tables, the openings, and the rules of hostPorts.
type filterKeeper struct {
	*service

	// tables has one for each family. They were made from nodes when it was as rendered says.
	tables   []nft.Wanted
	rendered summary
	// handle is that of the first table after the last pass, or zero before any.
	handle    uint64
	hostPorts hostPorts
	zone      firewall.Zone
	// closed says why the firewall could not be opened, or is nil. That is no fault of the
	// pod network's: the administrator may have opened it, and the probe shows whether so.
	closed atomic.Pointer[string]
}

func (k *filterKeeper) pass(ctx context.Context) bool {
	k.render()
	before, err := k.tables[0].Handle()
	replaced := k.handle != 0 && before != k.handle
	flushed := err == nil && (before == 0 || replaced)
	for _, table := range k.tables {
		if k.knowsLessThanKernel(table) {
			continue
		}
		written, failure := table.Ensure()
		if err = errors.Join(err, failure); written {
			k.log.Info("table written", "table", table.TableID)
		}
	}
	k.handle, _ = k.tables[0].Handle() // the next pass meets the same error
	k.openFirewall(ctx)
	err = errors.Join(err, k.hostPorts.keep(ctx, flushed))
	k.health.set(filtering, err)
	return err == nil
}

// knowsLessThanKernel says that a table is in place while no Node is known. It may have them from an earlier run, and
// without them the tunnel and the host's firewall would drop what the nodes send.
func (k *filterKeeper) knowsLessThanKernel(table nft.Wanted) bool {
	if k.rendered.knows != unknown {
		return false
	}
	handle, err := table.Handle()
	return err == nil && handle != 0
}

func (k *filterKeeper) render() {
	now := k.nodes.summary()
	if k.tables != nil && now == k.rendered {
		return
	}
	nodes, _ := k.nodes.snapshot()
	k.tables, k.rendered = nil, now
	for _, config := range families(k.config) {
		k.tables = append(k.tables, nft.Want(renderTable(config, nodes)))
	}
}

func (k *filterKeeper) openFirewall(ctx context.Context) {
	changed, err := firewall.Open()
	added, zoneErr := k.zone.Keep(ctx)
	if err = errors.Join(err, zoneErr); added {
		k.log.Info("zone added to firewalld for the cluster's traffic")
	}
	if len(changed) > 0 {
		k.log.Info("firewall adjusted for the cluster's traffic", "chains", changed)
	}
	if err == nil {
		k.closed.Store(nil)
	} else if k.closed.Swap(new(err.Error())) == nil {
		k.log.Warn("cannot open the firewall", "error", err)
	}
}
