package adoption

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/kubeadm"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/plan/versions"
)

const compareWithAdopt = "slipway adopt writes a file that describes the cluster"

// Fit makes sure that kubeadm's hosts are one healthy cluster, and the file's.
func (c *Claims) Fit(v *desired.View) []plan.Refusal {
	refusals, hosts := check.Strangers(v), v.Unclaimed()
	if v.Identity != nil {
		refusals = check.OneCluster(v)
	}
	for _, h := range hosts {
		for _, obstacle := range c.reading(v, h).Obstacles {
			reason := h.Name + " cannot be adopted: " + obstacle
			refusals = append(refusals, plan.Refuse(plan.CodeCannotAdopt, h.Name, reason, "Correct that on the host, or in the file"))
		}
	}
	switch cause := cmp.Or(v.Observed.Etcd.Cause(), v.Observed.API.Cause()); {
	case len(refusals) > 0:
		return refusals
	case v.Identity == nil && !hosts[0].IsControlPlane():
		return []plan.Refusal{{
			Code:   plan.CodeCannotAdopt,
			Reason: "no control-plane host of kubeadm's cluster takes part" + v.ListUnreachable(v.ControlPlane),
			Remedy: compareWithAdopt,
		}}
	case cause != nil:
		return []plan.Refusal{{
			Code:   plan.CodeCannotAdopt,
			Reason: "kubeadm's cluster cannot be read: " + cause.Error(),
			Remedy: "Only a healthy cluster is adopted",
		}}
	case v.Identity != nil && v.Identity.Rotation != nil:
		return []plan.Refusal{{
			Code:   plan.CodeRotationUnfinished,
			Reason: "no host is adopted during a rotation",
			Remedy: "Take it out of the file, and finish that first: " + plan.RotateCommand(*v.Identity.Rotation),
		}}
	}
	for _, h := range hosts {
		refusals = append(refusals, c.fitClaim(v, h)...)
	}
	return refusals
}

func (c *Claims) fitClaim(v *desired.View, h *snapshot.Host) []plan.Refusal {
	var refusals []plan.Refusal
	refuse := func(remedy, reason string, args ...any) {
		refusals = append(refusals, plan.Refuse(plan.CodeCannotAdopt, h.Name, fmt.Sprintf(reason, args...), remedy))
	}
	found, set := h.Facts.Kubeadm, adoptedKeys(v)
	isSigner := func(ca state.Authority) bool { return ca.Digest == set.Signer(state.ClusterCA) }
	if !slices.ContainsFunc(found.Claimed.Authorities[state.ClusterCA], isSigner) {
		refuse("List only the hosts of one cluster", "%s trusts another CA, so it belongs to another cluster", h.Name)
		return refusals
	}
	if node := v.Node(h); found.Node != h.Name || node.Address != h.IP() {
		actual := v.Nodes()[found.Node].Address
		refuse(compareWithAdopt, "the file has %s at %s, and that host's kubelet goes by %s, at %s", h.Name, h.IP(), found.Node, actual)
	} else if aim := versions.AimOf(v.Upgrade).Kubernetes; release.MinorOf(node.Version) > aim.Minor {
		refuse("Upgrade the cluster first, or join it with an older kubelet",
			"%s runs kubelet %s, which is newer than %s", h.Name, node.Version, aim)
	}
	for _, name := range slices.Sorted(maps.Keys(found.Claimed.Processes)) {
		if p := found.Claimed.Processes[name]; !p.Healthy {
			refuse("Only a healthy host is adopted", "%s on %s is not healthy: %s", name, h.Name, p.Problem)
		}
	}
	_, runsBuiltin := found.Claimed.Processes[component.PodNetwork]
	if bare := v.Goal.Cluster.Network.CNI == networking.None; !bare && len(found.Networks) > 0 {
		refuse("To keep it, set network.cni: none", "%s has a pod network of its own: %s", h.Name, strings.Join(found.Networks, ", "))
	} else if bare && runsBuiltin {
		refuse("Remove network.cni: none", "%s runs Slipway's pod network", h.Name)
	}
	// A worker that joined later has its settings from the cluster, and its step names what it loses.
	if dropped := c.reading(v, h).Unmentioned; len(dropped) > 0 && (h.IsControlPlane() || v.Identity == nil) {
		remedy := "Add each to the file, and take it out after the adoption. " + compareWithAdopt
		refuse(remedy, "%s runs with settings that the file does not mention: %s", h.Name, strings.Join(dropped, ", "))
	}
	if !h.IsControlPlane() {
		return refusals
	}
	differs := func(path string) bool { return found.Claimed.Keys[path] != set.Digests[path] }
	if differing := lists.Filter(slices.Sorted(maps.Keys(set.Digests)), differs); len(differing) > 0 {
		remedy := "Give all control-plane hosts the same keys and encryption configuration"
		refuse(remedy, "%s differs from the rest of the control plane in %s", h.Name, strings.Join(differing, ", "))
	}
	if m := v.Observed.Etcd.Get().Find(h.Member()); m == nil || m.Member != h.Member() || m.Learner {
		refuse("Slipway knows a member by the name and address of its node", "etcd has no voter named %s at %s", h.Name, h.IP())
	}
	return refusals
}

