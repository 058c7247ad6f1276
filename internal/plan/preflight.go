package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// Inspection is what the preflight wants to know.
type Inspection struct {
	Hosts map[netip.Addr]wire.SurveyRequest
	Paths []Path
}

// Path is a connection that the cluster will need.
type Path struct {
	From netip.Addr
	To   netip.AddrPort
	// Vacant says that its server has yet to be installed.
	Vacant bool
}

// Tunnel says that it is the pod network's VXLAN, which is UDP and answers only through a helper.
func (p Path) Tunnel() bool { return p.To.Port() == layout.TunnelPort }

// Inspected answers an Inspection.
type Inspected struct {
	Hosts map[netip.Addr]state.Fact[state.Survey]
	// Blocked says why, for each path that is.
	Blocked map[Path]string
}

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
	Check    spec.Check `json:"check"`
	Severity Severity   `json:"severity"`
	Refusal
}

// hostChecks each return what is wrong with one host and its remedy, or two empty
// strings. That refuses a host that is about to be installed. About any other it only
// warns, since a run may be the cure of something worse.
var hostChecks = []struct {
	name  spec.Check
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

// inspectHosts adds to a prediction what is wrong with the hosts, and also returns the warnings among that.
func inspectHosts(v *View, d *Decision, inspect func(Inspection) Inspected) []Note {
	return addFindings(d, surveyHosts(v, inspect, slices.ContainsFunc(d.Steps, Step.issues)))
}

func addFindings(d *Decision, findings []Finding) (warnings []Note) {
	for _, f := range findings {
		if f.Check != loginCheck {
			f.Remedy += fmt.Sprintf(". To waive this: preflight: {waive: [%s]}", f.Check)
		}
		switch f.Severity {
		case Error:
			d.Refusals = append(d.Refusals, f.Refusal)
		case Warning:
			warnings = append(warnings, f.note("\n  "))
		case Waived:
		}
	}
	d.Notes = append(d.Notes, warnings...)
	return warnings
}

// CheckHosts returns every finding, also those that no waiver covers. It needs no bundle.
func CheckHosts(goal Goal, adopts bool, s state.Cluster, inspect func(Inspection) Inspected) []Finding {
	v := newViewer(goal, Scope{}, Policy{Adopts: adopts}).newView(s, Run{})
	var findings []Finding
	for _, h := range v.hosts {
		if h.wanted && h.facts == nil {
			findings = append(findings, Finding{loginCheck, Error, unchecked(v, h, h.cause)})
		}
	}
	for _, r := range append(strangers(v), destroyed(v)...) {
		findings = append(findings, Finding{"cluster", Error, r})
	}
	for _, r := range slices.Concat(unfitHosts(v), fitRuntimes(v), mountedFlagFiles(v)) {
		findings = append(findings, Finding{"host", Error, r})
	}
	for _, h := range v.managed {
		for _, r := range overrides(h) {
			findings = append(findings, Finding{"overrides", Warning, r})
		}
	}
	for _, r := range dropIns(v) {
		findings = append(findings, Finding{"overrides", Warning, r})
	}
	findings = append(findings, surveyHosts(v, inspect, true)...)
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Node, b.Node) })
	return findings
}

// surveyHosts is told whether the run issues certificates, which a wrong clock spoils.
func surveyHosts(v *View, inspect func(Inspection) Inspected, issuing bool) []Finding {
	// Nodes that a selector leaves out are still there to be held against.
	peers := slices.DeleteFunc(slices.Clone(v.reachable), func(h *Host) bool { return !h.managed && (h.removed || h.InMaintenance() || !v.holds(h)) })
	inspection := Inspection{Hosts: map[netip.Addr]wire.SurveyRequest{}, Paths: newPaths(peers, v.goal.Cluster.Network)}
	routed := map[string]bool{}
	for _, h := range peers {
		inspection.Hosts[h.IP()] = surveyRequest(v, h, routed)
	}
	inspected := inspect(inspection)

	var findings []Finding
	add := func(check spec.Check, refuses bool, refusals ...Refusal) {
		severity := Warning
		if slices.Contains(v.goal.Cluster.Preflight.Waive, check) {
			severity = Waived
		} else if refuses {
			severity = Error
		}
		for _, r := range refusals {
			findings = append(findings, Finding{check, severity, r})
		}
	}
	hosts, machines := []*surveyed{}, map[string][]*Host{}
	for _, h := range peers {
		machines[h.facts.System.MachineID] = append(machines[h.facts.System.MachineID], h)
	}
	for _, h := range peers {
		if fact := inspected.Hosts[h.IP()]; fact.Get() == nil {
			add(loginCheck, isNew(h), unchecked(v, h, fact.Cause()))
		} else {
			hosts = append(hosts, &surveyed{h, fact.Get(), v.goal.Cluster, machines[h.facts.System.MachineID]})
		}
	}
	for _, h := range hosts {
		if !h.managed {
			continue
		}
		for _, c := range hostChecks {
			if problem, remedy := c.check(h); problem != "" {
				add(c.name, isNew(h.Host), Refusal{CodeUnfitHost, h.Name, h.Name + " " + problem, remedy})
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
	add("clock", issuing || slices.ContainsFunc(v.managed, isNew), skewedClocks(hosts)...)
	needed, dispensable := blockedPaths(v, inspection.Paths, inspected.Blocked)
	add("ports-blocked", true, needed...)
	add("ports-blocked", false, dispensable...)
	add("zones", false, lopsidedZones(v)...)
	return findings
}

// loginCheck is the check that a host answers. It has no waiver.
const loginCheck spec.Check = "login"

func unchecked(v *View, h *Host, cause error) Refusal {
	return v.unlessRecoverable(Refusal{CodeUnreachable, h.Name, fmt.Sprintf("%s cannot be checked: %v", h.Name, cause), "Bring it back, or set maintenance: true on it"}, h)
}

// isNew says that the run is to install the host, or the control plane on it.
func isNew(h *Host) bool {
	id := h.facts.Identity
	return h.managed && (id == nil && h.facts.Kubeadm == nil || id != nil && h.isControlPlane() && !id.ControlPlane)
}

// issues says that a step makes a key set or a certificate.
func (s Step) issues() bool {
	return slices.ContainsFunc(s.Actions, func(a Action) bool {
		switch a := a.(type) {
		case MakeKeys, AdvanceKeys, Issue:
			return true
		case Swap:
			return len(a.Certificates) > 0
		}
		return false
	})
}
