package check

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// OneCluster makes sure that the hosts are blank or belong to the file's
// cluster, and that enough of them answer to tell which.
func OneCluster(v *desired.View) []plan.Refusal {
	if refusals := NoOtherCluster(v); len(refusals) > 0 {
		return refusals
	}
	return changeable(v)
}

// NoOtherCluster makes sure that the hosts which answer are blank, or this Slipway's to change.
func NoOtherCluster(v *desired.View) []plan.Refusal {
	refusals := slices.Concat(Strangers(v), Destroyed(v), superseded(v), lostInventories(v))
	switch {
	case len(refusals) > 0:
		return refusals
	case v.Applied != nil && v.Applied.Revision > release.Revision && !v.Policy.KeepsFiles:
		return []plan.Refusal{NewerSlipway(v.Applied)}
	case !v.Scope.HasControlPlane() && !slices.ContainsFunc(v.Hosts, func(h *snapshot.Host) bool { return h.Wanted }):
		return []plan.Refusal{{
			Code:   plan.CodeNoMatch,
			Reason: fmt.Sprintf("the selector %q matches no worker", v.Scope.Workers),
			Remedy: "It is matched against each worker's labels, in the file and on its Node",
		}}
	}
	return nil
}

// NewerSlipway refuses a cluster whose record is of a later revision than this Slipway's.
func NewerSlipway(applied *state.Applied) plan.Refusal {
	reason := "the cluster was last changed by the newer Slipway " + applied.Slipway
	return plan.Refuse(plan.CodeNewerSlipway, "", reason, "Use that version or a later one")
}

// changeable refuses unless the cluster has its keys and its data, and a majority of its control plane answers.
func changeable(v *desired.View) []plan.Refusal {
	switch name := v.Goal.Cluster.Name; {
	case v.Unseeded():
		return []plan.Refusal{{
			Code:   plan.CodeRestoreUnfinished,
			Reason: "a restore was cut short on " + v.Origin().Name + " before it had the data",
			Remedy: "Run the same restore or recover command again",
		}}
	case servesOtherData(v):
		return EmptiedEtcd(v)
	case v.Identity != nil && v.KeyHolder() == nil && (v.KeyMaker() == nil || v.Scope.SkipsEdits):
		return []plan.Refusal{noKeyHolder(v)}
	case v.Identity == nil && anyUnreachable(v.ControlPlane) && v.Policy.NeedsCluster:
		return []plan.Refusal{unknownCluster(v)}
	case !v.Bootstrapped && v.Policy.NeedsCluster:
		return []plan.Refusal{{
			Code:   plan.CodeNoCluster,
			Reason: fmt.Sprintf("cluster %q has not been set up on these hosts%s", name, v.ListUnreachable(v.ControlPlane)),
			Remedy: "Run a plain slipway apply first",
		}}
	case v.Identity == nil && len(v.Unclaimed()) > 0:
		return nil // FitHosts refuses them, and any voters are kubeadm's
	case !v.Bootstrapped && anyUnreachable(inService(v)):
		return []plan.Refusal{unknownCluster(v)}
	}
	if refusals := lockMajority(v); refusals != nil {
		return refusals
	}
	return lostData(v)
}

func anyUnreachable(hosts []*snapshot.Host) bool {
	return slices.ContainsFunc(hosts, func(h *snapshot.Host) bool { return h.Facts == nil })
}

func inService(v *desired.View) []*snapshot.Host {
	return lists.Without(v.Hosts, (*snapshot.Host).InMaintenance)
}

func servesOtherData(v *desired.View) bool {
	api, recorded := v.Observed.API.Get(), v.RecordedMembership().DataID
	return api != nil && api.DataID != "" && recorded != "" && api.DataID != recorded
}

// EmptiedEtcd refuses if the API shows that etcd has other data than the cluster's.
func EmptiedEtcd(v *desired.View) []plan.Refusal {
	if !servesOtherData(v) {
		return nil
	}
	return []plan.Refusal{StartedEmpty(v)}
}

// StartedEmpty is the refusal for an etcd that has other data than the cluster's.
func StartedEmpty(v *desired.View) plan.Refusal {
	return plan.Refusal{
		Code:   plan.CodeDataLost,
		Reason: "etcd has lost the cluster's data, and has started empty",
		Remedy: "Put " + layout.EtcdData + " back, or: slipway restore --from BACKUP. " +
			"To give the cluster up: slipway destroy " + v.Goal.Cluster.Name,
	}
}

// Destroyed refuses a cluster whose destroy or release has begun, and has not ended.
func Destroyed(v *desired.View) []plan.Refusal {
	var refusals []plan.Refusal
	name := v.Goal.Cluster.Name
	for _, h := range v.Reachable {
		switch id := h.Facts.Identity; {
		case id == nil || id.Cluster != name:
		case id.Destroying:
			reason := "a destroy of the cluster has begun on " + h.Name
			refusals = append(refusals, plan.Refuse(plan.CodeTeardownUnfinished, h.Name, reason, "Finish it: slipway destroy "+name))
		case id.Releasing && !v.Policy.HandsOver:
			reason := "a release of the cluster has begun on " + h.Name
			refusals = append(refusals, plan.Refuse(plan.CodeTeardownUnfinished, h.Name, reason, "Finish it: slipway release"))
		}
	}
	return refusals
}

