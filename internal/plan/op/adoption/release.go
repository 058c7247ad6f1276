package adoption

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// A release first renders the hosts so that they need no balancer, which a plain apply would undo. Once all hosts run
// that way it marks each of them, and only then takes any record away.

// FitRelease gives kubeadm only a cluster that is at rest, and that it can manage.
func FitRelease(v *desired.View) []plan.Refusal {
	refuse := func(reason, remedy string) []plan.Refusal {
		return []plan.Refusal{{Code: plan.CodeCannotRelease, Reason: reason, Remedy: remedy}}
	}
	switch {
	case v.Identity == nil || !v.Bootstrapped || v.Applied == nil:
		reason := fmt.Sprintf("cluster %q has not been set up on these hosts%s", v.Goal.Cluster.Name, v.ListUnreachable(v.ControlPlane))
		return refuse(reason, "There is nothing to release")
	case v.Goal.Cluster.API.Endpoint == "":
		remedy := "Set api.endpoint to an outside balancer, or to one control-plane host, and apply"
		return refuse("without their balancers, the nodes would have no way to the API", remedy)
	case v.Goal.Cluster.API.VirtualIP != "":
		return refuse("kubeadm would not renew the certificate with which hosts hold api.virtualIP", "Remove it from the file, and apply")
	case v.Goal.Cluster.DNS.NodeCache:
		return refuse("kubeadm's next upgrade would cut the caches of dns.nodeCache off from CoreDNS", "Remove it from the file, and apply")
	case len(v.Identity.Vault) > 0:
		return refuse("kubeadm needs the CAs' keys, which are in Vault", "Leave Vault first: slipway rotate ca")
	case v.Identity.Rotation != nil:
		return refuse("a rotation is under way", "Finish it first: "+plan.RotateCommand(*v.Identity.Rotation))
	case v.Applied.Digest != v.Goal.Applied.Digest, v.Upgrade.UpgradeStep != nil, v.Opens(),
		slices.ContainsFunc(v.Managed, (*snapshot.Host).Inherits):
		return refuse("the cluster does not match its file, or an upgrade is open", "Run slipway apply first")
	}
	return wholeCluster(v, plan.CodeCannotRelease, "released")
}

// BeginRelease ends the part of a release that can be undone.
func BeginRelease(v *desired.View) plan.Verdict {
	if slices.ContainsFunc(v.Managed, v.Unsettled) {
		return plan.Verdict{}
	}
	var records []string
	for ref := range v.Observed.API.Get().Objects {
		if ref.Kind == "ConfigMap" && strings.HasPrefix(ref.Name, state.AddonRecordPrefix) {
			records = append(records, ref.Name)
		}
	}
	if slices.Sort(records); records != nil {
		// Or else a file that adopt writes later would prune them.
		return plan.Offer(plan.ClusterStep(plan.KindRelease, "forget the add-ons, which stay", action.DeleteRecords{Names: records}))
	}
	var steps []plan.Step
	for _, h := range v.Managed {
		if identity := *h.Facts.Identity; !identity.Releasing {
			identity.Releasing = true
			steps = append(steps, h.Step(plan.KindRelease, "record that the release has begun", action.SetIdentity{Identity: identity}))
		}
	}
	return plan.Offer(steps...)
}

// LetsGo says that each host of a release is marked, or has been let go.
func LetsGo(v *desired.View) bool {
	// An unreachable host may lack its mark. Only if some host has been let go is it certain that all were marked.
	if len(v.Unclaimed()) == 0 && slices.ContainsFunc(v.Hosts, func(h *snapshot.Host) bool { return h.Facts == nil && !h.Removed }) {
		return false
	}
	return len(v.Managed) > 0 && !slices.ContainsFunc(v.Managed, func(h *snapshot.Host) bool {
		id := h.Facts.Identity
		return h.Facts.Kubeadm == nil && (id == nil || !id.Releasing || id.Cluster != v.Goal.Cluster.Name)
	})
}

// LetGo needs neither records nor a quorum, since it takes the first away and stops nothing in use.
func LetGo(v *desired.View) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.Managed {
		if h.Facts.Identity != nil {
			reason := "remove the balancer, and Slipway's records with the snapshots and saved files in " + layout.Records
			letGo := action.LetGo{Unit: component.Balancer, Paths: component.Dispensable(component.Host{Node: *h.Node})}
			steps = append(steps, h.Step(plan.KindRelease, reason, letGo))
		}
	}
	return plan.Offer(steps...)
}

// HeldHosts names the hosts that cannot be let go, since they cannot be reached.
func HeldHosts(v *desired.View) (notes []plan.Note) {
	for _, h := range v.Hosts {
		if h.Facts == nil && !h.Removed {
			notes = append(notes, v.SkippedNote(h, true))
		}
	}
	return notes
}

// ReleaseWarnings say what nobody does for a cluster once it is released.
func ReleaseWarnings(goal plan.Goal, s state.Cluster) []string {
	var soonest time.Time
	for _, fact := range s.Hosts {
		if h := fact.Get(); h != nil {
			for _, found := range h.Credentials {
				if found.Form != state.Rotating && (soonest.IsZero() || found.NotAfter.Before(soonest)) {
					soonest = found.NotAfter
				}
			}
		}
	}
	if soonest.IsZero() {
		return nil
	}
	warnings := []string{
		"Slipway stops renewing certificates, and the first expires on " + soonest.Format(time.DateOnly) +
			". kubeadm certs renew all, or an upgrade, renews most of them",
		"kubeadm does not renew controller-manager.crt and scheduler.crt, which matter only to clients that verify those two's metrics",
		"kubeadm-config pins the images of etcd and CoreDNS, and kubeadm keeps to that: raise or remove both imageTags before an upgrade",
		"a node that kubeadm joins needs a serving certificate from the cluster's CA for logs and exec, " +
			"and does not get Slipway's pod network",
		fmt.Sprintf("whatever else reaches the API at 127.0.0.1:%d loses it with the balancers", layout.BalancerPort),
		"to upgrade a kubelet, replace " + layout.Bin + "/kubelet",
	}
	cannotBeAdopted := func(n clusterfile.Node) bool { return len(n.Paths.Moved()) > 0 || n.Components.Kubelet.Image != "" }
	if slices.ContainsFunc(goal.Cluster.Nodes, cannotBeAdopted) {
		warnings = append(warnings, "slipway adopt cannot take back a host with paths, or with a kubelet in an image")
	}
	if len(goal.Cluster.Services)+len(goal.Cluster.StaticPods)+len(goal.Cluster.Files) > 0 {
		warnings = append(warnings, "your services, static pods and files stay as they are, and an adoption does not list them")
	}
	if beyond := component.BeyondKubeadm(goal.Cluster); len(beyond) > 0 {
		const dropped = "settings that its ConfigMaps cannot hold (those of single nodes, null flags, secrets and images)"
		warnings = append(warnings, "kubeadm's next upgrade drops "+dropped+", of "+strings.Join(beyond, ", "))
	}
	return warnings
}
