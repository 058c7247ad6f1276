package desired

import (
	"encoding/json"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Readiness is the condition that the run's nodes and Slipway's workloads serve.
func (v *View) Readiness() action.Ready {
	until := action.Ready{
		Nodes:     snapshot.NamesOf(v.Managed),
		Bare:      v.Goal.Cluster.Network.CNI == networking.None,
		Unproxied: v.Goal.Cluster.Network.KubeProxy == networking.None,
	}
	if brings, pending := v.NetworkAddon(); brings && !pending {
		until.Bare, until.Unproxied = false, false
	}
	if !v.Scope.HasControlPlane() || v.AddonsWait() || len(until.Nodes) == 0 {
		return until
	}
	for _, addon := range v.WantedAddons() {
		if addon.Workload != nil {
			until.Workloads = append(until.Workloads, *addon.Workload)
		}
	}
	return until
}

// TakesWorkloads says that the condition of Readiness holds.
func (v *View) TakesWorkloads() bool {
	missing, _ := v.Readiness().Lacks(v.Observed.API.Get())
	return missing == ""
}

// FillProxyChains returns the action of that name for all managed hosts.
func (v *View) FillProxyChains() action.FillProxyChains {
	return action.FillProxyChains{Hosts: lists.Map(v.Managed, (*snapshot.Host).IP)}
}

// LiveObject returns one of Slipway's objects as the API has it.
func LiveObject(s state.Cluster, ref state.ObjectRef) (json.RawMessage, bool) {
	if api := s.API.Get(); api != nil {
		live, present := api.Objects[ref]
		return live, present
	}
	return nil, false
}