// Fits refuses what cannot be done while an adoption is under way: from the first claim until the last inherited process
// is replaced.
func Fits(v *desired.View) []plan.Refusal {
	if v.Opens() {
		return Adopted(v)
	}
	inheriting := lists.Filter(inheritingHosts(v), func(h *snapshot.Host) bool {
		return slices.ContainsFunc(snapshot.AllPods, func(name string) bool { return h.Processes()[name].Inherited })
	})
	if len(inheriting) == 0 {
		return nil
	}
	if v.Scope.SkipsEdits || !v.Scope.HasControlPlane() {
		return []plan.Refusal{{
			Code:   plan.CodeCannotAdopt,
			Reason: "the control plane's adoption is not finished",
			Remedy: "Run slipway apply --adopt for the whole cluster",
		}}
	}
	var refusals []plan.Refusal
	for _, h := range inheriting {
		api, etcd, want := h.Processes()[component.APIServer], h.Processes()[component.Etcd], v.InForce()
		if api.Inherited && api.Artifact.Version != want.Version(release.APIServer) {
			reason := fmt.Sprintf("%s runs Kubernetes v%s, and the file has %s", h.Name, api.Artifact.Version, v.Goal.Applied.Kubernetes)
			refusals = append(refusals, plan.Refuse(plan.CodeCannotAdopt, h.Name, reason, finishAdoption))
		} else if etcd.Inherited && release.MinorOf(etcd.Artifact.Version) != release.MinorOf(want.Version(release.Etcd)) {
			reason := fmt.Sprintf("%s runs etcd %s, and would get %s", h.Name, etcd.Artifact.Version, want.Version(release.Etcd))
			remedy := "Set versions.etcd to one of the same minor that a bundle has"
			refusals = append(refusals, plan.Refuse(plan.CodeCannotAdopt, h.Name, reason, remedy))
		}
	}
	if back := adoptedDowngrades(v, inheriting); len(back) > 0 && !v.Policy.Allow.Downgrade {
		refusals = append(refusals, plan.Refusal{
			Code:   plan.CodeNeedsDowngrade,
			Reason: "this is a downgrade: " + strings.Join(back, ", "),
			Remedy: "List a bundle that has what runs, and pin it under versions. To accept it: --allow downgrade",
		})
	}
	return append(refusals, wholeCluster(v, plan.CodeCannotAdopt, "adopted")...)
}

const finishAdoption = "Finish the adoption first, with the versions that the cluster runs"

// inheritingHosts are the hosts on which some process is still as kubeadm set it up.
func inheritingHosts(v *desired.View) []*snapshot.Host {
	if v.Identity == nil && !v.Policy.Adopts {
		return nil // they are refused as kubeadm's
	}
	return lists.Filter(v.Reachable, func(h *snapshot.Host) bool { return !h.Removed && h.Inherits() })
}

// Adopted refuses a change of versions or keys until the adoption is finished.
func Adopted(v *desired.View) []plan.Refusal {
	inheriting := inheritingHosts(v)
	if len(inheriting) == 0 {
		return nil
	}
	return []plan.Refusal{{
		Code:   plan.CodeCannotAdopt,
		Reason: "versions and keys cannot change until these are adopted: " + plan.BaseNames(snapshot.NamesOf(inheriting)),
		Remedy: finishAdoption,
	}}
}

// adoptedDowngrades names the parts of which the bundle has an older version than kubeadm's.
func adoptedDowngrades(v *desired.View, inheriting []*snapshot.Host) []string {
	var back []string
	compare := func(name, runs string) {
		if gets := v.InForce().Version(name); runs != "" && release.Older(gets, runs) {
			back = append(back, fmt.Sprintf("%s %s → %s", name, runs, gets))
		}
	}
	for _, h := range inheriting {
		compare(release.Etcd, h.Processes()[component.Etcd].Artifact.Version)
	}
	var dns appsv1.Deployment
	live, _ := desired.LiveObject(v.Observed, state.ObjectRef{Kind: "Deployment", Namespace: "kube-system", Name: component.CoreDNS})
	if json.Unmarshal(live, &dns) == nil && v.Goal.Cluster.DNS.Runs() {
		for _, c := range dns.Spec.Template.Spec.Containers[:min(1, len(dns.Spec.Template.Spec.Containers))] {
			compare(release.CoreDNS, kubeadm.Pod{Image: c.Image}.Version())
		}
	}
	return lists.Distinct(back)
}

// wholeCluster refuses unless every node takes part, and is in the cluster already.
func wholeCluster(v *desired.View, code plan.Code, what string) []plan.Refusal {
	var refusals []plan.Refusal
	refuse := func(name, remedy, why string) {
		refusal := plan.Refuse(code, name, fmt.Sprintf("a cluster is %s whole, and %s %s", what, name, why), remedy)
		refusals = append(refusals, v.UnlessRecoverable(refusal, v.Named(name)...))
	}
	for _, h := range v.Hosts {
		switch {
		case h.Removed:
		case h.InMaintenance():
			refuse(h.Name, "Let it take part", "is in maintenance")
		case h.Facts == nil:
			refuse(h.Name, "Bring it back, or delete its Node and take it out of the file", fmt.Sprintf("cannot be reached: %v", h.Cause))
		case h.Facts.Identity == nil && h.Facts.Kubeadm == nil:
			refuse(h.Name, "Take it out of the file until that is done", "is no part of it")
		}
	}
	var members []string
	if etcd := v.Observed.Etcd.Get(); etcd != nil {
		members = lists.Map(etcd.Members, func(m state.EtcdMember) string { return cmp.Or(m.Name, m.Address.String()) })
	}
	for _, name := range v.NotInFile(members) {
		refuse(name, "List it, or take it out of the cluster", "is not in the file")
	}
	return refusals
}
