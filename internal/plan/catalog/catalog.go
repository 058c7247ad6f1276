// Package catalog lists the checks and rules of each operation, in order. It is the product's table of contents.
package catalog

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/op/adoption"
	"github.com/slipway-k8s/slipway/internal/plan/op/backups"
	"github.com/slipway-k8s/slipway/internal/plan/op/converge"
	"github.com/slipway-k8s/slipway/internal/plan/op/defrag"
	"github.com/slipway-k8s/slipway/internal/plan/op/destroy"
	"github.com/slipway-k8s/slipway/internal/plan/op/membership"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
	"github.com/slipway-k8s/slipway/internal/plan/op/restart"
	"github.com/slipway-k8s/slipway/internal/plan/op/restore"
	"github.com/slipway-k8s/slipway/internal/plan/op/rotate"
	"github.com/slipway-k8s/slipway/internal/plan/op/unattended"
	"github.com/slipway-k8s/slipway/internal/plan/op/upgrade"
	"github.com/slipway-k8s/slipway/internal/plan/op/upkeep"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
	"github.com/slipway-k8s/slipway/internal/plan/preflight"
)

// Options are the flags that shape an apply.
type Options struct {
	Allow plan.Allow
	// Drain drains nodes whose kubelets have pending settings, to apply them.
	Drain bool
	// Adopt lets the run take over hosts from kubeadm.
	Adopt bool
	// Selector, unless nil, limits the run to the workers that it matches.
	Selector labels.Selector
	// Rejoin lets nodes that were removed come back.
	Rejoin []netip.Addr
}

// ForApply makes the cluster match its file: it installs, changes, upgrades, repairs and adopts.
func ForApply(o Options) planner.Operation { return o.operation(applyPhase(o, rotate.Rotator{})) }

// ForRotation is an apply that also replaces keys.
func ForRotation(request *rotate.Request, o Options) planner.Operation {
	rotator := rotate.Rotator{Request: request}
	phase := applyPhase(o, rotator)
	phase.Checks = append(phase.Checks, adoption.Adopted)
	operation := o.operation(phase)
	operation.Policy.NeedsCluster = true
	return noting(operation, rotator.Warnings)
}

// ForRestore first gives one host the data, and then is an apply.
func ForRestore(r *restore.Request, o Options) planner.Operation {
	phase := applyPhase(o, rotate.Rotator{})
	// There are no checks for lost records and corrupt members, since a restore replaces both.
	phase.Checks = []planner.Check{
		check.OneCluster, check.FitHosts, check.SupportedChange, check.FitRuntimes, check.MountedFlagFiles, upgrade.Fits,
		rotate.Rotator{}.Fits, upgrade.NoAlarm, adoption.Fits, converge.FitAddons, check.AllowedPolicies,
	}
	operation := o.operation(phase)
	operation.Phases = slices.Insert(operation.Phases, 0, planner.Phase{
		While:       r.Seeding,
		Notes:       phase.Notes,
		Checks:      []planner.Check{r.Fits, check.FitHosts, check.FitRuntimes},
		Rules:       []planner.Rule{converge.AwaitEarlierRestarts, r.Seed},
		Finally:     proofs(rotate.Rotator{}),
		Warnings:    phase.Warnings,
		Assessments: []planner.Assessment{preflight.AssessArtifacts}, // no drain meets the pods that the API has now
	})
	operation.Scope.Lost, operation.Policy.Revives = r.Lost, true
	return noting(operation, r.RevivalNotes)
}

