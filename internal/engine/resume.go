package engine

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/engine/spread"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

func (w *world) Cut() bool { return len(w.session.cut()) > 0 }

func (w *world) Connected(addr netip.Addr) bool { return w.session.connected(addr) }

func (w *world) Reconnect(ctx context.Context, known state.Cluster) (lost []error, _ error) {
	_, membership := known.Records(w.session.cluster.Name)
	name := func(c *connection) string {
		return snapshot.NodeName(c.node, known.Hosts[c.node.IP()].Get(), membership)
	}
	// The transfers that were cut short say nothing of their hosts, and a new agent has none of the old one's blobs.
	w.spread = spread.Spread{}
	cut := w.session.cut()
	for _, c := range cut {
		w.notify(name(c), "the connection was lost; logging in again")
	}
	if err := w.session.reconnect(ctx, cut); err != nil {
		return nil, err
	}
	for _, c := range cut {
		if c.err != nil {
			lost = append(lost, fmt.Errorf("%s: %w", name(c), c.err))
			w.notify(name(c), c.err.Error())
		} else {
			w.notify(name(c), "connected again")
		}
	}
	return lost, nil
}

func (w *world) CheckAlone(ctx context.Context, known state.Cluster) error {
	runs, _ := w.session.History(ctx, known) // the plan judges a control plane that cannot be read
	changes, _ := state.SplitHistory(runs)
	for _, other := range changes {
		familiar := other.ID == w.Entry.ID || slices.ContainsFunc(w.history, func(old state.Run) bool { return old.ID == other.ID })
		// The upkeep changes nothing that this run could undo.
		if !familiar && !other.ByUpkeep() && other.Time.After(w.session.holder.Since) {
			return fmt.Errorf("%s ran %q while the connection was lost\n  Run the command again to see the new plan",
				other.Who, other.Command)
		}
	}
	return nil
}

// endWhenCutOff cancels the step once no connection to etcd or the API is left.
// Its waits would take that for an election, and last until their timeouts.
func (t *task) endWhenCutOff(ctx context.Context) {
	var ways []*agentapi.Client
	for _, addr := range slices.Concat(t.via.etcd, t.via.api) {
		if client, err := t.session.client(addr); err == nil {
			ways = append(ways, client)
		}
	}
	if len(ways) == 0 {
		return
	}
	go func() {
		for _, client := range ways {
			select {
			case <-client.Done():
			case <-ctx.Done():
				return
			}
		}
		t.cancel(agentapi.ErrConnectionLost)
	}()
}
