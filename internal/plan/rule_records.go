package plan

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// RepairRecords writes a host's ledger anew from its intact file, and sets other damaged records aside.
type RepairRecords struct{}

func (RepairRecords) Predict(_ *state.Cluster, h *state.Host) { h.Damaged = nil }

// StoreQueue records the queue on a control-plane host.
type StoreQueue struct{ Queue state.Queue }

func (a StoreQueue) Predict(_ *state.Cluster, h *state.Host) { h.Queue = &a.Queue }

// repairRecords clears what cannot be read. The rules of the other records then find a host that
// lacks one. The queue has no such rule, so its copies are made here.
func repairRecords(v *View) Verdict {
	var steps []Step
	for _, h := range v.reachable {
		switch {
		case v.disrupted[h.IP()] || !h.managed && !v.holds(h):
		case len(h.facts.Damaged) > 0:
			steps = append(steps, h.step(KindRecords, "repair "+baseNames(h.facts.Damaged), RepairRecords{}))
		case lacksQueue(v, h):
			steps = append(steps, h.step(KindRecords, "store the queue of reboots and repairs", StoreQueue{v.Queued}))
		}
	}
	return Verdict{steps: steps, hold: len(steps) > 0}
}

func lacksQueue(v *View, h *Host) bool {
	return v.Queued.Serial > 0 && h.facts.Queue == nil && v.isCurrent(h) && h.facts.Identity.ControlPlane
}

// recordFindings names each record that is damaged, or missing on a control-plane host.
func recordFindings(v *View) []Note {
	var found []Note
	for _, h := range v.reachable {
		paths := slices.Clone(h.facts.Damaged)
		if v.bootstrapped && v.isCurrent(h) && h.facts.Identity.ControlPlane {
			for name, missing := range map[string]bool{
				"applied": h.facts.Applied == nil, "roster": h.facts.Roster == nil, "course": h.facts.Course == nil, "queue": lacksQueue(v, h),
			} {
				if missing {
					paths = append(paths, layout.Records+"/"+name+".json")
				}
			}
		}
		slices.Sort(paths)
		for _, path := range slices.Compact(paths) {
			found = append(found, Note{
				Code:    CodeRecordDamaged,
				Node:    h.Name,
				Message: fmt.Sprintf("the record %s on %s is damaged or missing; slipway apply repairs it", path, h.Name),
			})
		}
	}
	return found
}

// fitLostRecords holds the file against the running cluster where no host has the record that it is usually
// held against. The file would otherwise become that record, whatever it changes.
func fitLostRecords(v *View) []Refusal {
	if !v.bootstrapped {
		return nil
	}
	return slices.Concat(changesToLostCourse(v), changesToLostSpec(v))
}

// lostValue is one that a lost record held, as the hosts show it and as the file asks for it.
type lostValue struct{ what, running, asked string }

func refuseChanges(record string, values []lostValue) []Refusal {
	var refusals []Refusal
	for _, value := range values {
		refusal := Refusal{
			Code:   CodeRecordDamaged,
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

func changesToLostCourse(v *View) []Refusal {
	if v.recordedCourse != nil {
		return nil
	}
	var values []lostValue
	for _, h := range v.managed {
		for _, name := range []string{component.Etcd, component.APIServer} {
			if p := h.facts.Processes[name]; !p.Inherited {
				values = append(values, lostValue{name + " on " + h.Name, p.Artifact.Version, v.goal.Applied.Artifacts.Version(name)})
			}
		}
	}
	return refuseChanges("course.json", values)
}

func changesToLostSpec(v *View) []Refusal {
	if v.applied != nil {
		return nil
	}
	var values []lostValue
	for _, h := range v.managed {
		if !h.isControlPlane() || !v.isCurrent(h) {
			continue
		}
		running, asked := h.facts.Fixed, v.goal.Cluster.Network
		values = append(values,
			lostValue{"network.podCIDRs", running.PodCIDRs, spec.Commas(asked.PodCIDRs)},
			lostValue{"network.serviceCIDRs", running.ServiceCIDRs, spec.Commas(asked.ServiceCIDRs)},
			lostValue{"network.dnsDomain", running.DNSDomain, asked.DNSDomain},
			lostValue{"the API server's etcd-prefix", running.EtcdPrefix, component.EtcdPrefix(*h.Node)})
	}
	return refuseChanges("applied.json", values)
}
