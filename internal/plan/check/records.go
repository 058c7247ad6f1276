package check

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// FitLostRecords compares the file with the running cluster, if no host has the record that it is usually compared with.
// The file would otherwise become that record, whatever it changes.
func FitLostRecords(v *desired.View) []plan.Refusal {
	if !v.Bootstrapped {
		return nil
	}
	return slices.Concat(ChangesToLostUpgrade(v), ChangesToLostSpec(v))
}

// lostValue is one that a lost record held, as the hosts show it and as the file asks for it.
type lostValue struct{ what, running, asked string }

func refuseChanges(record string, values []lostValue) []plan.Refusal {
	var refusals []plan.Refusal
	for _, value := range values {
		refusal := plan.Refusal{
			Code:   plan.CodeRecordDamaged,
			Reason: fmt.Sprintf("no host has %s, and the file changes %s (%s → %s)", record, value.what, value.running, value.asked),
			Remedy: "Set it back and run the command again, which makes the record anew",
		}
		changes := value.running != "" && value.asked != "" && value.running != value.asked
		if changes && !slices.Contains(refusals, refusal) {
			refusals = append(refusals, refusal)
		}
	}
	return refusals
}

// ChangesToLostUpgrade refuses other versions than the hosts run, if no host has the record of them.
func ChangesToLostUpgrade(v *desired.View) []plan.Refusal {
	if v.RecordedUpgrade != nil {
		return nil
	}
	var values []lostValue
	for _, h := range v.Managed {
		for _, name := range []string{component.Etcd, component.APIServer} {
			if p := h.Facts.Processes[name]; !p.Inherited {
				values = append(values, lostValue{name + " on " + h.Name, p.Artifact.Version, v.Goal.Applied.Artifacts.Version(name)})
			}
		}
	}
	return refuseChanges("course.json", values)
}

// ChangesToLostSpec refuses other fixed settings than the hosts run with, if no host has the applied spec.
func ChangesToLostSpec(v *desired.View) []plan.Refusal {
	if v.Applied != nil {
		return nil
	}
	var values []lostValue
	for _, h := range v.Managed {
		if !h.IsControlPlane() || !v.IsCurrent(h) {
			continue
		}
		running, asked := h.Facts.Fixed, v.Goal.Cluster.Network
		values = append(values,
			lostValue{"network.podCIDRs", running.PodCIDRs, networking.Commas(asked.PodCIDRs)},
			lostValue{"network.serviceCIDRs", running.ServiceCIDRs, networking.Commas(asked.ServiceCIDRs)},
			lostValue{"network.dnsDomain", running.DNSDomain, asked.DNSDomain},
			lostValue{"the API server's etcd-prefix", running.EtcdPrefix, component.EtcdPrefix(*h.Node)})
	}
	return refuseChanges("applied.json", values)
}
