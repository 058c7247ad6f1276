package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

// fitUpgrade refuses a change of versions that the cluster cannot take. It looks
// at every hop on the way, so that none is begun that would end in a refusal.
func fitUpgrade(v *View) []Refusal {
	refusals := reachableVersions(v)
	if v.recordedCourse == nil || !v.bootstrapped {
		return refusals
	}
	hops, _ := v.itinerary()
	if !v.stalled() && (len(hops) > 0 || v.awaits(state.NodeStage)) {
		refusals = append(refusals, v.wholeControlPlane()...)
	}
	if back := v.downgrades(); len(back) > 0 && !v.policy.Allow.Downgrade {
		refusals = append(refusals, Refusal{
			Code:   CodeNeedsDowngrade,
			Reason: "this is a downgrade: " + strings.Join(back, ", "),
			Remedy: "To accept it: --allow downgrade",
		})
	}
	if open := v.course.Hop; open != nil && !v.opens() {
		refusals = append(refusals, fitOwnImages(v, open)...)
	}
	for _, hop := range hops {
		refusals = slices.Concat(refusals, fitSkew(v, hop), fitForHop(v, hop), fitOwnImages(v, hop))
	}
	return refusals
}

// reachableVersions refuses versions to which no way leads from those that the cluster has.
func reachableVersions(v *View) []Refusal {
	switch {
	case v.recordedCourse == nil:
		return knownVersions(v)
	case !v.bootstrapped:
		return bootstrapKeepsMinors(v)
	}
	if _, refusal := v.itinerary(); refusal != nil {
		return []Refusal{*refusal}
	}
	return nil
}

// knownVersions keeps the file from being taken for what the cluster runs, if the record of that is lost.
func knownVersions(v *View) []Refusal {
	if v.recordedCourse != nil || !v.bootstrapped || v.applied == nil || v.goal.release().Equal(release.Release{Kubernetes: v.applied.Kubernetes, Artifacts: v.applied.Artifacts}) {
		return nil
	}
	return []Refusal{{
		Code:   CodeRecordDamaged,
		Reason: "no host that can be reached has the record of the cluster's versions, so they cannot change",
		Remedy: fmt.Sprintf("Apply %s with its own bundle first, which restores the record", v.applied.Kubernetes),
	}}
}

// KeepsVersions refuses a restart that would change a version, or meet a change that is under way.
func (r *RestartRequest) KeepsVersions(v *View) []Refusal {
	const remedy = "Run slipway apply first"
	if v.recordedCourse == nil {
		return nil
	}
	if v.applied != nil && v.applied.Kubernetes != v.goal.Applied.Kubernetes {
		return []Refusal{{
			Code:   CodeVersionConflict,
			Reason: fmt.Sprintf("the file has kubernetes %s, and the cluster %s", v.goal.Applied.Kubernetes, v.applied.Kubernetes),
			Remedy: remedy + ", or set it back",
		}}
	}
	if v.awaits(state.NodeStage) {
		return []Refusal{{Code: CodeUpgradeUnfinished, Reason: "the control plane is on its way to " + v.course.Hop.Kubernetes.String(), Remedy: remedy}}
	}
	for _, h := range v.managed {
		switch c := v.changeOf(h, r.Process); {
		case c.Runner == nil:
		case c.Runner.Probe.Only:
			return []Refusal{{CodeUnfitRuntime, h.Name, h.Name + " keeps its own container runtime, which Slipway does not restart", "Restart it on the host, or name other nodes with --nodes"}}
		case c.process.Running && c.process.Artifact != c.Runner.Artifact:
			return []Refusal{{CodeUpgradeUnfinished, h.Name, fmt.Sprintf("%s on %s has yet to go to %s", c.Name, h.Name, c.Runner.Artifact.Version), remedy}}
		}
	}
	return nil
}

func bootstrapKeepsMinors(v *View) []Refusal {
	was, now := v.recordedCourse.Settled, v.goal.release()
	if was.Kubernetes.Minor == now.Kubernetes.Minor && release.MinorOf(was.Artifacts.Version(release.Etcd)) == release.MinorOf(now.Artifacts.Version(release.Etcd)) {
		return nil
	}
	return []Refusal{{
		Code:   CodeBootstrapUnfinished,
		Reason: fmt.Sprintf("the bootstrap began with Kubernetes %s and etcd %s, and is not finished", was.Kubernetes, was.Artifacts.Version(release.Etcd)),
		Remedy: "Finish it with those minors, or start afresh: slipway destroy " + v.goal.Cluster.Name,
	}}
}

