package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
)

// oneCluster makes sure that the hosts are blank or belong to the file's
// cluster, and that enough of them answer to tell which.
func oneCluster(v *View) []Refusal {
	if refusals := noOtherCluster(v); len(refusals) > 0 {
		return refusals
	}
	return changeable(v)
}

// noOtherCluster makes sure that the hosts which answer are blank, or this Slipway's to change.
func noOtherCluster(v *View) []Refusal {
	refusals := slices.Concat(strangers(v), destroyed(v), superseded(v), lostLedgers(v))
	switch {
	case len(refusals) > 0:
		return refusals
	case v.applied != nil && v.applied.Revision > release.Revision:
		return []Refusal{{
			Code:   CodeNewerSlipway,
			Reason: "the cluster was last changed by the newer Slipway " + v.applied.Slipway,
			Remedy: "Use that version or a later one",
		}}
	case !v.scope.HasControlPlane() && !slices.ContainsFunc(v.hosts, func(h *Host) bool { return h.wanted }):
		return []Refusal{{
			Code:   CodeNoMatch,
			Reason: fmt.Sprintf("the selector %q matches no worker", v.scope.Workers),
			Remedy: "It is matched against each worker's labels, in the file and on its Node",
		}}
	}
	return nil
}

// changeable refuses unless the cluster has its keys and its data, and a majority of its control plane answers.
func changeable(v *View) []Refusal {
	switch name := v.goal.Cluster.Name; {
	case v.unseeded():
		return []Refusal{{
			Code:   CodeRestoreUnfinished,
			Reason: "a restore was cut short on " + v.origin().Name + " before it had the data",
			Remedy: "Run the same restore or recover command again",
		}}
	case servesOtherData(v):
		return []Refusal{{
			Code:   CodeDataLost,
			Reason: "etcd has lost the cluster's data, and has started empty",
			Remedy: "Put " + layout.EtcdData + " back, or: slipway restore --from BACKUP. To give the cluster up: slipway destroy " + name,
		}}
	case v.Identity != nil && v.keyHolder() == nil && (v.keyMaker() == nil || v.scope.SkipsEdits):
		return []Refusal{noKeyHolder(v)}
	case v.Identity == nil && v.listUnreachable(v.controlPlane) != "" && v.policy.NeedsCluster:
		return []Refusal{unknownCluster(v)}
	case !v.bootstrapped && v.policy.NeedsCluster:
		return []Refusal{{
			Code:   CodeNoCluster,
			Reason: fmt.Sprintf("cluster %q has not been set up on these hosts%s", name, v.listUnreachable(v.controlPlane)),
			Remedy: "Run a plain slipway apply first",
		}}
	case v.Identity == nil && len(v.unclaimed()) > 0:
		return nil // fitHosts refuses them, and any voters are kubeadm's
	case !v.bootstrapped && v.listUnreachable(v.inService()) != "":
		return []Refusal{unknownCluster(v)}
	}
	if refusals := lockMajority(v); refusals != nil {
		return refusals
	}
	return lostData(v)
}

func servesOtherData(v *View) bool {
	api, recorded := v.Observed.API.Get(), v.recordedRoster().DataID
	return api != nil && api.DataID != "" && recorded != "" && api.DataID != recorded
}

func destroyed(v *View) []Refusal {
	var refusals []Refusal
	name := v.goal.Cluster.Name
	for _, h := range v.reachable {
		switch id := h.facts.Identity; {
		case id == nil || id.Cluster != name:
		case id.Destroying:
			refusals = append(refusals, Refusal{CodeTeardownUnfinished, h.Name, "a destroy of the cluster has begun on " + h.Name, "Finish it: slipway destroy " + name})
		case id.Releasing && !v.policy.HandsOver:
			refusals = append(refusals, Refusal{CodeTeardownUnfinished, h.Name, "a release of the cluster has begun on " + h.Name, "Finish it: slipway release"})
		}
	}
	return refusals
}

// strangers refuses hosts of any other cluster.
func strangers(v *View) []Refusal {
	var refusals []Refusal
	name := v.goal.Cluster.Name
	for _, h := range v.reachable {
		switch id := h.facts.Identity; {
		case id == nil, h.removed: // a removed host is free to join another cluster
		case id.Cluster != name:
			refusals = append(refusals, Refusal{CodeOtherCluster, h.Name,
				fmt.Sprintf("%s belongs to cluster %q, and the file describes %q", h.Name, id.Cluster, name),
				"A cluster cannot be renamed. Correct the file's name or its nodes"})
		case id.ClusterID != v.Identity.ClusterID:
			refusals = append(refusals, Refusal{CodeOtherCluster, h.Name,
				fmt.Sprintf("%s and %s belong to different clusters that are both named %q", h.Name, v.Identity.Node, name),
				"List only the hosts of one of them"})
		}
	}
	return refusals
}

// lockMajority refuses to act without a majority of the voters' hosts: another
// run could hold the lock on the others.
func lockMajority(v *View) []Refusal {
	voters, seen := v.voters(), 0
	for _, m := range voters {
		if h := v.hostOf(m); h != nil && (h.facts != nil || v.canRebuild(h)) {
			seen++
		}
	}
	if seen >= majority(len(voters)) {
		return nil
	}
	return []Refusal{noMajority(v, seen)}
}

func (v *Snapshot) inService() []*Host {
	return slices.DeleteFunc(slices.Clone(v.hosts), func(h *Host) bool { return h.InMaintenance() })
}

// listUnreachable explains each of the hosts that could not be observed, a line each.
func (v *Snapshot) listUnreachable(hosts []*Host) string {
	var text strings.Builder
	for _, h := range hosts {
		if h.facts == nil {
			fmt.Fprintf(&text, "\n  %s: %v", h.Name, h.cause)
		}
	}
	return text.String()
}
