package plan

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Options are the flags that shape an apply.
type Options struct {
	Allow Allow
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
func ForApply(o Options) Operation { return o.operation(applyPhase(o, Rotator{})) }

// ForRotation is an apply that also replaces keys.
func ForRotation(request *RotateRequest, o Options) Operation {
	rotator := Rotator{request}
	phase := applyPhase(o, rotator)
	phase.Checks = append(phase.Checks, adopted)
	operation := o.operation(phase)
	operation.Policy.NeedsCluster = true
	return noting(operation, rotator.keyWarnings)
}

// ForRestore first gives one host the data, and then is an apply.
func ForRestore(r *RestoreRequest, o Options) Operation {
	phase := applyPhase(o, Rotator{})
	// Lost records and corrupt members are what it replaces.
	phase.Checks = []Check{
		oneCluster, fitHosts, supportedChange, fitRuntimes, mountedFlagFiles, fitUpgrade, Rotator{}.fitKeys, quietForUpgrade,
		fitAdoption, fitAddons, allowedPolicies,
	}
	operation := o.operation(phase)
	operation.Phases = slices.Insert(operation.Phases, 0, Phase{
		While:       r.seeding,
		Notes:       phase.Notes,
		Checks:      []Check{r.fitRestore, fitHosts, fitRuntimes},
		Rules:       []Rule{unfinishedSwaps, r.seed},
		Finally:     proofs(Rotator{}),
		Warnings:    phase.Warnings,
		Assessments: []Assessment{assessArtifacts}, // no drain meets the pods that the API has now
	})
	operation.Scope.Lost, operation.Policy.Revives = r.Lost, true
	return noting(operation, r.revivalNotes)
}

// applyPhase is the product's table of contents.
func applyPhase(o Options, rotator Rotator) Phase {
	stages := Stages{Members: syncMembers, Cordons: uncordon, Objects: applyObjects}
	ready := After(awaitReadiness, applyObjects, syncNodeMetadata, uncordon)
	rotate := After(rotator.rotation, syncMembers, applyObjects)
	phase := Phase{
		Notes: []Noter{skippedNodes},
		Checks: []Check{
			oneCluster, fitHosts, supportedChange, fitLostRecords, fitRuntimes, mountedFlagFiles, fitUpgrade, rotator.fitKeys,
			quietForUpgrade, uncorrupted, fitAdoption, fitAddons, allowedPolicies,
		},
		Remarks: []Noter{pendingNotes, courseNotes, rotator.rotationNotes, alarmNotes, queueNotes},
		Rules: []Rule{
			repairRecords,
			olderGeneration,
			giveKeys,
			recordSpec,
			recordRoster,
			unfinishedSwaps,
			rotator.expiredAuthorities,
			renewInPlace,
			recordVersions,
			stages.Advance,
			lostNodes,
			retireProcesses,
			hostComponents,
			removeLeftovers,
			pruneArtifacts,
			clusterAnswers,
			bootstrapEnd,
			syncMembers,
			holdUnderAlarm,
			applyObjects,
			syncNodeMetadata,
			uncordon,
			After(restoreEnd, syncMembers),
			ready,
			awaitLeadership,
			rotate,
			After(applyUserAddons, syncMembers, applyObjects, syncNodeMetadata, uncordon, ready, rotate),
		},
		Prepare:        behindFloor,
		Finally:        append(proofs(rotator), awaitPaths),
		Warnings:       []Noter{policyNotes},
		Assessments:    []Assessment{assessArtifacts, assessPredictedDrains, assessInstall, assessStaging, assessUpgrade},
		DefersFailures: true,
	}
	if o.Selector != nil {
		phase.Rules = []Rule{
			repairRecords, olderGeneration, giveKeys, recordSpec, recordRoster, unfinishedSwaps, renewInPlace, recordVersions, lostNodes, retireProcesses,
			hostComponents, removeLeftovers, clusterAnswers, bootstrapEnd, holdUnderAlarm, applyObjects, syncNodeMetadata, uncordon, ready, awaitLeadership,
		}
	}
	return phase
}

// proofs are what must hold before a run for the whole file exits 0.
func proofs(rotator Rotator) []Rule {
	return []Rule{
		Require(hostsDone),
		Require(clusterReadable),
		Require(muteDaemons, courseUnfinished, rotator.rotationUnfinished),
		Require(addonsDone),
	}
}

// operation leads up to an apply's own phase: first hosts that have lost their ledger get a new one, and then kubeadm's are claimed.
func (o Options) operation(last Phase) Operation {
	phases := []Phase{{
		While:          rebuilding,
		Notes:          last.Notes,
		Checks:         []Check{oneCluster},
		Rules:          []Rule{rebuildLedgers},
		Finally:        proofs(Rotator{}),
		Warnings:       last.Warnings,
		Assessments:    last.Assessments,
		DefersFailures: true,
	}}
	if o.Adopt {
		claims := &Claims{}
		phases = append(phases, Phase{
			While:       claiming,
			Notes:       last.Notes,
			Checks:      []Check{claims.Fit, fitHosts, supportedChange, fitRuntimes, fitAdoption},
			Rules:       []Rule{claims.Claim},
			Finally:     proofs(Rotator{}),
			Warnings:    []Noter{claims.Losses, policyNotes},
			Assessments: []Assessment{assessArtifacts, assessPredictedDrains},
		})
	}
	return Operation{Scope: o.scope(), Policy: o.policy(), Phases: append(phases, last), Preflight: inspectHosts}
}

func (o Options) scope() Scope {
	scope := Scope{Workers: o.Selector, Rejoin: o.Rejoin}
	if o.Selector != nil {
		// The selected hosts cannot do without this one.
		scope.Objects = func(ref state.ObjectRef, present bool) bool { return ref.Name == component.PolicyAccess && !present }
	}
	return scope
}

func (o Options) policy() Policy {
	return Policy{Allow: o.Allow, Drain: o.Drain, Adopts: o.Adopt, NeedsCluster: o.Selector != nil}
}

// noting adds a note to every phase.
func noting(o Operation, n Noter) Operation {
	for i, phase := range o.Phases {
		o.Phases[i].Notes = append(slices.Clip(phase.Notes), n)
	}
	return o
}

// ForStaging stops once hosts have their runtime, binaries and images.
func ForStaging(o Options) Operation {
	scope := o.scope()
	scope.Components = func(c *component.Component, running, _ bool) bool { return c.Staging && !running }
	scope.Objects = func(state.ObjectRef, bool) bool { return false }
	return Operation{Scope: scope, Policy: o.policy(), Preflight: inspectHosts, Phases: []Phase{{
		Notes:       []Noter{skippedNodes},
		Checks:      []Check{noOtherCluster, fitHosts, fitRuntimes, mountedFlagFiles, reachableVersions, uncorrupted, fitAdoption},
		Remarks:     []Noter{pendingNotes, alarmNotes, queueNotes},
		Rules:       []Rule{repairRecords, unfinishedSwaps, hostComponents},
		Assessments: []Assessment{assessArtifacts, assessEdits, assessStaging},
	}}}
}

// ForRestart restarts one process, host by host.
func ForRestart(r *RestartRequest, allow Allow) Operation {
	rules := []Rule{repairRecords, olderGeneration, recordSpec, unfinishedSwaps, renewInPlace, r.Record, hostComponents}
	if len(r.Hosts) == 0 {
		rules = []Rule{repairRecords, olderGeneration, unfinishedSwaps, renewInPlace} // nothing of the file is carried out, so it is not stored
	}
	return Operation{Scope: r.Scope(), Policy: Policy{Allow: allow, NeedsCluster: true}, Preflight: restartFlagFiles, Phases: []Phase{{
		Notes: []Noter{skippedNodes},
		Checks: []Check{
			oneCluster, fitHosts, supportedChange, fitLostRecords, fitRuntimes, mountedFlagFiles, knownVersions, r.KeepsVersions,
			Rotator{}.fitKeys, uncorrupted, fitAdoption, allowedPolicies,
		},
		Remarks:     []Noter{pendingNotes, alarmNotes, queueNotes},
		Rules:       rules,
		Prepare:     behindFloor,
		Finally:     []Rule{Require(hostsDone)},
		Warnings:    []Noter{policyNotes},
		Assessments: []Assessment{assessPredictedDrains, assessEdits},
	}}}
}

// ForRemoval takes one node out of the cluster.
func ForRemoval(node spec.Node, allow Allow) Operation {
	return Operation{Scope: removalScope(node), Policy: Policy{Allow: allow, NeedsCluster: true, SkipsUserGate: true}, Phases: []Phase{{
		Notes:       []Noter{skippedNodes},
		Checks:      []Check{oneCluster, fitHosts, supportedNodeChange, uncorrupted},
		Remarks:     []Noter{pendingNotes, alarmNotes, queueNotes},
		Rules:       []Rule{repairRecords, olderGeneration, unfinishedSwaps, recordRoster, hostComponents, clusterAnswers, removeNode, applyObjects},
		Finally:     []Rule{Require(hostsDone), Require(clusterReadable)},
		Assessments: []Assessment{assessPredictedDrains},
	}}}
}

// ForRelease first makes the hosts do without Slipway, and then lets them go.
func ForRelease() Operation {
	phase := applyPhase(Options{}, Rotator{})
	phase.Checks = append(phase.Checks, fitRelease)
	phase.Rules = []Rule{repairRecords, unfinishedSwaps, renewInPlace, hostComponents, clusterAnswers, applyObjects, After(releaseMarks, applyObjects)}
	phase.Assessments, phase.DefersFailures = []Assessment{assessArtifacts, assessPredictedDrains}, false
	return Operation{Policy: Policy{HandsOver: true}, Phases: []Phase{
		{While: letsGo, Notes: []Noter{heldHosts}, Rules: []Rule{letGo}, IgnoresQuorum: true},
		phase,
	}}
}

// ForServe keeps the cluster as it was applied, with nobody at hand. It leaves members, versions, rotations and add-ons to a person.
func ForServe(allow Allow) Operation {
	return Operation{Policy: Policy{Allow: allow, Unattended: true}, Phases: []Phase{{
		Notes: []Noter{skippedNodes},
		Checks: []Check{
			fitUnattended, oneCluster, fitHosts, supportedChange, fitLostRecords, fitRuntimes, fitUpgrade, Rotator{}.fitKeys, uncorrupted, fitAdoption,
		},
		Remarks: []Noter{pendingNotes, courseNotes, Rotator{}.rotationNotes, alarmNotes, queueNotes},
		Rules: []Rule{
			repairRecords, olderGeneration, giveKeys, recordSpec, recordRoster, unfinishedSwaps, renewInPlace, lostNodes,
			retireProcesses, hostComponents, removeLeftovers, holdUnlessReadable, holdUnderAlarm, applyObjects, syncNodeMetadata, uncordon,
		},
		Filter:   deferToPerson,
		Prepare:  behindFloor,
		Warnings: []Noter{policyNotes},
	}}}
}

// ForDefrag shrinks etcd's databases, and clears a NOSPACE alarm.
func ForDefrag(allow Allow) Operation {
	return Operation{Policy: Policy{Allow: allow}, Reads: HostsAndEtcd, Phases: []Phase{{
		Checks:  []Check{FirstOf(strangers, readableEtcd)},
		Remarks: []Noter{spaceNotes},
		Rules:   []Rule{compactHistory, defragmentMembers, clearAlarm},
	}}}
}

// ForBackup writes a backup, and removes old ones.
func ForBackup(r BackupRequest) Operation {
	return Operation{Reads: HostsAndEtcd, Phases: []Phase{{
		Checks: []Check{strangers},
		Rules:  []Rule{r.Take, r.Retain},
	}}}
}

// ForDestroy takes the cluster off its hosts.
func ForDestroy(r *DestroyRequest) Operation {
	return Operation{Reads: HostsOnly, Phases: []Phase{{
		Notes:         []Noter{r.Notes},
		Checks:        []Check{r.Fit},
		Rules:         []Rule{r.Mark, r.Clean},
		IgnoresQuorum: true,
	}}}
}