// wholeControlPlane keeps API servers and etcd members within one minor of each
// other: one that is left out could come back any number of hops later.
func (v *Versions) wholeControlPlane() []Refusal {
	if !v.scope.HasControlPlane() {
		return []Refusal{{
			Code:   CodeNotSelected,
			Reason: "the control plane changes its version before any worker, and the selector leaves it out",
			Remedy: "Run a plain slipway apply",
		}}
	}
	var refusals []Refusal
	members := slices.Clone(v.voters())
	for _, h := range v.controlPlane {
		if !v.isVoter(h) {
			members = append(members, h.member())
		}
	}
	for _, m := range members {
		why := ""
		switch h := v.hostOf(m); {
		case h == nil:
			why = "is an etcd member that the file does not list"
		case h.facts == nil:
			why = fmt.Sprintf("cannot be reached: %v", h.cause)
		case h.removed:
			why = "is not fully removed"
		case !h.managed:
			why = "is in maintenance"
		default:
			continue
		}
		remedy := "Let it take part, or take it out: slipway remove " + m.Name
		if !v.etcdServes() {
			remedy = "Set the versions back until etcd has its quorum again"
		}
		refusals = append(refusals, v.unlessRecoverable(Refusal{CodeQuorumAtRisk, m.Name,
			fmt.Sprintf("versions change only with the whole control plane, and %s %s", m.Name, why), remedy}, v.hostOf(m)))
	}
	return refusals
}

// fitSkew counts the kubelets that this run leaves as they are.
func fitSkew(v *View, hop *state.Hop) []Refusal {
	api := v.Observed.API.Get()
	if api == nil {
		return nil
	}
	var refusals []Refusal
	for _, name := range slices.Sorted(maps.Keys(api.Nodes)) {
		version := api.Nodes[name].Version
		if h := v.hostOf(state.Member{Name: name}); version != "" && (h == nil || !h.managed) && hop.Kubernetes.Minor-release.MinorOf(version) > release.KubeletSkew {
			refusals = append(refusals, Refusal{CodeVersionConflict, name,
				fmt.Sprintf("%s is left out with kubelet %s, which is more than %d minors behind %s", name, version, release.KubeletSkew, hop.Kubernetes),
				"Let it take part, or take it out: slipway remove " + name})
		}
	}
	return refusals
}

// fitForHop checks what the hop's Kubernetes asks of hosts.
func fitForHop(v *View, hop *state.Hop) []Refusal {
	var refusals []Refusal
	needs := hop.Kubernetes.Needs()
	if has := hop.Artifacts.Version(release.Containerd); release.Older(has, needs.Containerd) && !hop.Held {
		refusals = append(refusals, Refusal{
			Code:   CodeVersionConflict,
			Reason: fmt.Sprintf("Kubernetes %s needs containerd %s or later, and would get %s", hop.Kubernetes, needs.Containerd, has),
			Remedy: "Set versions.containerd to a later one that a bundle has",
		})
	}
	for _, h := range v.managed {
		if missing := hop.Artifacts.Missing(h.facts.System.Arch); len(missing) > 0 && hop.Kubernetes != v.goal.Applied.Kubernetes {
			refusals = append(refusals, lacksArtifacts(h, hop.Kubernetes, missing))
		}
		if needs.ShunsCgroupV1 && !hop.Held && !h.facts.System.CgroupV2 && component.FailsOnCgroupV1(*h.Node) {
			refusals = append(refusals, Refusal{CodeUnfitHost, h.Name,
				fmt.Sprintf("%s has cgroup v1, on which kubelet %s does not start with the file's failCgroupV1", h.Name, hop.Kubernetes),
				"Boot it with cgroup v2, or remove that setting"})
		}
	}
	return refusals
}

// ownImages has, by component, the image that the file gives a host, or "".
func (h *Host) ownImages() map[string]string {
	parts := h.Components
	return map[string]string{
		component.Etcd: parts.Etcd.Image, component.APIServer: parts.APIServer.Image, component.ControllerManager: parts.ControllerManager.Image,
		component.Scheduler: parts.Scheduler.Image, component.Kubelet: parts.Kubelet.Image,
	}
}

// fitOwnImages refuses to call a version installed that an image in the file replaces.
func fitOwnImages(v *View, hop *state.Hop) []Refusal {
	var refusals []Refusal
	for _, h := range v.managed {
		images := h.ownImages()
		images[component.KubeProxy] = v.goal.Cluster.Components.KubeProxy.Image
		for name, image := range images {
			if image == "" {
				continue
			}
			version := hop.Artifacts.Version(name)
			matters := hop.Held || version != aimOf(v.course).Artifacts.Version(name) || version != v.course.Settled.Artifacts.Version(name)
			if name == component.Etcd && len(hop.EtcdSteps) > 0 {
				refusals = append(refusals, Refusal{
					Code:   CodeVersionConflict,
					Reason: fmt.Sprintf("etcd must run %s before %s, and the file gives it the image %s", hop.EtcdSteps[0].Version(name), version, image),
					Remedy: "Go to that version first, with versions.etcd and its image, or remove the image",
				})
			} else if matters && !strings.Contains(image, version) {
				refusals = append(refusals, Refusal{
					Code:   CodeVersionConflict,
					Reason: fmt.Sprintf("%s is to run %s, and the file gives it the image %s", name, version, image),
					Remedy: "Name an image whose tag has that version, one minor at a time, or remove it",
				})
			}
		}
	}
	slices.SortFunc(refusals, func(a, b Refusal) int { return cmp.Compare(a.Reason, b.Reason) })
	return slices.Compact(refusals)
}
