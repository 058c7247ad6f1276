package upgrade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/kubeletconf"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/versions"
)

// Fits refuses a change of versions that the cluster cannot take. It looks
// at every upgrade step on the way, so that none is begun that would end in a refusal.
func Fits(v *desired.View) []plan.Refusal {
	refusals := ReachableVersions(v)
	if v.RecordedUpgrade == nil || !v.Bootstrapped {
		return refusals
	}
	route, _ := v.Itinerary()
	if !v.Stalled() && (len(route) > 0 || v.Awaits(state.NodeStage)) {
		refusals = append(refusals, v.WholeControlPlane()...)
	}
	if back := v.Downgrades(); len(back) > 0 && !v.Policy.Allow.Downgrade {
		refusals = append(refusals, plan.Refusal{
			Code:   plan.CodeNeedsDowngrade,
			Reason: "this is a downgrade: " + strings.Join(back, ", "),
			Remedy: "To accept it: --allow downgrade",
		})
	}
	if open := v.Upgrade.UpgradeStep; open != nil && !v.Opens() {
		refusals = append(refusals, fitOwnImages(v, open)...)
	}
	for _, target := range route {
		refusals = slices.Concat(refusals, fitSkew(v, target), fitForUpgradeStep(v, target), fitOwnImages(v, target))
	}
	return refusals
}

// ReachableVersions refuses versions to which no way leads from those that the cluster has.
func ReachableVersions(v *desired.View) []plan.Refusal {
	switch {
	case v.RecordedUpgrade == nil:
		return KnownVersions(v)
	case !v.Bootstrapped:
		return bootstrapKeepsMinors(v)
	}
	if _, refusal := v.Itinerary(); refusal != nil {
		return []plan.Refusal{*refusal}
	}
	return nil
}

// KnownVersions keeps the file from being taken for what the cluster runs, if the record of that is lost.
func KnownVersions(v *desired.View) []plan.Refusal {
	if v.RecordedUpgrade != nil || !v.Bootstrapped || v.Applied == nil {
		return nil
	}
	if v.Goal.Release().Equal(release.Release{Kubernetes: v.Applied.Kubernetes, Artifacts: v.Applied.Artifacts}) {
		return nil
	}
	return []plan.Refusal{{
		Code:   plan.CodeRecordDamaged,
		Reason: "no host that can be reached has the record of the cluster's versions, so they cannot change",
		Remedy: fmt.Sprintf("Apply %s with its own bundle first, which restores the record", v.Applied.Kubernetes),
	}}
}

func bootstrapKeepsMinors(v *desired.View) []plan.Refusal {
	was, now := v.RecordedUpgrade.Settled, v.Goal.Release()
	etcdWas, etcdNow := was.Artifacts.Version(release.Etcd), now.Artifacts.Version(release.Etcd)
	if was.Kubernetes.Minor == now.Kubernetes.Minor && release.MinorOf(etcdWas) == release.MinorOf(etcdNow) {
		return nil
	}
	return []plan.Refusal{{
		Code:   plan.CodeBootstrapUnfinished,
		Reason: fmt.Sprintf("the bootstrap began with Kubernetes %s and etcd %s, and is not finished", was.Kubernetes, etcdWas),
		Remedy: "Finish it with those minors, or start afresh: slipway destroy " + v.Goal.Cluster.Name,
	}}
}

// fitSkew counts the kubelets that this run leaves as they are.
func fitSkew(v *desired.View, target *state.UpgradeStep) []plan.Refusal {
	var refusals []plan.Refusal
	for _, name := range slices.Sorted(maps.Keys(v.Nodes())) {
		version := v.Nodes()[name].Version
		h := v.HostNamed(name)
		skipped := h == nil || !h.Managed
		if version != "" && skipped && target.Kubernetes.Minor-release.MinorOf(version) > release.KubeletSkew {
			behind := fmt.Sprintf("more than %d minors behind %s", release.KubeletSkew, target.Kubernetes)
			reason := fmt.Sprintf("%s is skipped with kubelet %s, which is %s", name, version, behind)
			refusals = append(refusals, plan.Refuse(plan.CodeVersionConflict, name, reason,
				"Let it take part, or take it out: slipway remove "+name))
		}
	}
	return refusals
}

