package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/artifacts"
	"github.com/slipway-k8s/slipway/internal/agent/etcddata"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/podnet"
	"github.com/slipway-k8s/slipway/internal/agent/survey"
	"github.com/slipway-k8s/slipway/internal/agent/sysctl"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

func (a *agent) observe(ctx context.Context, req agentapi.ObserveRequest) (*state.Host, error) {
	system, err := survey.System()
	if err != nil {
		return nil, err
	}
	facts := state.NewHost(time.Now(), system)
	// Read first: if the restart ends meanwhile, what follows may be from before.
	if facts.Restarting, err = a.store.Restarting(); err != nil {
		return nil, err
	}
	inv, err := a.store.Observe(facts)
	if errors.Is(err, inventory.ErrLost) {
		inv, facts.Remains = a.adopter.Reconstruct(ctx)
		err = errors.Join(a.store.ObserveRecords(inv, facts), inv.Observe(facts))
	}
	if err != nil {
		return nil, err
	}
	runtime := a.askedRuntime(ctx, inv, req.Runtime)
	a.observeRest(ctx, inv, facts)
	if req.Paths != nil && facts.Processes[release.Kubelet].Running {
		if facts.DataPath, err = podnet.TryPaths(ctx, *req.Paths); err != nil {
			return nil, fmt.Errorf("try the data path: %w", err)
		}
	}
	facts.System.Runtime, facts.Foreign, facts.Occupied = runtime, foreign(inv, req.Runtime != ""), occupied(inv, req.Moved)
	if inv.UnderKubeadm() {
		facts.Kubeadm, err = a.adopter.Observe(ctx, inv, system, func(next *inventory.Inventory, claimed *state.Host) {
			a.observeRest(ctx, next, claimed)
		})
	}
	new(agentapi.Reports).Abridge(facts, req.Reports)
	return facts, err
}

// observeRest fills in all facts except the records and the state of the paths that the inventory lists.
func (a *agent) observeRest(ctx context.Context, inv *inventory.Inventory, facts *state.Host) {
	facts.System.Legacy = inv.Legacy
	facts.Binaries, facts.Disks = artifacts.StoredBinaries(), survey.Disks()
	facts.BootID, facts.WantsReboot = survey.BootID(), survey.WantsReboot()
	etcddata.Observe(facts)
	for _, ref := range inv.Images {
		facts.Imported[ref] = true
	}
	for _, key := range inv.Sysctls {
		facts.Sysctls[key] = sysctl.Get(key)
	}
	facts.OnLink = survey.OnLink()
	if _, has := inv.Processes[layout.PodNetworkUnit]; has {
		facts.Bridged = podnet.Needed(layout.CNIConfig)
	}
	observeOverrides(inv, facts)
	a.processes.Observe(ctx, inv, facts)
}
