package versions

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// plot sets the view's upgrade state, and the upgrade step that is due.
func (v *Versions) plot() {
	v.RecordedUpgrade = v.Observed.Upgrade(v.Goal.Cluster.Name)
	if v.RecordedUpgrade == nil || !v.Bootstrapped && !v.Scope.SkipsEdits {
		v.Upgrade = state.Upgrade{OldestRollback: v.Goal.Applied.Kubernetes.Minor, Settled: v.Goal.Release()}
		return
	}
	if v.Upgrade = *v.RecordedUpgrade; v.Scope.SkipsEdits || v.Policy.Unattended {
		return
	}
	if slices.ContainsFunc(v.Managed, func(h *snapshot.Host) bool {
		_, has := v.Upgrade.Settled.Artifacts.Find(release.Kubelet, h.Facts.System.Arch)
		return !has
	}) {
		v.Upgrade.Settled.Artifacts = v.Goal.Catalog.Widen(v.Upgrade.Settled.Artifacts)
	}
	upgradeStep, refusal := v.nextUpgradeStep(v.Upgrade)
	if v.NoRoute = refusal; upgradeStep != v.Upgrade.UpgradeStep {
		v.Due = upgradeStep
	}
}

// nextUpgradeStep returns the upgrade state's own upgrade step if that is still the one to make, and nil
// if the cluster has settled on the goal.
func (v *Versions) nextUpgradeStep(c state.Upgrade) (*state.UpgradeStep, *plan.Refusal) {
	from, to, hold := c.Settled.Kubernetes, v.Goal.Release(), v.Goal.Cluster.Upgrade.Hold
	refuse := func(remedy, reason string, args ...any) (*state.UpgradeStep, *plan.Refusal) {
		return nil, &plan.Refusal{Code: plan.CodeVersionConflict, Reason: fmt.Sprintf(reason, args...), Remedy: remedy}
	}
	switch next := from.Minor + 1; {
	case c.UpgradeStep == nil && to.Equal(c.Settled):
		return nil, nil
	case to.Kubernetes.Minor < c.OldestRollback:
		return refuse(v.wayBelowOldestRollback(c), "cannot go back to %s: API servers have run 1.%d unemulated, so that is the floor", to.Kubernetes, c.OldestRollback)
	case hold && to.Kubernetes.Minor > next:
		return refuse(fmt.Sprintf("Go to 1.%d first, or drop the hold", next), "upgrade.hold covers one minor, and %s → %s is more", from, to.Kubernetes)
	case hold && c.OldestRollback > from.Minor:
		return refuse("Drop the hold to finish the upgrade", "it is too late for upgrade.hold: API servers have run 1.%d unemulated", c.OldestRollback)
	case to.Kubernetes.Minor > next && c.UpgradeStep != nil && c.UpgradeStep.Kubernetes.Minor == next && !c.UpgradeStep.Held:
		return c.UpgradeStep, nil
	case to.Kubernetes.Minor > next:
		version, found := v.Goal.Catalog.Newest(next)
		if !found {
			return refuse("Make one with slipway bundle create, and list it under bundles", "the way from %s to %s leads through %s, which no bundle has", from, to.Kubernetes, v.missingMinors(next))
		}
		var err error
		if to, err = v.Goal.Catalog.Resolve(version, v.Goal.Cluster.Versions.Pins()); err != nil {
			return refuse("List a bundle that has it", "%v", err)
		}
	}
	upgradeStep := &state.UpgradeStep{Release: to, Held: hold && to.Kubernetes.Minor > from.Minor, Stage: state.ControlPlaneStage}
	if upgradeStep.Held {
		upgradeStep.Artifacts = c.Settled.Artifacts.With(to.Artifacts.Only(snapshot.APIPods...))
	}
	// etcd keeps a newer version than the bundle's, since its data has no way back.
	newest, pinned := v.newestEtcd(c), v.Goal.Cluster.Versions.Etcd != "" && !upgradeStep.Held
	switch want, have := upgradeStep.Artifacts.Version(release.Etcd), newest.Version(release.Etcd); {
	case pinned && release.MinorOf(want) < release.MinorOf(have):
		return refuse("Raise it, or remove it", "versions.etcd is %s, and etcd cannot go back a minor from %s", want, have)
	case !pinned && release.Older(want, have):
		upgradeStep.Artifacts = upgradeStep.Artifacts.With(newest)
	}
	switch {
	case c.UpgradeStep == nil && upgradeStep.Equal(c.Settled):
		return nil, nil
	case c.UpgradeStep != nil && upgradeStep.Equal(c.UpgradeStep.Release) && upgradeStep.Held == c.UpgradeStep.Held:
		return c.UpgradeStep, nil
	}
	steps, err := v.Goal.Catalog.EtcdSteps(c.Settled.Artifacts.Version(release.Etcd), upgradeStep.Artifacts.Version(release.Etcd))
	if err != nil {
		return refuse("List a bundle that has one", "%v", err)
	}
	// A step that some member has gone beyond was made by all of them.
	steps = slices.DeleteFunc(steps, func(s release.Set) bool { return release.Older(s.Version(release.Etcd), newest.Version(release.Etcd)) })
	if len(steps) > 0 {
		upgradeStep.EtcdSteps, upgradeStep.Stage = steps, state.EtcdStage
	}
	return upgradeStep, nil
}