// applyPhase is the product's table of contents.
func applyPhase(o Options, rotator rotate.Rotator) planner.Phase {
	stages := upgrade.Stages{Members: membership.SyncMembers, Cordons: converge.Uncordon, Objects: converge.ApplyObjects}
	ready := planner.After(converge.AwaitReadiness, converge.ApplyObjects, converge.SyncNodeMetadata, converge.Uncordon)
	rotation := planner.After(rotator.Advance, membership.SyncMembers, converge.ApplyObjects)
	userAddons := planner.After(converge.ApplyUserAddons,
		membership.SyncMembers, converge.ApplyObjects, converge.SyncNodeMetadata, converge.Uncordon, ready, rotation)
	phase := planner.Phase{
		Notes: []planner.Noter{check.SkippedNodes},
		Checks: []planner.Check{
			check.OneCluster, check.FitHosts, check.SupportedChange, check.FitLostRecords, check.FitRuntimes,
			check.MountedFlagFiles, upgrade.Fits, rotator.Fits, upgrade.NoAlarm, check.Uncorrupted, adoption.Fits,
			converge.FitAddons, check.AllowedPolicies, check.SoundChoice,
		},
		Remarks: []planner.Noter{check.PendingNotes, upgrade.Notes, rotator.Notes, check.AlarmNotes, reboot.Notes},
		Rules: []planner.Rule{
			converge.RepairRecords,
			restore.OlderGeneration,
			converge.GiveKeys,
			converge.RecordSpec,
			membership.Record,
			converge.AwaitEarlierRestarts,
			rotator.ReplaceExpired,
			converge.RenewInPlace,
			upgrade.RecordVersions,
			stages.Advance,
			converge.RegisterLostNodes,
			converge.RetireProcesses,
			converge.HostComponents,
			converge.RemoveLeftovers,
			converge.MarkSecrets,
			converge.PruneArtifacts,
			membership.ClusterAnswersOrGrows,
			membership.BootstrapEnd,
			membership.SyncMembers,
			converge.HoldUnderAlarm,
			converge.ApplyObjects,
			converge.SyncNodeMetadata,
			converge.Uncordon,
			upkeep.DropAlerts,
			planner.After(restore.End, membership.SyncMembers),
			ready,
			converge.AwaitLeadership,
			rotation,
			userAddons,
		},
		Prepare:  upgrade.BehindOldestRollback,
		Finally:  append(proofs(rotator), converge.AwaitPaths, planner.After(membership.Succession{}.Conclude, converge.AwaitPaths)),
		Warnings: []planner.Noter{check.PolicyNotes},
		Assessments: []planner.Assessment{
			preflight.AssessArtifacts, preflight.AssessPredictedDrains, preflight.AssessInstall, upgrade.AssessStaging,
			upgrade.Assess,
		},
		DefersFailures: true,
	}
	if o.Selector != nil {
		phase.Rules = []planner.Rule{
			converge.RepairRecords, restore.OlderGeneration, converge.GiveKeys, converge.RecordSpec, membership.Record,
			converge.AwaitEarlierRestarts, converge.RenewInPlace, upgrade.RecordVersions, converge.RegisterLostNodes,
			converge.RetireProcesses, converge.HostComponents, converge.RemoveLeftovers, converge.MarkSecrets,
			membership.ClusterAnswersOrGrows, membership.BootstrapEnd, converge.HoldUnderAlarm, converge.ApplyObjects,
			converge.SyncNodeMetadata, converge.Uncordon, ready, converge.AwaitLeadership,
		}
	}
	return phase
}

// proofs are what must hold before a run for the whole file exits 0.
func proofs(rotator rotate.Rotator) []planner.Rule {
	return []planner.Rule{
		planner.Require(check.HostsDone),
		planner.Require(check.ClusterReadable),
		planner.Require(check.DaemonsAnswer, upgrade.Finished, rotator.Finished),
		planner.Require(check.AddonsDone),
	}
}

// rebuildBefore returns the phase in which the hosts that have lost their inventory get a new one.
func rebuildBefore(last planner.Phase) planner.Phase {
	return planner.Phase{
		While:          converge.Rebuilding,
		Notes:          last.Notes,
		Checks:         []planner.Check{check.OneCluster},
		Rules:          []planner.Rule{converge.RebuildInventories},
		Finally:        proofs(rotate.Rotator{}),
		Warnings:       last.Warnings,
		Assessments:    last.Assessments,
		DefersFailures: true,
	}
}

// operation puts the phases before an apply's own. First the hosts that have lost their inventory get a new one, and
// then kubeadm's hosts are claimed.
func (o Options) operation(last planner.Phase) planner.Operation {
	phases := []planner.Phase{rebuildBefore(last)}
	if o.Adopt {
		claims := &adoption.Claims{}
		phases = append(phases, planner.Phase{
			While:       adoption.Claiming,
			Notes:       last.Notes,
			Checks:      []planner.Check{claims.Fit, check.FitHosts, check.SupportedChange, check.FitRuntimes, adoption.Fits},
			Rules:       []planner.Rule{claims.Claim},
			Finally:     proofs(rotate.Rotator{}),
			Warnings:    []planner.Noter{claims.Losses, check.PolicyNotes},
			Assessments: []planner.Assessment{preflight.AssessArtifacts, preflight.AssessPredictedDrains},
		})
	}
	return planner.Operation{Scope: o.scope(), Policy: o.policy(), Phases: append(phases, last), Preflight: preflight.InspectHosts}
}

