package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

// This file explains a control plane that is gone, or has lost its quorum. Status and every run share its refusals.

const (
	restoreCommand = "slipway restore --from BACKUP --identity KEY"
	// awaitSilent names no way to give the hosts up: their queue is on them, so a reboot looks the same as a loss.
	awaitSilent = "If a reboot is under way, wait for it. Otherwise check the hosts' power and network, and their addresses in the file"
)

func isObserved(h *Host) bool { return h.facts != nil || h.unrecorded != nil }

// unknownCluster refuses a bootstrap while a host that may hold the cluster cannot be observed.
func unknownCluster(v *View) Refusal {
	what := "tell whether the cluster exists"
	if v.Identity != nil {
		what = "finish setting up the cluster"
	}
	r := Refusal{
		Code:   CodeUnreachable,
		Reason: "cannot " + what + " until every host can be reached" + v.listUnreachable(v.inService()),
		Remedy: awaitSilent,
	}
	if slices.ContainsFunc(v.controlPlane, isObserved) {
		r.Remedy = "A host that does not answer may already hold a cluster. Bring it back, or take it out of the file"
	}
	return v.unlessRecoverable(r, v.inService()...)
}

// noKeyHolder explains a cluster whose keys are on no host that can be observed.
func noKeyHolder(v *View) Refusal {
	name := v.goal.Cluster.Name
	r := Refusal{
		Code:   CodeControlPlaneLost,
		Reason: fmt.Sprintf("%s belongs to cluster %q, whose keys are on no control-plane host that can be reached%s", v.Identity.Node, name, v.listUnreachable(v.controlPlane)),
		Remedy: "If a control-plane host is missing from the file, list it. Otherwise: " + restoreCommand + ". To give the cluster up: slipway destroy " + name,
	}
	absent := slices.DeleteFunc(slices.Clone(v.controlPlane), isObserved)
	switch {
	case len(absent) == len(v.controlPlane):
		r.Code, r.Remedy = CodeUnreachable, awaitSilent+". If they are lost for good, list blank hosts in their place, and run slipway status"
	case len(absent) > 0:
		r.Remedy = fmt.Sprintf("Bring back %s, which may have the data. If that is lost for good: %s%s", baseNames(namesOf(absent)), restoreCommand, lostFlag(v))
	case !slices.ContainsFunc(v.controlPlane, func(h *Host) bool { return h.facts == nil || h.facts.Identity != nil }):
		r.Reason = "every control-plane host is blank: " + r.Reason
	}
	return v.unlessRecoverable(r, absent...)
}

// etcdServes says that etcd has its quorum, without which no member passes its health check.
func (v *Snapshot) etcdServes() bool {
	return v.Observed.Etcd.Get() != nil || v.stillServes(component.Etcd)
}

// noMajority explains why too few of the voters' hosts can be observed.
func noMajority(v *View, seen int) Refusal {
	reason := fmt.Sprintf("only %d of the cluster's %d control-plane hosts can be reached%s", seen, len(v.voters()), v.listUnreachable(v.controlPlane))
	r := Refusal{
		Code:   CodeNoMajority,
		Reason: reason,
		Remedy: "Changes need a majority of them. etcd still has its quorum, so check the SSH connections to them, and list them all in the file",
	}
	if !v.etcdServes() {
		r.Code, r.Reason = CodeQuorumLost, "etcd has no quorum: "+reason
		r.Remedy = "Bring them back, and list them all in the file. If they are lost for good: " + lastResort(v)
	}
	return v.unlessRecoverable(r, v.controlPlane...)
}

// lostData refuses if a voter has lost its data, and those that still have theirs cannot make a quorum.
func lostData(v *View) []Refusal {
	if !v.bootstrapped || v.scope.SkipsEdits || v.etcdServes() {
		return nil
	}
	var emptied *Host
	withData := 0
	for _, m := range v.voters() {
		switch h := v.hostOf(m); {
		case h == nil || !isObserved(h):
		case h.unrecorded != nil || h.facts.EtcdData:
			withData++
		case emptied == nil && h.managed && h.isControlPlane():
			emptied = h
		}
	}
	if emptied == nil || withData >= majority(len(v.voters())) {
		return nil
	}
	return []Refusal{noCopyFor(v, emptied)}
}

func noCopyFor(v *View, h *Host) Refusal {
	back := "Put " + layout.EtcdData + " back"
	if absent := slices.DeleteFunc(slices.Clone(v.controlPlane), isObserved); len(absent) > 0 {
		back += ", or bring back " + baseNames(namesOf(absent))
	}
	return v.unlessRecoverable(Refusal{CodeQuorumLost, h.Name,
		fmt.Sprintf("etcd on %s has lost its data, and no quorum is left to give it a copy%s", h.Name, v.listUnreachable(v.controlPlane)),
		back + ". Otherwise: " + lastResort(v)}, v.controlPlane...)
}

// lastResort is the command that brings etcd back without its quorum: from a survivor if there is one, and else from a backup.
func lastResort(v *View) string {
	for _, h := range v.controlPlane {
		if v.isCurrent(h) && v.isVoter(h) && h.facts.EtcdData && h.facts.HoldsKeys() {
			return "slipway recover --from " + h.Name + lostFlag(v)
		}
	}
	return restoreCommand + lostFlag(v)
}

// lostFlag names the hosts that a restore or recovery must be told are off.
func lostFlag(v *View) string {
	lost := namesOf(slices.DeleteFunc(slices.Clone(v.controlPlane), func(h *Host) bool { return h.facts != nil }))
	for _, m := range v.voters() {
		if v.hostOf(m) == nil && v.roster != nil {
			lost = append(lost, m.Name)
		}
	}
	if len(lost) == 0 {
		return ""
	}
	return " --lost " + strings.Join(distinct(lost), ",")
}

// bringBack refuses a step for which too little of the control plane serves.
func (v *Snapshot) bringBack(node, reason string) Refusal {
	r := Refusal{CodeQuorumAtRisk, node, reason, "Bring the rest of the control plane back first. slipway status shows what is wrong"}
	mayBeLost := func(m state.Member) bool { h := v.hostOf(m); return h == nil || !isObserved(h) }
	if slices.ContainsFunc(v.voters(), mayBeLost) {
		r.Remedy = "Bring the rest of the control plane back first, or take out what is lost: slipway remove NODE"
	}
	return v.unlessRecoverable(r, slices.DeleteFunc(slices.Clone(v.controlPlane), func(h *Host) bool { return h.Name == node })...)
}