// Strangers refuses hosts of any other cluster.
func Strangers(v *desired.View) []plan.Refusal {
	var refusals []plan.Refusal
	name := v.Goal.Cluster.Name
	for _, h := range v.Reachable {
		switch id := h.Facts.Identity; {
		case id == nil, h.Removed: // a removed host is free to join another cluster
		case id.Cluster != name:
			refusals = append(refusals, plan.Refuse(plan.CodeOtherCluster, h.Name,
				fmt.Sprintf("%s belongs to cluster %q, and the file describes %q", h.Name, id.Cluster, name),
				"A cluster cannot be renamed. Correct the file's name or its nodes"))
		case id.ClusterID != v.Identity.ClusterID:
			refusals = append(refusals, plan.Refuse(plan.CodeOtherCluster, h.Name,
				fmt.Sprintf("%s and %s belong to different clusters that are both named %q", h.Name, v.Identity.Node, name),
				"List only the hosts of one of them"))
		}
	}
	return refusals
}

// lockMajority refuses to act without a majority of the voters' hosts: another
// run could hold the lock on the others.
func lockMajority(v *desired.View) []plan.Refusal {
	voters, seen := v.Voters(), 0
	for _, m := range voters {
		if h := v.HostOf(m); h != nil && (h.Facts != nil || v.CanRebuild(h)) {
			seen++
		}
	}
	if seen >= plan.Majority(len(voters)) {
		return nil
	}
	return []plan.Refusal{noMajority(v, seen)}
}

// superseded refuses to start a control plane that has heard of a newer generation than any reachable host has.
func superseded(v *desired.View) []plan.Refusal {
	var refusals []plan.Refusal
	for _, h := range v.Reachable {
		if v.Holds(h) && h.Facts.Superseded > v.Generation {
			refusals = append(refusals, v.UnlessRecoverable(plan.Refuse(plan.CodeSuperseded, h.Name,
				"a restore or recovery has replaced the control plane on "+h.Name+", and no host that took part in it can be reached",
				"List those hosts in the file, and bring them back. "+
					"If they are lost for good: slipway restore, or slipway recover --from "+h.Name), v.ControlPlane...))
		}
	}
	return refusals
}

// lostInventories keeps a new cluster from being made where no host is left that could vouch for the old one.
func lostInventories(v *desired.View) []plan.Refusal {
	var refusals []plan.Refusal
	for _, h := range v.Hosts {
		if h.Unrecorded != nil && !h.Removed && v.KeyHolder() == nil {
			refusals = append(refusals, v.UnlessRecoverable(plan.Refuse(plan.CodeRecordDamaged, h.Name,
				h.Name+" is not blank, and nothing says which cluster it belongs to",
				"Bring back a control-plane host with its records, or put host.json back. "+
					"If neither is left, reinstall the control-plane hosts, and: slipway restore --from BACKUP"), v.ControlPlane...))
		}
	}
	return refusals
}

// NotSetUp refuses unless some host has the cluster's records.
func NotSetUp(c *clusterfile.Cluster, s state.Cluster) []plan.Refusal {
	return SetUp(desired.ViewOf(plan.Goal{Cluster: c}, s))
}

// SetUp refuses unless some host has the cluster's records.
func SetUp(v *desired.View) []plan.Refusal {
	if v.Bootstrapped && v.Applied != nil {
		return nil
	}
	r := plan.Refusal{
		Code: plan.CodeNoCluster,
		Reason: fmt.Sprintf("no control-plane host that can be reached holds cluster %q%s",
			v.Goal.Cluster.Name, v.ListUnreachable(v.ControlPlane)),
		Remedy: "To set up a new cluster: slipway apply. To bring back an earlier one: " + restoreCommand,
	}
	switch {
	case v.Identity != nil && v.KeyHolder() == nil && v.KeyMaker() == nil:
		r = noKeyHolder(v)
	case anyUnreachable(v.ControlPlane):
		r.Code, r.Remedy = plan.CodeUnreachable, AwaitSilent
		r = v.UnlessRecoverable(r, v.ControlPlane...)
	case v.Bootstrapped:
		r.Code, r.Remedy = plan.CodeRecordDamaged, "slipway apply repairs its records"
	case v.Identity != nil:
		r.Code, r.Remedy = plan.CodeBootstrapUnfinished, "slipway apply finishes setting it up"
	}
	return []plan.Refusal{r}
}

// Doubts is the check Undoubted, for an unattended run that has no view of its own.
func Doubts(goal plan.Goal, s state.Cluster) []plan.Refusal {
	return Undoubted(desired.NewViewer(goal, plan.AsApplied(), plan.Policy{Unattended: true}).NewView(s, plan.Run{}))
}

// Undoubted refuses unless the hosts are the cluster that their records describe, with its data.
func Undoubted(v *desired.View) []plan.Refusal {
	if refusals := UnsettledCluster(v); len(refusals) > 0 {
		return refusals
	}
	return OneCluster(v)
}

// UnsettledCluster leaves a bootstrap and a restore to the person who began it.
func UnsettledCluster(v *desired.View) []plan.Refusal {
	if h := v.Origin(); h != nil {
		reason := "a restore has not been seen to its end"
		return []plan.Refusal{plan.Refuse(plan.CodeRestoreUnfinished, h.Name, reason, "Run the same restore or recover command again")}
	}
	return SetUp(v)
}
