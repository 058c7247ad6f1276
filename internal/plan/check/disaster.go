package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// This file explains a control plane that is gone, or has lost its quorum. Status and every run share its refusals.

const (
	restoreCommand = "slipway restore --from BACKUP --identity KEY"
	// AwaitSilent is the remedy for control-plane hosts that do not answer. It does not suggest giving them up: the queue
	// is stored on those hosts, so a reboot looks the same as a loss.
	AwaitSilent = "If a reboot is under way, wait for it. Otherwise check the hosts' power and network, and their addresses in the file"
)

// unknownCluster refuses a bootstrap while a host that may hold the cluster cannot be observed.
func unknownCluster(v *desired.View) plan.Refusal {
	what := "tell whether the cluster exists"
	if v.Identity != nil {
		what = "finish setting up the cluster"
	}
	r := plan.Refusal{
		Code:   plan.CodeUnreachable,
		Reason: "cannot " + what + " until every host can be reached" + v.ListUnreachable(inService(v)),
		Remedy: AwaitSilent,
	}
	if slices.ContainsFunc(v.ControlPlane, snapshot.IsObserved) {
		r.Remedy = "A host that does not answer may already hold a cluster. Bring it back, or take it out of the file"
	}
	return v.UnlessRecoverable(r, inService(v)...)
}

// noKeyHolder explains a cluster whose keys are on no host that can be observed.
func noKeyHolder(v *desired.View) plan.Refusal {
	name := v.Goal.Cluster.Name
	reason := fmt.Sprintf("%s belongs to cluster %q, whose keys are on no control-plane host that can be reached", v.Identity.Node, name)
	giveUp := ". To give the cluster up: slipway destroy " + name
	r := plan.Refusal{
		Code:   plan.CodeControlPlaneLost,
		Reason: reason + v.ListUnreachable(v.ControlPlane),
		Remedy: "If a control-plane host is missing from the file, list it. Otherwise: " + restoreCommand + giveUp,
	}
	absent := lists.Without(v.ControlPlane, snapshot.IsObserved)
	switch {
	case len(absent) == len(v.ControlPlane):
		r.Code = plan.CodeUnreachable
		r.Remedy = AwaitSilent + ". If they are lost for good, list blank hosts in their place, and run slipway status"
	case len(absent) > 0:
		names := plan.BaseNames(snapshot.NamesOf(absent))
		r.Remedy = fmt.Sprintf("Bring back %s, which may have the data. If that is lost for good: %s%s", names, restoreCommand, lostFlag(v))
	case !slices.ContainsFunc(v.ControlPlane, func(h *snapshot.Host) bool { return h.Facts == nil || h.Facts.Identity != nil }):
		r.Reason = "every control-plane host is blank: " + r.Reason
	}
	return v.UnlessRecoverable(r, absent...)
}

// noMajority explains why too few of the voters' hosts can be observed.
func noMajority(v *desired.View, seen int) plan.Refusal {
	reason := fmt.Sprintf("only %d of the cluster's %d control-plane hosts can be reached%s",
		seen, len(v.Voters()), v.ListUnreachable(v.ControlPlane))
	r := plan.Refusal{
		Code:   plan.CodeNoMajority,
		Reason: reason,
		Remedy: "Changes need a majority of them. " +
			"etcd still has its quorum, so check the SSH connections to them, and list them all in the file",
	}
	if !v.EtcdServes() {
		r.Code, r.Reason = plan.CodeQuorumLost, "etcd has no quorum: "+reason
		r.Remedy = "Bring them back, and list them all in the file. If they are lost for good: " + lastResort(v)
	}
	return v.UnlessRecoverable(r, v.ControlPlane...)
}

// lostData refuses if a voter has lost its data, and those that still have theirs cannot make a quorum.
func lostData(v *desired.View) []plan.Refusal {
	if !v.Bootstrapped || v.Scope.SkipsEdits || v.EtcdServes() {
		return nil
	}
	var emptied *snapshot.Host
	withData := 0
	for _, m := range v.Voters() {
		switch h := v.HostOf(m); {
		case h == nil || !snapshot.IsObserved(h):
		case h.Unrecorded != nil || h.Facts.EtcdData:
			withData++
		case emptied == nil && h.Managed && h.IsControlPlane():
			emptied = h
		}
	}
	if emptied == nil || withData >= plan.Majority(len(v.Voters())) {
		return nil
	}
	return []plan.Refusal{noCopyFor(v, emptied)}
}

func noCopyFor(v *desired.View, h *snapshot.Host) plan.Refusal {
	back := "Put " + layout.EtcdData + " back"
	if absent := lists.Without(v.ControlPlane, snapshot.IsObserved); len(absent) > 0 {
		back += ", or bring back " + plan.BaseNames(snapshot.NamesOf(absent))
	}
	return v.UnlessRecoverable(plan.Refuse(plan.CodeQuorumLost, h.Name,
		fmt.Sprintf("etcd on %s has lost its data, and no quorum is left to give it a copy%s", h.Name, v.ListUnreachable(v.ControlPlane)),
		back+". Otherwise: "+lastResort(v)), v.ControlPlane...)
}

// lastResort is the command that brings etcd back without its quorum: from a survivor if there is one, and else from a backup.
func lastResort(v *desired.View) string {
	for _, h := range v.ControlPlane {
		if v.IsCurrent(h) && v.IsVoter(h) && h.Facts.EtcdData && h.Facts.HoldsKeys() {
			return "slipway recover --from " + h.Name + lostFlag(v)
		}
	}
	return restoreCommand + lostFlag(v)
}

// lostFlag names the hosts that a restore or recovery must be told are off.
func lostFlag(v *desired.View) string {
	lost := snapshot.NamesOf(lists.Without(v.ControlPlane, func(h *snapshot.Host) bool { return h.Facts != nil }))
	for _, m := range v.Voters() {
		if v.HostOf(m) == nil && v.Membership != nil {
			lost = append(lost, m.Name)
		}
	}
	if len(lost) == 0 {
		return ""
	}
	return " --lost " + strings.Join(lists.Distinct(lost), ",")
}
