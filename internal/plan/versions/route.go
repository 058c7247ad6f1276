package versions

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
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
	if v.Upgrade = *v.RecordedUpgrade; v.Scope.KeepsVersions {
		return
	}
	if slices.ContainsFunc(v.Managed, func(h *snapshot.Host) bool {
		_, has := v.Upgrade.Settled.Artifacts.Find(release.Kubelet, h.Facts.System.Arch)
		return !has
	}) {
		v.Upgrade.Settled.Artifacts = v.Goal.Catalog.Widen(v.Upgrade.Settled.Artifacts)
	}
	next, refusal := v.nextUpgradeStep(v.Upgrade)
	if v.NoRoute = refusal; next != v.Upgrade.UpgradeStep {
		v.Due = next
	}
}

// nextUpgradeStep returns the upgrade step that leads from a record toward the goal. That is the record's own if it is
// still the one to make, and nil if the cluster has settled on the goal.
func (v *Versions) nextUpgradeStep(record state.Upgrade) (*state.UpgradeStep, *plan.Refusal) {
	from, to, hold := record.Settled.Kubernetes, v.Goal.Release(), v.Goal.Cluster.Upgrade.Hold
	refuse := func(remedy, reason string, args ...any) (*state.UpgradeStep, *plan.Refusal) {
		return nil, &plan.Refusal{Code: plan.CodeVersionConflict, Reason: fmt.Sprintf(reason, args...), Remedy: remedy}
	}
	open := record.UpgradeStep
	switch nextMinor := from.Minor + 1; {
	case record.UpgradeStep == nil && to.Equal(record.Settled):
		return nil, nil
	case to.Kubernetes.Minor < record.OldestRollback:
		remedy := v.wayBelowOldestRollback(record)
		const reason = "cannot go back to %s: API servers have run 1.%d unemulated, so that is the oldest rollback version"
		return refuse(remedy, reason, to.Kubernetes, record.OldestRollback)
	case hold && to.Kubernetes.Minor > nextMinor:
		remedy := fmt.Sprintf("Go to 1.%d first, or drop the hold", nextMinor)
		return refuse(remedy, "upgrade.hold covers one minor, and %s → %s is more", from, to.Kubernetes)
	case hold && record.OldestRollback > from.Minor:
		remedy := "Drop the hold to finish the upgrade"
		return refuse(remedy, "it is too late for upgrade.hold: API servers have run 1.%d unemulated", record.OldestRollback)
	case to.Kubernetes.Minor > nextMinor && open != nil && open.Kubernetes.Minor == nextMinor && !open.Held:
		return open, nil
	case to.Kubernetes.Minor > nextMinor:
		version, found := v.Goal.Catalog.Newest(nextMinor)
		if !found {
			remedy := "Make one with slipway bundle create, and list it under bundles"
			return refuse(remedy, "the way from %s to %s leads through %s, which no bundle has",
				from, to.Kubernetes, v.missingMinors(nextMinor))
		}
		var err error
		if to, err = v.Goal.Catalog.Resolve(version, v.Goal.Cluster.Versions.Pins()); err != nil {
			return refuse("List a bundle that has it", "%v", err)
		}
	}
	next := &state.UpgradeStep{Release: to, Held: hold && to.Kubernetes.Minor > from.Minor, Stage: state.ControlPlaneStage}
	if next.Held {
		next.Artifacts = record.Settled.Artifacts.With(to.Artifacts.Only(snapshot.APIPods...))
	}
	// etcd keeps a newer version than the bundle's, since its data has no way back.
	newest, pinned := v.newestEtcd(record), v.Goal.Cluster.Versions.Etcd != "" && !next.Held
	switch want, have := next.Artifacts.Version(release.Etcd), newest.Version(release.Etcd); {
	case pinned && release.MinorOf(want) < release.MinorOf(have):
		return refuse("Raise it, or remove it", "versions.etcd is %s, and etcd cannot go back a minor from %s", want, have)
	case !pinned && release.Older(want, have):
		next.Artifacts = next.Artifacts.With(newest)
	}
	switch {
	case record.UpgradeStep == nil && next.Equal(record.Settled):
		return nil, nil
	case record.UpgradeStep != nil && next.Equal(record.UpgradeStep.Release) && next.Held == record.UpgradeStep.Held:
		return record.UpgradeStep, nil
	}
	steps, err := v.Goal.Catalog.EtcdSteps(record.Settled.Artifacts.Version(release.Etcd), next.Artifacts.Version(release.Etcd))
	if err != nil {
		return refuse("List a bundle that has one", "%v", err)
	}
	// If any member has gone beyond one of etcd's steps, all of them have made it.
	passed := func(s release.Set) bool { return release.Older(s.Version(release.Etcd), newest.Version(release.Etcd)) }
	steps = slices.DeleteFunc(steps, passed)
	if len(steps) > 0 {
		next.EtcdSteps, next.Stage = steps, state.EtcdStage
	}
	return next, nil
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
func (v *Versions) newestEtcd(record state.Upgrade) release.Set {
	newest := record.Settled.Artifacts.Only(release.Etcd)
	if record.UpgradeStep == nil {
		return newest
	}
	// A finished step of etcd is no longer in the record, so the members are asked what they run. If that version's bundle
	// is no longer listed, the record still has its artifacts for the other architectures.
	known := release.Catalog{record.UpgradeStep.Kubernetes: StagedFor(record.UpgradeStep)}
	for _, h := range v.Reachable {
		if a := h.Facts.Processes[component.Etcd].Artifact; release.Older(newest.Version(release.Etcd), a.Version) {
			newest = v.Goal.Catalog.Widen(known.Widen(release.Set{a}))
		}
	}
	return newest
}

// wayBelowOldestRollback names the snapshot that fits the goal.
func (v *Versions) wayBelowOldestRollback(record state.Upgrade) string {
	goal, raise := v.Goal.Applied.Kubernetes.Minor, fmt.Sprintf("Set kubernetes to 1.%d or later.", record.OldestRollback)
	for _, s := range record.Snapshots {
		holders := lists.Without(v.Reachable, func(h *snapshot.Host) bool { return h.Facts.Snapshots[s.Name].IsZero() })
		if s.Kubernetes.Minor == goal && len(holders) > 0 {
			where := fmt.Sprintf("%s/%s on %s", layout.Snapshots, s.Name, strings.Join(snapshot.NamesOf(holders), ", "))
			taken := holders[0].Facts.Snapshots[s.Name].UTC().Format(plan.DateLayout)
			const format = "%s The only way back is the snapshot %s, which loses every write since %s: slipway restore --from %s"
			return fmt.Sprintf(format, raise, where, taken, s.Name)
		}
	}
	return fmt.Sprintf("%s No host that can be reached has a snapshot from 1.%d to restore", raise, goal)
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
	var route []*state.UpgradeStep
	last := v.Upgrade.UpgradeStep
	if v.Due != nil {
		route, last = append(route, v.Due), v.Due
	}
	for last != nil && last.Kubernetes.Minor < v.Goal.Applied.Kubernetes.Minor {
		var refusal *plan.Refusal
		if last, refusal = v.nextUpgradeStep(state.Upgrade{OldestRollback: last.Kubernetes.Minor, Settled: last.Release}); refusal != nil {
			return append(route, goal), refusal
		}
		route = append(route, last)
	}
	return route, nil
}

// AimOf is the release that the record leads to.
func AimOf(record state.Upgrade) release.Release {
	if record.UpgradeStep != nil {
		return record.UpgradeStep.Release
	}
	return record.Settled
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
