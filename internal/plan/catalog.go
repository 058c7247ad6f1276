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
	return operation.noting(rotator.keyWarnings)
}

// ForRestore first gives one host the data, and then is an apply.
func ForRestore(r *RestoreRequest, o Options) Operation {
	phase := applyPhase(o, Rotator{})
	// Lost records and corrupt members are what it replaces.
	phase.Checks = []check{
		oneCluster, fitHosts, supportedChange, fitRuntimes, mountedFlagFiles, fitUpgrade, Rotator{}.fitKeys, quietForUpgrade,
		fitAdoption, fitAddons, allowedPolicies,
	}
	operation := o.operation(phase)
	operation.Phases = slices.Insert(operation.Phases, 0, Phase{
		While:       r.seeding,
		Notes:       phase.Notes,
		Checks:      []check{r.fitRestore, fitHosts, fitRuntimes},
		Rules:       []rule{unfinishedSwaps, r.seed},
		Finally:     proofs(Rotator{}),
		Warnings:    phase.Warnings,
		Assessments: []assessment{assessArtifacts}, // no drain meets the pods that the API has now
	})
	operation.Scope.Lost, operation.Policy.Revives = r.Lost, true
	return operation.noting(r.revivalNotes)
}

// applyPhase is the product's table of contents.
func applyPhase(o Options, rotator Rotator) Phase {
	stages := Stages{Members: membership, Cordons: uncordon, Objects: addons}
	ready := After(readiness, addons, nodeMarks, uncordon)
	rotate := After(rotator.rotation, membership, addons)
	phase := Phase{
		Notes: []noter{(*view).notes},
		Checks: []check{
			oneCluster, fitHosts, supportedChange, fitLostRecords, fitRuntimes, mountedFlagFiles, fitUpgrade, rotator.fitKeys,
			quietForUpgrade, uncorrupted, fitAdoption, fitAddons, allowedPolicies,
		},
		Remarks: []noter{(*view).pendingNotes, (*view).courseNotes, rotator.rotationNotes, (*view).alarmNotes, (*view).queueNotes},
		Rules: []rule{
			damagedRecords,
			olderGeneration,
			keys,
			appliedSpec,
			roster,
			unfinishedSwaps,
			rotator.expiredAuthorities,
			renewals,
			recordVersions,
			stages.Advance,
			lostNodes,
			retirements,
			hostComponents,
			leftovers,
			prune,
			clusterAnswers,
			bootstrapEnd,
			membership,
			alarms,
			addons,
			nodeMarks,
			uncordon,
			After(restoreEnd, membership),
			ready,
			leadership,
			rotate,
			After(userAddons, membership, addons, nodeMarks, uncordon, ready, rotate),
		},
		Prepare:        (*view).behindFloor,
		Finally:        append(proofs(rotator), (*view).awaitPaths),
		Warnings:       []noter{(*view).policyNotes},
		Assessments:    []assessment{assessArtifacts, assessPredictedDrains, assessInstall, assessStaging, assessUpgrade},
		DefersFailures: true,
	}
	if o.Selector != nil {
		phase.Rules = []rule{
			damagedRecords, olderGeneration, keys, appliedSpec, roster, unfinishedSwaps, renewals, recordVersions, lostNodes, retirements,
			hostComponents, leftovers, clusterAnswers, bootstrapEnd, alarms, addons, nodeMarks, uncordon, ready, leadership,
		}
	}
	return phase
}

// proofs are what must hold before a run for the whole file exits 0.
func proofs(rotator Rotator) []rule {
	return []rule{
		Require(hostsDone),
		Require(clusterReadable),
		Require((*view).muteDaemons, (*view).courseUnfinished, rotator.rotationUnfinished),
		Require(addonsDone),
	}
}