// fitForUpgradeStep checks what the upgrade step's Kubernetes asks of hosts.
func fitForUpgradeStep(v *desired.View, target *state.UpgradeStep) []plan.Refusal {
	var refusals []plan.Refusal
	needs := target.Kubernetes.Needs()
	if has := target.Artifacts.Version(release.Containerd); release.Older(has, needs.Containerd) && !target.Held {
		refusals = append(refusals, plan.Refusal{
			Code:   plan.CodeVersionConflict,
			Reason: fmt.Sprintf("Kubernetes %s needs containerd %s or later, and would get %s", target.Kubernetes, needs.Containerd, has),
			Remedy: "Set versions.containerd to a later one that a bundle has",
		})
	}
	for _, h := range v.Managed {
		if missing := target.Artifacts.Missing(h.Facts.System.Arch); len(missing) > 0 && target.Kubernetes != v.Goal.Applied.Kubernetes {
			refusals = append(refusals, check.LacksArtifacts(h, target.Kubernetes, missing))
		}
		if needs.ShunsCgroupV1 && !target.Held && !h.Facts.System.CgroupV2 && kubeletconf.FailsOnCgroupV1(*h.Node) {
			refusals = append(refusals, plan.Refuse(plan.CodeUnfitHost, h.Name,
				fmt.Sprintf("%s has cgroup v1, on which kubelet %s does not start with the file's failCgroupV1", h.Name, target.Kubernetes),
				"Boot it with cgroup v2, or remove that setting"))
		}
	}
	return refusals
}

// fitOwnImages refuses to call a version installed that an image in the file replaces.
func fitOwnImages(v *desired.View, target *state.UpgradeStep) []plan.Refusal {
	var refusals []plan.Refusal
	for _, h := range v.Managed {
		images := component.OwnImages(h.Components)
		images[component.KubeProxy] = v.Goal.Cluster.Components.KubeProxy.Image
		for name, image := range images {
			if image == "" {
				continue
			}
			version := target.Artifacts.Version(name)
			changes := version != versions.AimOf(v.Upgrade).Artifacts.Version(name) || version != v.Upgrade.Settled.Artifacts.Version(name)
			matters := target.Held || changes
			if name == component.Etcd && len(target.EtcdSteps) > 0 {
				first := target.EtcdSteps[0].Version(name)
				refusals = append(refusals, plan.Refusal{
					Code:   plan.CodeVersionConflict,
					Reason: fmt.Sprintf("etcd must run %s before %s, and the file gives it the image %s", first, version, image),
					Remedy: "Go to that version first, with versions.etcd and its image, or remove the image",
				})
			} else if matters && !release.NamesVersion(image, version) {
				refusals = append(refusals, plan.Refusal{
					Code:   plan.CodeVersionConflict,
					Reason: fmt.Sprintf("%s is to run %s, and the file gives it the image %s", name, version, image),
					Remedy: "Name an image whose tag has that version, one minor at a time, or remove it",
				})
			}
		}
	}
	slices.SortFunc(refusals, func(a, b plan.Refusal) int { return cmp.Compare(a.Reason, b.Reason) })
	return slices.Compact(refusals)
}

// NoAlarm keeps a change of versions from starting under an alarm.
func NoAlarm(v *desired.View) []plan.Refusal {
	if v.Due == nil || len(v.Alarms()) == 0 {
		return nil
	}
	return []plan.Refusal{{
		Code:   plan.CodeEtcdFull,
		Reason: "cannot change versions while etcd has a " + v.Alarms()[0].Kind + " alarm",
		Remedy: "Set the versions back, and clear it first: slipway status says how",
	}}
}
