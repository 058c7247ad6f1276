//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/artifacts"
	"github.com/slipway-k8s/slipway/internal/node/etcddata"
	"github.com/slipway-k8s/slipway/internal/node/inventory"
	"github.com/slipway-k8s/slipway/internal/node/podnet"
	"github.com/slipway-k8s/slipway/internal/node/survey"
	"github.com/slipway-k8s/slipway/internal/node/sysctl"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

func (h *agent) observe(ctx context.Context, req wire.ObserveRequest) (*state.Host, error) {
	system, err := survey.System()
	if err != nil {
		return nil, err
	}
	facts := state.NewHost(time.Now(), system)
	// Read first: if the swap ends meanwhile, what follows may be from before.
	if facts.Swapping, err = h.store.Restarting(); err != nil {
		return nil, err
	}
	l, err := h.store.Observe(facts)
	if errors.Is(err, inventory.ErrLost) {
		l, facts.Remains = h.adopter.Reconstruct(ctx)
		err = errors.Join(h.store.ObserveRecords(l, facts), l.Observe(facts))
	}
	if err != nil {
		return nil, err
	}
	runtime := h.askedRuntime(ctx, l, req.Runtime)
	h.observeRest(ctx, l, facts)
	if req.Paths != nil && facts.Processes[release.Kubelet].Running {
		if facts.DataPath, err = podnet.TryPaths(ctx, *req.Paths); err != nil {
			return nil, fmt.Errorf("try the data path: %w", err)
		}
	}
	facts.System.Runtime, facts.Foreign, facts.Occupied = runtime, foreign(l, req.Runtime != ""), occupied(l, req.Moved)
	if l.UnderKubeadm() {
		facts.Kubeadm, err = h.adopter.Observe(ctx, l, system, func(next *inventory.Inventory, claimed *state.Host) { h.observeRest(ctx, next, claimed) })
	}
	new(wire.Reports).Abridge(facts, req.Reports)
	return facts, err
}

// observeRest fills in all but the records and the ledger's paths.
func (h *agent) observeRest(ctx context.Context, l *inventory.Inventory, facts *state.Host) {
	facts.System.Legacy = l.Legacy
	facts.Binaries, facts.Disks = artifacts.StoredBinaries(), survey.Disks()
	facts.BootID, facts.WantsReboot = survey.BootID(), survey.WantsReboot()
	etcddata.Observe(facts)
	for _, ref := range l.Images {
		facts.Imported[ref] = true
	}
	for _, key := range l.Sysctls {
		facts.Sysctls[key] = sysctl.Get(key)
	}
	facts.OnLink = survey.OnLink()
	if _, has := l.Processes[layout.PodNetworkUnit]; has {
		facts.Bridged = podnet.Needed(layout.CNIConfig)
	}
	observeOverrides(l, facts)
	h.processes.Observe(ctx, l, facts)
}