// operation leads up to an apply's own phase: first hosts that have lost their ledger get a new one, and then kubeadm's are claimed.
func (o Options) operation(last Phase) Operation {
	phases := []Phase{{
		While:          (*view).rebuilding,
		Notes:          last.Notes,
		Checks:         []check{oneCluster},
		Rules:          []rule{rebuilds},
		Finally:        proofs(Rotator{}),
		Warnings:       last.Warnings,
		Assessments:    last.Assessments,
		DefersFailures: true,
	}}
	if o.Adopt {
		claims := &Claims{}
		phases = append(phases, Phase{
			While:       (*view).claiming,
			Notes:       last.Notes,
			Checks:      []check{claims.Fit, fitHosts, supportedChange, fitRuntimes, fitAdoption},
			Rules:       []rule{claims.Claim},
			Finally:     proofs(Rotator{}),
			Warnings:    []noter{claims.Losses, (*view).policyNotes},
			Assessments: []assessment{assessArtifacts, assessPredictedDrains},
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
func (o Operation) noting(n noter) Operation {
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
		Notes:       []noter{(*view).notes},
		Checks:      []check{noOtherCluster, fitHosts, fitRuntimes, mountedFlagFiles, reachableVersions, uncorrupted, fitAdoption},
		Remarks:     []noter{(*view).pendingNotes, (*view).alarmNotes, (*view).queueNotes},
		Rules:       []rule{damagedRecords, unfinishedSwaps, hostComponents},
		Assessments: []assessment{assessArtifacts, assessEdits, assessStaging},
	}}}
}

// ForRestart restarts one process, host by host.
func ForRestart(r *RestartRequest, allow Allow) Operation {
	rules := []rule{damagedRecords, olderGeneration, appliedSpec, unfinishedSwaps, renewals, r.Record, hostComponents}
	if len(r.Hosts) == 0 {
		rules = []rule{damagedRecords, olderGeneration, unfinishedSwaps, renewals} // nothing of the file is carried out, so it is not stored
	}
	return Operation{Scope: r.Scope(), Policy: Policy{Allow: allow, NeedsCluster: true}, Preflight: restartFlagFiles, Phases: []Phase{{
		Notes: []noter{(*view).notes},
		Checks: []check{
			oneCluster, fitHosts, supportedChange, fitLostRecords, fitRuntimes, mountedFlagFiles, knownVersions, r.KeepsVersions,
			Rotator{}.fitKeys, uncorrupted, fitAdoption, allowedPolicies,
		},
		Remarks:     []noter{(*view).pendingNotes, (*view).alarmNotes, (*view).queueNotes},
		Rules:       rules,
		Prepare:     (*view).behindFloor,
		Finally:     []rule{Require(hostsDone)},
		Warnings:    []noter{(*view).policyNotes},
		Assessments: []assessment{assessPredictedDrains, assessEdits},
	}}}
}

// ForRemoval takes one node out of the cluster.
func ForRemoval(node spec.Node, allow Allow) Operation {
	return Operation{Scope: removalScope(node), Policy: Policy{Allow: allow, NeedsCluster: true, SkipsUserGate: true}, Phases: []Phase{{
		Notes:       []noter{(*view).notes},
		Checks:      []check{oneCluster, fitHosts, supportedNodeChange, uncorrupted},
		Remarks:     []noter{(*view).pendingNotes, (*view).alarmNotes, (*view).queueNotes},
		Rules:       []rule{damagedRecords, olderGeneration, unfinishedSwaps, roster, hostComponents, clusterAnswers, removal, addons},
		Finally:     []rule{Require(hostsDone), Require(clusterReadable)},
		Assessments: []assessment{assessPredictedDrains},
	}}}
}

// ForRelease first makes the hosts do without Slipway, and then lets them go.
func ForRelease() Operation {
	phase := applyPhase(Options{}, Rotator{})
	phase.Checks = append(phase.Checks, fitRelease)
	phase.Rules = []rule{damagedRecords, unfinishedSwaps, renewals, hostComponents, clusterAnswers, addons, After(releaseMarks, addons)}
	phase.Assessments, phase.DefersFailures = []assessment{assessArtifacts, assessPredictedDrains}, false
	return Operation{Policy: Policy{HandsOver: true}, Phases: []Phase{
		{While: (*view).letsGo, Notes: []noter{heldHosts}, Rules: []rule{letGo}, IgnoresQuorum: true},
		phase,
	}}
}

// ForServe keeps the cluster as it was applied, with nobody at hand. It leaves members, versions, rotations and add-ons to a person.
func ForServe(allow Allow) Operation {
	return Operation{Policy: Policy{Allow: allow, Unattended: true}, Phases: []Phase{{
		Notes: []noter{(*view).notes},
		Checks: []check{
			fitUnattended, oneCluster, fitHosts, supportedChange, fitLostRecords, fitRuntimes, fitUpgrade, Rotator{}.fitKeys, uncorrupted, fitAdoption,
		},
		Remarks: []noter{(*view).pendingNotes, (*view).courseNotes, Rotator{}.rotationNotes, (*view).alarmNotes, (*view).queueNotes},
		Rules: []rule{
			damagedRecords, olderGeneration, keys, appliedSpec, roster, unfinishedSwaps, renewals, lostNodes,
			retirements, hostComponents, leftovers, readable, alarms, addons, nodeMarks, uncordon,
		},
		Filter:   (*view).unattended,
		Prepare:  (*view).behindFloor,
		Warnings: []noter{(*view).policyNotes},
	}}}
}

// ForDefrag shrinks etcd's databases, and clears a NOSPACE alarm.
func ForDefrag(allow Allow) Operation {
	return Operation{Policy: Policy{Allow: allow}, Reads: HostsAndEtcd, Phases: []Phase{{
		Checks:  []check{FirstOf((*view).strangers, readableEtcd)},
		Remarks: []noter{spaceNotes},
		Rules:   []rule{compactHistory, defragmentMembers, clearAlarm},
	}}}
}

// ForBackup writes a backup, and removes old ones.
func ForBackup(r BackupRequest) Operation {
	return Operation{Reads: HostsAndEtcd, Phases: []Phase{{
		Checks: []check{(*view).strangers},
		Rules:  []rule{r.Take, r.Retain},
	}}}
}

// ForDestroy takes the cluster off its hosts.
func ForDestroy(r *DestroyRequest) Operation {
	return Operation{Reads: HostsOnly, Phases: []Phase{{
		Notes:         []noter{r.Notes},
		Checks:        []check{r.Fit},
		Rules:         []rule{r.Mark, r.Clean},
		IgnoresQuorum: true,
	}}}
}
