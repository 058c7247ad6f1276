package preflight

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Severity is what follows from a finding.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Waived  Severity = "waived"
)

// Finding is something that is wrong with a host, or with the hosts together.
type Finding struct {
	Check    clusterfile.Check `json:"check"`
	Severity Severity          `json:"severity"`
	plan.Refusal
}

func findingsOf(name clusterfile.Check, severity Severity, refusals ...[]plan.Refusal) []Finding {
	return lists.Map(slices.Concat(refusals...), func(r plan.Refusal) Finding { return Finding{name, severity, r} })
}

// HostChecks each return what is wrong with one host and its remedy, or two empty strings. A problem refuses a host that
// is about to be installed. On any other host it is only a warning, since the run may be the fix of something worse.
var HostChecks = []struct {
	Name  clusterfile.Check
	check func(*surveyed) (problem, remedy string)
}{
	{"machine-id", cloned},
	{"ports-in-use", portsInUse},
	{"disk", fullDisk},
	{"memory", littleMemory},
	{"kernel", unfitKernel},
	{"cgroups", missingControllers},
	{"resolver", loopingResolver},
	{"tools", missingTools},
	{"cni", otherNetworks},
}

// InspectHosts adds to a prediction what is wrong with the hosts, and also returns the warnings among that.
func InspectHosts(v *desired.View, d *plan.Decision, inspect func(plan.Inspection) plan.Inspected) []plan.Note {
	return addFindings(d, surveyHosts(v, inspect, slices.ContainsFunc(d.Steps, issues)))
}

// issues says that a step makes a key set or a certificate.
func issues(s plan.Step) bool {
	return slices.ContainsFunc(s.Actions, func(a action.Action) bool {
		switch a := a.(type) {
		case action.MakeKeys, action.AdvanceKeys, action.Issue:
			return true
		case action.Restart:
			return len(a.Certificates) > 0
		}
		return false
	})
}

func addFindings(d *plan.Decision, findings []Finding) (warnings []plan.Note) {
	for _, f := range findings {
		if f.Check != loginCheck {
			f.Remedy += fmt.Sprintf(". To waive this: preflight: {waive: [%s]}", f.Check)
		}
		switch f.Severity {
		case Error:
			d.Refusals = append(d.Refusals, f.Refusal)
		case Warning:
			warnings = append(warnings, f.Note("\n  "))
		}
	}
	d.Notes = append(d.Notes, warnings...)
	return warnings
}

// All returns every finding, also those that no waiver covers. It needs no bundle.
func All(goal plan.Goal, adopts bool, s state.Cluster, inspect func(plan.Inspection) plan.Inspected) []Finding {
	v := desired.NewViewer(goal, plan.Scope{}, plan.Policy{Adopts: adopts}).NewView(s, plan.Run{})
	var unreachable, overrides []plan.Refusal
	for _, h := range v.Hosts {
		if h.Wanted && h.Facts == nil {
			unreachable = append(unreachable, unchecked(v, h, h.Cause))
		} else if h.Managed {
			overrides = append(overrides, check.Overrides(h)...)
		}
	}
	findings := slices.Concat(
		findingsOf(loginCheck, Error, unreachable),
		findingsOf("cluster", Error, check.Strangers(v), check.Destroyed(v)),
		findingsOf("host", Error, check.UnfitHosts(v), check.FitRuntimes(v), check.MountedFlagFiles(v)),
		findingsOf("overrides", Warning, overrides, check.DropIns(v)),
		surveyHosts(v, inspect, true),
	)
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Node, b.Node) })
	return findings
}

// surveyHosts runs the checks that ask the hosts. issuing says that the run issues certificates, which a wrong clock spoils.
func surveyHosts(v *desired.View, inspect func(plan.Inspection) plan.Inspected, issuing bool) []Finding {
	// The other hosts are also compared with the nodes that a selector skips.
	peers := lists.Filter(v.Reachable, func(h *snapshot.Host) bool {
		inCluster := v.Holds(h) && !h.Removed && !h.InMaintenance()
		return h.Managed || inCluster
	})
	inspection := plan.Inspection{Hosts: map[netip.Addr]agentapi.SurveyRequest{}, Paths: newPaths(peers, v.Goal.Cluster)}
	routed := map[string]bool{}
	for _, h := range peers {
		inspection.Hosts[h.IP()] = surveyRequest(v, h, routed)
	}
	inspected := inspect(inspection)

	var findings []Finding
	add := func(check clusterfile.Check, refuses bool, refusals ...plan.Refusal) {
		severity := Warning
		if slices.Contains(v.Goal.Cluster.Preflight.Waive, check) {
			severity = Waived
		} else if refuses {
			severity = Error
		}
		findings = append(findings, findingsOf(check, severity, refusals)...)
	}
	hosts, machines := []*surveyed{}, map[string][]*snapshot.Host{}
	for _, h := range peers {
		machines[h.Facts.System.MachineID] = append(machines[h.Facts.System.MachineID], h)
	}
	for _, h := range peers {
		if fact := inspected.Hosts[h.IP()]; fact.Get() == nil {
			add(loginCheck, isNew(h), unchecked(v, h, fact.Cause()))
		} else {
			hosts = append(hosts, &surveyed{h, fact.Get(), v.Goal.Cluster, machines[h.Facts.System.MachineID]})
		}
	}
	for _, h := range hosts {
		if !h.Managed {
			continue
		}
		for _, c := range HostChecks {
			if problem, remedy := c.check(h); problem != "" {
				add(c.Name, isNew(h.Host), plan.Refuse(plan.CodeUnfitHost, h.Name, h.Name+" "+problem, remedy))
			}
		}
		certain, possible := overlaps(h)
		add("ranges", isNew(h.Host), certain...)
		add("ranges", false, possible...)
		now, later := missingFlagFiles(v, h)
		add(flagFilesCheck, true, now...)
		add(flagFilesCheck, false, later...)
		add("swap", false, swaps(h)...)
		add("firewall", false, activeFirewall(h)...)
	}
	add("clock", issuing || slices.ContainsFunc(v.Managed, isNew), skewedClocks(hosts)...)
	needed, dispensable := blockedPaths(v, inspection.Paths, inspected.Blocked)
	add("ports-blocked", true, needed...)
	add("ports-blocked", false, dispensable...)
	add("zones", false, lopsidedZones(v)...)
	return findings
}

// loginCheck is the check that a host answers. It has no waiver.
const loginCheck clusterfile.Check = "login"

func unchecked(v *desired.View, h *snapshot.Host, cause error) plan.Refusal {
	reason := fmt.Sprintf("%s cannot be checked: %v", h.Name, cause)
	return v.UnlessRecoverable(plan.Refuse(plan.CodeUnreachable, h.Name, reason, "Bring it back, or set maintenance: true on it"), h)
}

// isNew says that the run is to install the host, or the control plane on it.
func isNew(h *snapshot.Host) bool {
	id := h.Facts.Identity
	if id == nil {
		return h.Managed && h.Facts.Kubeadm == nil
	}
	return h.Managed && h.IsControlPlane() && !id.ControlPlane
}