func (o Options) scope() plan.Scope {
	scope := plan.Scope{Workers: o.Selector, Rejoin: o.Rejoin}
	if o.Selector != nil {
		// The pod network of the selected hosts cannot become healthy without this object.
		scope.Objects = func(ref state.ObjectRef, present bool) bool { return ref.Name == component.PolicyAccess && !present }
	}
	return scope
}

func (o Options) policy() plan.Policy {
	return plan.Policy{Allow: o.Allow, Drain: o.Drain, Adopts: o.Adopt, NeedsCluster: o.Selector != nil}
}

// noting adds a note to every phase.
func noting(o planner.Operation, n planner.Noter) planner.Operation {
	for i, phase := range o.Phases {
		o.Phases[i].Notes = append(slices.Clip(phase.Notes), n)
	}
	return o
}

// ForStaging stops once hosts have their runtime, binaries and images.
func ForStaging(o Options) planner.Operation {
	scope := o.scope()
	scope.Components = func(c *component.Component, running, _ bool) bool { return c.Staging && !running }
	scope.Objects = func(state.ObjectRef, bool) bool { return false }
	return planner.Operation{Scope: scope, Policy: o.policy(), Preflight: preflight.InspectHosts, Phases: []planner.Phase{{
		Notes: []planner.Noter{check.SkippedNodes},
		Checks: []planner.Check{
			check.NoOtherCluster, check.FitHosts, check.FitRuntimes, check.MountedFlagFiles, upgrade.ReachableVersions,
			check.Uncorrupted, adoption.Fits,
		},
		Remarks:     []planner.Noter{check.PendingNotes, check.AlarmNotes, reboot.Notes},
		Rules:       []planner.Rule{converge.RepairRecords, converge.AwaitEarlierRestarts, converge.HostComponents},
		Assessments: []planner.Assessment{preflight.AssessArtifacts, preflight.AssessEdits, upgrade.AssessStaging},
	}}}
}

// ForRestart restarts one process, host by host.
func ForRestart(r *restart.Request, allow plan.Allow) planner.Operation {
	rules := []planner.Rule{
		converge.RepairRecords, restore.OlderGeneration, converge.RecordSpec, converge.AwaitEarlierRestarts,
		converge.RenewInPlace, r.Record, converge.HostComponents,
	}
	if len(r.Hosts) == 0 {
		// Nothing of the file is carried out, so it is not stored.
		rules = []planner.Rule{converge.RepairRecords, restore.OlderGeneration, converge.AwaitEarlierRestarts, converge.RenewInPlace}
	}
	policy := plan.Policy{Allow: allow, NeedsCluster: true}
	return planner.Operation{Scope: r.Scope(), Policy: policy, Preflight: preflight.RestartFlagFiles, Phases: []planner.Phase{{
		Notes: []planner.Noter{check.SkippedNodes, r.OutOfReach},
		Checks: []planner.Check{
			check.OneCluster, check.FitHosts, check.SupportedChange, check.FitLostRecords, check.FitRuntimes,
			check.MountedFlagFiles, upgrade.KnownVersions, r.KeepsVersions,
			rotate.Rotator{RefusesOpen: true}.Fits, check.Uncorrupted, adoption.Fits, check.AllowedPolicies, check.SoundChoice,
		},
		Remarks:     []planner.Noter{check.PendingNotes, check.AlarmNotes, reboot.Notes},
		Rules:       rules,
		Prepare:     upgrade.BehindOldestRollback,
		Finally:     []planner.Rule{planner.Require(check.HostsDone)},
		Warnings:    []planner.Noter{check.PolicyNotes},
		Assessments: []planner.Assessment{preflight.AssessPredictedDrains, preflight.AssessEdits},
	}}}
}

// ForRemoval takes nodes out of the cluster.
func ForRemoval(nodes []clusterfile.Node, allow plan.Allow) planner.Operation {
	policy := plan.Policy{Allow: allow, NeedsCluster: true, SkipsUserGate: true}
	removal := planner.Phase{
		Notes:   []planner.Noter{check.SkippedNodes},
		Checks:  []planner.Check{check.OneCluster, check.FitHosts, check.SupportedNodeChange, check.Uncorrupted},
		Remarks: []planner.Noter{check.PendingNotes, check.AlarmNotes, reboot.Notes},
		Rules: []planner.Rule{
			converge.RepairRecords, restore.OlderGeneration, converge.AwaitEarlierRestarts, membership.RecordVoters,
			converge.HostComponents, membership.ClusterAnswers, membership.RemoveNodes, converge.ApplyObjects,
		},
		Finally:     []planner.Rule{planner.Require(check.HostsDone), planner.Require(check.ClusterReadable)},
		Assessments: []planner.Assessment{preflight.AssessPredictedDrains},
	}
	return planner.Operation{Scope: membership.RemovalScope(nodes), Policy: policy, Phases: []planner.Phase{rebuildBefore(removal), removal}}
}

