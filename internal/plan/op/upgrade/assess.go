package upgrade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/preflight"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/plan/versions"
)

// AssessStaging names the downgrades of a change of versions, and refuses one whose artifacts would fill a disk.
func AssessStaging(v *desired.View, d *plan.Decision, _ func(plan.Inquiry) plan.Answers) {
	route, _ := v.Itinerary()
	d.Downgrades = v.Downgrades()
	d.Refusals = append(d.Refusals, diskSpace(v, route)...)
}

// Assess has the new versions judge the file's settings, and looks for APIs in use that they remove.
func Assess(v *desired.View, d *plan.Decision, inquire func(plan.Inquiry) plan.Answers) {
	route, _ := v.Itinerary()
	further := len(route) > 0
	if open := v.Upgrade.UpgradeStep; open != nil && !v.Opens() && !open.Held && slices.ContainsFunc(d.Steps, plan.Step.Disruptive) {
		route = slices.Insert(route, 0, open) // the file may have changed since it was opened
	}
	if len(route) > 0 && len(check.OneCluster(v)) == 0 {
		inquiry := upgradeInquiry(v, route, further)
		d.Refusals = append(d.Refusals, judgeAnswers(v, inquiry, inquire(inquiry))...)
	}
}

// upgradeInquiry returns what must be found out before the upgrade steps. further says that some have yet to be opened.
func upgradeInquiry(v *desired.View, route []*state.UpgradeStep, further bool) plan.Inquiry {
	last := route[len(route)-1]
	inquiry := plan.Inquiry{APIs: further && last.Kubernetes.Minor > v.Upgrade.OldestRollback}
	var trials preflight.TrialSet
	add := func(h *snapshot.Host, trial *agentapi.Trial, name string) {
		if trial != nil && trial.Artifact.Kind == release.Image && !h.Facts.System.Runtime.TakesImages() {
			return
		}
		// What already runs has been judged by running.
		if trial == nil || trial.Artifact.Digest == "" || slices.Contains(v.Upgrade.Settled.Artifacts, trial.Artifact) {
			return
		}
		trials.Add(h, *trial, name)
	}
	for _, target := range route {
		for _, h := range v.Managed {
			if !h.Serves(component.Containerd) || !h.Serves(component.Kubelet) {
				continue // it is installed or repaired first, and the others speak for it
			}
			input := v.HostInput(h)
			input.Staged, input.Pinned, input.Emulate = nil, nil, 0
			if target.Held {
				input.Emulate = v.Upgrade.OldestRollback
			}
			for _, step := range append(slices.Clone(target.EtcdSteps), nil) {
				input.Artifacts = target.Artifacts.With(step)
				for _, c := range v.Render(input).Components {
					add(h, c.Trial, c.Name)
				}
			}
			proxy, _ := target.Artifacts.Find(release.KubeProxy, h.Facts.System.Arch)
			add(h, component.KubeProxyTrial(v.Goal.Cluster, proxy), component.KubeProxy)
		}
	}
	inquiry.Trials = trials.List
	return inquiry
}

func judgeAnswers(v *desired.View, inquiry plan.Inquiry, found plan.Answers) []plan.Refusal {
	refusals := preflight.Rejections(inquiry.Trials, found.Objections, ". The change can come with the upgrade")
	slices.SortFunc(found.APIs, func(a, b state.DeprecatedAPI) int { return cmp.Compare(a.Name, b.Name) })
	for _, api := range slices.Compact(found.APIs) {
		if api.RemovedIn > v.Upgrade.OldestRollback && api.RemovedIn <= v.Goal.Applied.Kubernetes.Minor {
			refusals = append(refusals, plan.Refusal{
				Code: plan.CodeVersionConflict,
				Reason: fmt.Sprintf("Kubernetes 1.%d removes %s, which a client has used since the API servers started",
					api.RemovedIn, api.Name),
				Remedy: "Move the client off it; the audit log marks such requests with k8s.io/removed-release. " +
					"Then, with the old version in the file: slipway restart kube-apiserver",
			})
		}
	}
	slices.Sort(found.Failures)
	for _, failure := range found.Failures {
		refusals = append(refusals, plan.Refusal{
			Code:   plan.CodeUnhealthy,
			Reason: failure,
			Remedy: "An upgrade begins on a healthy cluster. To repair it, set the versions back and run slipway apply",
		})
	}
	return refusals
}

// imageGrowth is an image's size in containerd, packed and unpacked, to its blob's.
const imageGrowth = 5

// diskSpace counts the artifacts of all upgrade steps, which are staged before the first.
func diskSpace(v *desired.View, route []*state.UpgradeStep) []plan.Refusal {
	if len(route) == 0 {
		return nil
	}
	var refusals []plan.Refusal
	for _, h := range v.Managed {
		needs := map[string]int64{}
		if _, taken := v.DueSnapshot(); taken || !v.Opens() {
			needs[layout.Records] = h.Facts.EtcdSize * int64(len(route))
		}
		input := v.HostInput(h)
		input.Staged = versions.StagedFor(route...)
		r := v.Render(input)
		for _, c := range r.Components {
			for _, a := range r.Compare(&c, h.Facts).MissingArtifacts() {
				if needs[layout.Store] += a.Size; a.Kind == release.Image {
					needs[layout.ContainerdData] += imageGrowth * a.Blob.Size
				}
			}
		}
		need, folders := map[uint64]int64{}, map[uint64][]string{}
		for _, dir := range slices.Sorted(maps.Keys(h.Facts.Disks)) {
			device := h.Facts.Disks[dir].Device
			need[device], folders[device] = need[device]+needs[dir], append(folders[device], dir)
		}
		for _, device := range slices.Sorted(maps.Keys(need)) {
			disk := h.Facts.Disks[folders[device][0]]
			keep := preflight.MustStayFree(h, disk, folders[device])
			if need[device] > 0 && disk.Free-need[device] < keep {
				has := fmt.Sprintf("%s has %d MiB free for %s", h.Name, disk.Free>>20, strings.Join(folders[device], ", "))
				takes := fmt.Sprintf("the upgrade takes %d MiB and must leave %d MiB", need[device]>>20, keep>>20)
				refusals = append(refusals, plan.Refuse(plan.CodeDiskFull, h.Name, has+"; "+takes, "Free some space there"))
			}
		}
	}
	return refusals
}
