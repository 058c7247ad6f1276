package plan

import (
	"encoding/json"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// RepairRecords writes a host's ledger anew from its intact file, and sets other damaged records aside.
type RepairRecords struct{}

func (RepairRecords) effect(_ *state.Cluster, h *state.Host) { h.Damaged = nil }

// StoreQueue records the queue on a control-plane host.
type StoreQueue struct{ Queue state.Queue }

func (a StoreQueue) effect(_ *state.Cluster, h *state.Host) { h.Queue = &a.Queue }

// damagedRecords clears what cannot be read. The rules of the other records then find a host that
// lacks one. The queue has no such rule, so its copies are made here.
func damagedRecords(v *view) verdict {
	var steps []Step
	for _, h := range v.reachable {
		switch {
		case v.disrupted[h.IP()] || !h.managed && !v.holds(h):
		case len(h.facts.Damaged) > 0:
			steps = append(steps, h.step("records", "repair "+baseNames(h.facts.Damaged), RepairRecords{}))
		case v.lacksQueue(h):
			steps = append(steps, h.step("records", "store the queue of reboots and repairs", StoreQueue{v.queue}))
		}
	}
	return verdict{steps: steps, hold: len(steps) > 0}
}

func (v *view) lacksQueue(h *host) bool {
	return v.queue.Serial > 0 && h.facts.Queue == nil && v.isCurrent(h) && h.facts.Identity.ControlPlane
}

// recordAilments names each record that is damaged, or missing on a control-plane host.
func (v *view) recordAilments() []string {
	var found []string
	for _, h := range v.reachable {
		paths := slices.Clone(h.facts.Damaged)
		if v.bootstrapped && v.isCurrent(h) && h.facts.Identity.ControlPlane {
			for name, missing := range map[string]bool{
				"applied": h.facts.Applied == nil, "roster": h.facts.Roster == nil, "course": h.facts.Course == nil, "queue": v.lacksQueue(h),
			} {
				if missing {
					paths = append(paths, layout.Records+"/"+name+".json")
				}
			}
		}
		slices.Sort(paths)
		for _, path := range slices.Compact(paths) {
			found = append(found, fmt.Sprintf("the record %s on %s is damaged or missing; slipway apply repairs it", path, h.Name))
		}
	}
	return found
}

// fitLostRecords holds the file against the running cluster where no host has the record that it is usually
// held against. The file would otherwise become that record, whatever it changes.
func fitLostRecords(v *view) []Refusal {
	if !v.bootstrapped || v.goal.Restore != nil || v.goal.Remove != nil || v.goal.StageOnly {
		return nil
	}
	var refusals []Refusal
	differs := func(record, what, running, asked string) {
		if running != "" && asked != "" && running != asked {
			refusals = append(refusals, Refusal{
				Reason: fmt.Sprintf("no host has %s, and the file changes %s (%s → %s)", record, what, running, asked),
				Remedy: "Set it back and apply, which makes the record anew",
			})
		}
	}
	if v.recordedCourse == nil {
		for _, h := range v.managed {
			for _, name := range []string{component.Etcd, component.APIServer} {
				if p := h.facts.Processes[name]; !p.Inherited {
					differs("course.json", name+" on "+h.Name, p.Artifact.Version, v.goal.Applied.Artifacts.Version(name))
				}
			}
		}
	}
	if v.applied == nil {
		running, asked := v.publishedNetwork(), v.goal.Cluster.Network
		differs("applied.json", "network.podCIDRs", running.PodSubnet, spec.Commas(asked.PodCIDRs))
		differs("applied.json", "network.serviceCIDRs", running.ServiceSubnet, spec.Commas(asked.ServiceCIDRs))
		differs("applied.json", "network.dnsDomain", running.DNSDomain, asked.DNSDomain)
	}
	return refusals
}

type publishedNetwork struct{ PodSubnet, ServiceSubnet, DNSDomain string }

// publishedNetwork is what the ConfigMap kubeadm-config says, or the zero value if that cannot be read.
func (v *view) publishedNetwork() publishedNetwork {
	var configMap struct{ Data map[string]string }
	var config struct{ Networking publishedNetwork }
	if api := v.state.API.Get(); api != nil {
		_ = json.Unmarshal(api.Objects[state.ObjectRef{Kind: "ConfigMap", Namespace: "kube-system", Name: "kubeadm-config"}], &configMap)
		_ = yaml.Unmarshal([]byte(configMap.Data["ClusterConfiguration"]), &config)
	}
	return config.Networking
}