// ForRelease first makes the hosts do without Slipway, and then lets them go.
func ForRelease() planner.Operation {
	phase := applyPhase(Options{}, rotate.Rotator{})
	phase.Checks = append(phase.Checks, adoption.FitRelease)
	phase.Rules = []planner.Rule{
		converge.RepairRecords, converge.AwaitEarlierRestarts, converge.RenewInPlace, converge.RetireProcesses,
		converge.HostComponents, membership.ClusterAnswersOrGrows, converge.ApplyObjects, upkeep.DropAlerts,
		planner.After(adoption.BeginRelease, converge.ApplyObjects, upkeep.DropAlerts),
	}
	phase.Assessments, phase.DefersFailures = []planner.Assessment{preflight.AssessArtifacts, preflight.AssessPredictedDrains}, false
	return planner.Operation{Policy: plan.Policy{HandsOver: true}, Phases: []planner.Phase{
		{While: adoption.LetsGo, Notes: []planner.Noter{adoption.HeldHosts}, Rules: []planner.Rule{adoption.LetGo}, IgnoresQuorum: true},
		phase,
	}}
}

// ForServe keeps the cluster as it was applied, with nobody at hand. It leaves members, versions, rotations and add-ons to a person.
func ForServe(allow plan.Allow) planner.Operation {
	policy := plan.Policy{Allow: allow, Unattended: true}
	return planner.Operation{Scope: plan.AsApplied(), Policy: policy, Phases: []planner.Phase{{
		Notes: []planner.Noter{check.SkippedNodes},
		Checks: []planner.Check{
			check.UnsettledCluster, check.OneCluster, check.FitHosts, check.SupportedChange, check.FitLostRecords,
			check.FitRuntimes, upgrade.Fits, rotate.Rotator{}.Fits, check.Uncorrupted, adoption.Fits,
		},
		Remarks: []planner.Noter{check.PendingNotes, upgrade.Notes, rotate.Rotator{}.Notes, check.AlarmNotes, reboot.Notes},
		Rules: []planner.Rule{
			converge.RepairRecords, restore.OlderGeneration, converge.GiveKeys, converge.RecordSpec, membership.Record,
			converge.AwaitEarlierRestarts, converge.RenewInPlace, converge.RegisterLostNodes, converge.RetireProcesses,
			converge.HostComponents, converge.RemoveLeftovers, unattended.HoldUnlessReadable, converge.HoldUnderAlarm,
			converge.ApplyObjects, converge.SyncNodeMetadata, converge.Uncordon,
		},
		Filter:   unattended.DeferToPerson,
		Prepare:  upgrade.BehindOldestRollback,
		Warnings: []planner.Noter{check.PolicyNotes},
	}}}
}

// ForDefrag shrinks etcd's databases, and clears a NOSPACE alarm.
func ForDefrag(allow plan.Allow) planner.Operation {
	return planner.Operation{Policy: plan.Policy{Allow: allow}, Reads: plan.HostsAndEtcd, Phases: []planner.Phase{{
		Checks:  []planner.Check{planner.FirstOf(check.Strangers, defrag.ReadableEtcd)},
		Remarks: []planner.Noter{defrag.SpaceNotes},
		Rules:   []planner.Rule{defrag.CompactHistory, defrag.DefragmentMembers, defrag.ClearAlarm},
	}}}
}

// ForBackup writes a backup, and removes old ones. It reads the API only to tell whose data etcd has, and works without it.
func ForBackup(r backups.Request) planner.Operation {
	return planner.Operation{Phases: []planner.Phase{{
		Checks:  []planner.Check{planner.FirstOf(check.Strangers, check.EmptiedEtcd)},
		Remarks: []planner.Noter{r.Notes},
		Rules:   []planner.Rule{r.Take, r.Retain},
	}}}
}

// ForDestroy takes the cluster off its hosts.
func ForDestroy(r *destroy.Request) planner.Operation {
	return planner.Operation{Reads: plan.HostsOnly, Phases: []planner.Phase{{
		Notes:         []planner.Noter{r.Notes},
		Checks:        []planner.Check{r.Fit},
		Rules:         []planner.Rule{r.Mark, r.Clean},
		IgnoresQuorum: true,
	}}}
}
