package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// A release first renders hosts that need no balancer, which a plain apply would undo.
// Once all are so it marks each, and only then takes any record away.

// fitRelease gives kubeadm only a cluster that is at rest, and that it can manage.
func fitRelease(v *View) []Refusal {
	refuse := func(reason, remedy string) []Refusal {
		return []Refusal{{Code: CodeCannotRelease, Reason: reason, Remedy: remedy}}
	}
	switch {
	case v.Identity == nil || !v.bootstrapped || v.applied == nil:
		return refuse(fmt.Sprintf("cluster %q has not been set up on these hosts%s", v.goal.Cluster.Name, v.listUnreachable(v.controlPlane)), "There is nothing to release")
	case v.goal.Cluster.API.Endpoint == "":
		return refuse("without their balancers, the nodes would have no way to the API", "Set api.endpoint to an outside balancer, or to one control-plane host, and apply")
	case v.goal.Cluster.API.VirtualIP != "":
		return refuse("kubeadm would not renew the certificate with which hosts hold api.virtualIP", "Remove it from the file, and apply")
	case len(v.Identity.Vault) > 0:
		return refuse("kubeadm needs the CAs' keys, which are in Vault", "Leave Vault first: slipway rotate ca")
	case v.Identity.Rotation != nil:
		return refuse("a rotation is under way", "Finish it first: "+rotateCommand(*v.Identity.Rotation))
	case v.applied.Digest != v.goal.Applied.Digest || v.course.Hop != nil || v.opens() || slices.ContainsFunc(v.managed, (*Host).inherits):
		return refuse("the cluster does not match its file, or an upgrade is open", "Run slipway apply first")
	}
	return wholeCluster(v, CodeCannotRelease, "released")
}

// releaseMarks ends the part of a release that can be undone.
func releaseMarks(v *View) Verdict {
	if slices.ContainsFunc(v.managed, v.unsettled) {
		return Verdict{}
	}
	var records []string
	for ref := range v.Observed.API.Get().Objects {
		if ref.Kind == "ConfigMap" && strings.HasPrefix(ref.Name, state.AddonRecordPrefix) {
			records = append(records, ref.Name)
		}
	}
	if slices.Sort(records); records != nil {
		// Or else a file that adopt writes later would prune them.
		return Verdict{steps: []Step{{Kind: KindRelease, Reason: "forget the add-ons, which stay", Impact: None, Actions: []Action{DeleteRecords{records}}}}}
	}
	var steps []Step
	for _, h := range v.managed {
		if identity := *h.facts.Identity; !identity.Releasing {
			identity.Releasing = true
			steps = append(steps, h.step(KindRelease, "record that the release has begun", SetIdentity{identity}))
		}
	}
	return Verdict{steps: steps}
}

// letsGo says that each host of a release is marked, or has been let go.
func letsGo(v *View) bool {
	// A host out of sight may lack its mark, unless another has been let go.
	if len(v.unclaimed()) == 0 && slices.ContainsFunc(v.hosts, func(h *Host) bool { return h.facts == nil && !h.removed }) {
		return false
	}
	return len(v.managed) > 0 && !slices.ContainsFunc(v.managed, func(h *Host) bool {
		id := h.facts.Identity
		return h.facts.Kubeadm == nil && (id == nil || !id.Releasing || id.Cluster != v.goal.Cluster.Name)
	})
}

// letGo needs neither records nor a quorum, since it takes the first away and stops nothing in use.
func letGo(v *View) Verdict {
	var steps []Step
	for _, h := range v.managed {
		if h.facts.Identity != nil {
			steps = append(steps, h.step(KindRelease, "remove the balancer, and Slipway's records with the snapshots and saved files in "+layout.Records,
				LetGo{component.Balancer, component.Dispensable(component.Host{Node: *h.Node})}))
		}
	}
	return Verdict{steps: steps}
}

// heldHosts names the hosts that cannot be let go, since they cannot be reached.
func heldHosts(v *View) (notes []Note) {
	for _, h := range v.hosts {
		if h.facts == nil && !h.removed {
			notes = append(notes, v.skipped(h, true))
		}
	}
	return notes
}

// ReleaseWarnings say what nobody does for a cluster once it is released.
func ReleaseWarnings(goal Goal, s state.Cluster) []string {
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
		"Slipway stops renewing certificates, and the first expires on " + soonest.Format(time.DateOnly) + ". kubeadm certs renew all, or an upgrade, renews most of them",
		"kubeadm does not renew controller-manager.crt and scheduler.crt, which matter only to clients that verify those two's metrics",
		"kubeadm-config pins the images of etcd and CoreDNS, and kubeadm keeps to that: raise or remove both imageTags before an upgrade",
		"a node that kubeadm joins needs a serving certificate from the cluster's CA for logs and exec, and does not get Slipway's pod network",
		fmt.Sprintf("whatever else reaches the API at 127.0.0.1:%d loses it with the balancers", layout.BalancerPort),
		"to upgrade a kubelet, replace " + layout.Bin + "/kubelet",
	}
	if slices.ContainsFunc(goal.Cluster.Nodes, func(n spec.Node) bool { return len(n.Paths.Moved()) > 0 || n.Components.Kubelet.Image != "" }) {
		warnings = append(warnings, "slipway adopt cannot take back a host with paths, or with a kubelet in an image")
	}
	if len(goal.Cluster.Services)+len(goal.Cluster.StaticPods)+len(goal.Cluster.Files) > 0 {
		warnings = append(warnings, "your services, static pods and files stay as they are, and an adoption does not list them")
	}
	if beyond := component.BeyondKubeadm(goal.Cluster); len(beyond) > 0 {
		warnings = append(warnings, "kubeadm's next upgrade drops settings that its ConfigMaps cannot hold (those of single nodes, null flags, secrets and images), of "+strings.Join(beyond, ", "))
	}
	return warnings
}