func (v *Versions) missingMinors(first int) string {
	var missing []string
	for minor := first; minor < v.Goal.Applied.Kubernetes.Minor; minor++ {
		if _, found := v.Goal.Catalog.Newest(minor); !found {
			missing = append(missing, fmt.Sprint("1.", minor))
		}
	}
	return strings.Join(missing, " and ")
}

// newestEtcd is the latest version that any member has been given.
func (v *Versions) newestEtcd(c state.Upgrade) release.Set {
	newest := c.Settled.Artifacts.Only(release.Etcd)
	if c.UpgradeStep == nil {
		return newest
	}
	// A step that is done has left the upgrade step, so the members are asked. The upgrade step has
	// the other architectures of one whose bundle is no longer listed.
	known := release.Catalog{c.UpgradeStep.Kubernetes: StagedFor(c.UpgradeStep)}
	for _, h := range v.Reachable {
		if a := h.Facts.Processes[component.Etcd].Artifact; release.Older(newest.Version(release.Etcd), a.Version) {
			newest = v.Goal.Catalog.Widen(known.Widen(release.Set{a}))
		}
	}
	return newest
}

// wayBelowOldestRollback names the snapshot that fits the goal.
func (v *Versions) wayBelowOldestRollback(c state.Upgrade) string {
	for _, s := range c.Snapshots {
		holders := slices.DeleteFunc(slices.Clone(v.Reachable), func(h *snapshot.Host) bool { return h.Facts.Snapshots[s.Name].IsZero() })
		if s.Kubernetes.Minor == v.Goal.Applied.Kubernetes.Minor && len(holders) > 0 {
			return fmt.Sprintf("Set kubernetes to 1.%d or later. The only way back is the snapshot %s/%s on %s, which loses every write since %s: slipway restore --from %[3]s",
				c.OldestRollback, layout.Snapshots, s.Name, strings.Join(snapshot.NamesOf(holders), ", "), holders[0].Facts.Snapshots[s.Name].UTC().Format("2006-01-02 15:04 MST"))
		}
	}
	return fmt.Sprintf("Set kubernetes to 1.%d or later. No host that can be reached has a snapshot from 1.%d to restore", c.OldestRollback, v.Goal.Applied.Kubernetes.Minor)
}

// Itinerary lists the upgrade steps that have yet to be opened. Where the way is cut, the
// goal stands in for the rest of it, so that its own obstacles are named as well.
func (v *Versions) Itinerary() ([]*state.UpgradeStep, *plan.Refusal) {
	goal := &state.UpgradeStep{Release: v.Goal.Release()}
	if v.NoRoute != nil {
		if goal.Kubernetes.Minor > AimOf(v.Upgrade).Kubernetes.Minor && !v.Goal.Cluster.Upgrade.Hold {
			return []*state.UpgradeStep{goal}, v.NoRoute
		}
		return nil, v.NoRoute
	}
	var upgradeSteps []*state.UpgradeStep
	last := v.Upgrade.UpgradeStep
	if v.Due != nil {
		upgradeSteps, last = append(upgradeSteps, v.Due), v.Due
	}
	for last != nil && last.Kubernetes.Minor < v.Goal.Applied.Kubernetes.Minor {
		var refusal *plan.Refusal
		if last, refusal = v.nextUpgradeStep(state.Upgrade{OldestRollback: last.Kubernetes.Minor, Settled: last.Release}); refusal != nil {
			return append(upgradeSteps, goal), refusal
		}
		upgradeSteps = append(upgradeSteps, last)
	}
	return upgradeSteps, nil
}

// AimOf is the release that the record leads to.
func AimOf(c state.Upgrade) release.Release {
	if c.UpgradeStep != nil {
		return c.UpgradeStep.Release
	}
	return c.Settled
}

// Downgrades names what the due upgrade step takes back to an older version.
func (v *Versions) Downgrades() []string {
	if v.Due == nil {
		return nil
	}
	from := AimOf(v.Upgrade)
	if v.Due.Kubernetes.Compare(from.Kubernetes) < 0 {
		return []string{fmt.Sprintf("kubernetes %s → %s", from.Kubernetes, v.Due.Kubernetes)}
	}
	var back []string
	for _, name := range []string{release.Etcd, release.Containerd, release.Runc, release.CNIPlugins()[0], release.CoreDNS} {
		if was, now := from.Artifacts.Version(name), v.Due.Artifacts.Version(name); release.Older(now, was) {
			back = append(back, fmt.Sprintf("%s %s → %s", name, was, now))
		}
	}
	return back
}
