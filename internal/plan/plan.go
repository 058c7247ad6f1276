package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/adopt"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// checks can only refuse. All of them run, so every obstacle is named at once.
var checks = []func(*view) []Refusal{
	fitUnattended,
	oneCluster,
	fitHosts,
	supportedChange,
	fitLostRecords,
	fitRuntimes,
	mountedFlagFiles,
	fitUpgrade,
	fitKeys,
	quietForUpgrade,
	uncorrupted,
	fitAdoption,
	fitRelease,
	fitAddons,
	allowedPolicies,
}

// seedChecks and seedRules serve a restore until a host has its data.
var (
	seedChecks = []func(*view) []Refusal{fitRestore, fitHosts, fitRuntimes}
	seedRules  = []rule{unfinishedSwaps, seed}
)

// claimChecks and claimRules serve an adoption until each of kubeadm's hosts has an identity.
var (
	claimChecks = []func(*view) []Refusal{fitClaims, fitHosts, supportedChange, fitRuntimes, fitAdoption}
	claimRules  = []rule{claims}
)

// rebuildChecks and rebuildRules serve an apply until each of the cluster's hosts has a ledger.
var (
	rebuildChecks = []func(*view) []Refusal{oneCluster}
	rebuildRules  = []rule{rebuilds}
)

// rules is the product's table of contents. Each is asked in turn, until one
// holds back those after it.
var rules = []rule{
	damagedRecords,
	olderGeneration,
	keys,
	appliedSpec,
	roster,
	unfinishedSwaps,
	expiredAuthorities,
	renewals,
	course,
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
	restoreEnd,
	readiness,
	leadership,
	rotation,
	userAddons,
}

// restartRules serve slipway restart.
var restartRules = []rule{damagedRecords, olderGeneration, appliedSpec, unfinishedSwaps, renewals, requests, hostComponents}

// removalRules serve slipway remove.
var removalRules = []rule{damagedRecords, olderGeneration, unfinishedSwaps, roster, hostComponents, clusterAnswers, removal, addons}

// releaseRules serve slipway release until the hosts can do without Slipway.
var releaseRules = []rule{damagedRecords, unfinishedSwaps, renewals, hostComponents, clusterAnswers, addons, releaseMarks}

type rule func(*view) verdict

// verdict is a rule's answer. The zero value means that it is satisfied, or has
// nothing to offer yet.
type verdict struct {
	steps    []Step
	refusals []Refusal
	// hold keeps later rules from being asked.
	hold bool
}

// Run is what this run has done so far. It only paces the rollout: what is
// needed follows from observed state alone.
type Run struct {
	Running []Step
	// Done is in the order in which they ended.
	Done []Step
	// Failed are the steps that are set aside. The run has failed unless a decision retries them.
	Failed []Step
}

// Planner plans toward one goal. It remembers only what it has rendered, when it began, and the pods that its plan named.
type Planner struct {
	goal Goal
	// began has each host's time when it was first seen.
	began map[netip.Addr]time.Time
	// nodeless has the hosts that then had no Node.
	nodeless map[netip.Addr]bool
	renderer Renderer
	rendered map[netip.Addr][]*rendering
	addons   addonRendering
	// secrets is the digest of the file's, once it has been needed.
	secrets *string
	// members is the file without its removed nodes, which are gone.
	members *spec.Cluster
	gone    map[netip.Addr]bool
	// contents holds each rendered file by digest, so that steps need not.
	contents map[string][]byte
	readings map[*state.Kubeadm]adopt.Reading

	// prunes has, by node, the pods without a controller that the plan has named for its drains.
	prunes map[string][]string

	lastPeers  []string
	unreported unreported
}

// New returns a planner. It is not safe for concurrent use.
func New(goal Goal) *Planner { return NewWith(goal, &direct{}) }

// NewWith returns a planner that has r render for it.
func NewWith(goal Goal, r Renderer) *Planner {
	return &Planner{
		goal: goal, began: map[netip.Addr]time.Time{}, nodeless: map[netip.Addr]bool{}, renderer: r, rendered: map[netip.Addr][]*rendering{},
		contents: map[string][]byte{}, readings: map[*state.Kubeadm]adopt.Reading{}, unreported: unreported{},
	}
}

// Content returns the bytes of a file that a step refers to.
func (p *Planner) Content(digest string) []byte { return p.contents[digest] }

// Decision is one round's answer.
type Decision struct {
	// Steps can all start now.
	Steps []Step
	// Refusals forbid any further step.
	Refusals []Refusal
	Notes    []Note
	// Quorum is nil before the cluster is bootstrapped.
	Quorum *Quorum
	// Downgrades names what goes back to an older version. Only Assess fills it in.
	Downgrades []string
	// Witnesses are the hosts whose facts must be fresh before Steps stop anything. Nil stands for all.
	Witnesses []netip.Addr
	// Open says that a prediction ends where etcd is back, and that more may follow.
	Open bool
	// Retries says that Run.Failed no longer counts: those steps are tried again, or are not needed any more.
	Retries bool
	// gated says that the refusal is the safety gate's.
	gated bool
}

// Next returns the steps that may start beside those that are running. With
// neither steps nor refusals, and none running or failed, the goal is reached. A host's facts
// must not be edited once they have been passed in: replace them.
func (p *Planner) Next(s state.Cluster, run Run) Decision {
	d := p.decide(s, run)
	if len(run.Failed) > 0 && len(d.Steps)+len(run.Running) == 0 {
		d = p.newView(s, run).afterEdits()
	}
	inRollout := slices.ContainsFunc(run.Running, Step.Rolls) || slices.ContainsFunc(run.Done, Step.Rolls)
	for i := range d.Steps {
		d.Steps[i].doneBefore, d.Steps[i].inRollout = len(run.Done), inRollout
	}
	return d
}

func (p *Planner) decide(s state.Cluster, run Run) Decision {
	v := p.newView(s, run)
	d := Decision{Notes: append(v.notes(), v.keyWarnings()...), Quorum: v.quorum()}
	checks, rules, usual := checks, p.goal.rules(), false
	switch {
	case v.letsGo():
		return v.letGo()
	case v.seeding():
		checks, rules = seedChecks, seedRules
	case v.rebuilding():
		checks, rules = rebuildChecks, rebuildRules
	case v.claiming():
		checks, rules = claimChecks, claimRules
	default:
		usual = true
	}
	for _, check := range checks {
		d.Refusals = append(d.Refusals, check(v)...)
	}
	if len(d.Refusals) > 0 {
		return d
	}
	if usual {
		d.Notes = slices.Concat(d.Notes, v.pendingNotes(), v.courseNotes(), v.rotationNotes(), v.alarmNotes(), v.queueNotes())
	}
	var proposed []Step
	for _, rule := range rules {
		answer := rule(v)
		if len(answer.refusals) > 0 {
			d.Refusals = answer.refusals
			return d
		}
		for _, step := range answer.steps {
			if !v.busy[step.Key()] && !v.disrupted[step.Host] {
				proposed = append(proposed, step)
			}
		}
		if answer.hold {
			break
		}
	}
	if p.goal.Unattended {
		var notes []Note
		proposed, notes = v.unattended(proposed)
		d.Notes = append(d.Notes, notes...)
	}
	d.Steps, d.Refusals = gate(v, v.pastFailures(proposed))
	d.Steps = slices.DeleteFunc(d.Steps, v.isSetAside) // the gate has steps of its own
	if d.gated = len(d.Refusals) > 0; usual {
		d.Steps = v.behindFloor(d.Steps)
	}
	d.Witnesses = v.witnesses(d.Steps)
	if len(d.Steps)+len(d.Refusals)+len(run.Running)+len(run.Failed) == 0 && !p.goal.StageOnly && !p.goal.Unattended {
		if d.Refusals = v.unfinished(); len(d.Refusals) == 0 && usual && !p.goal.narrow() {
			d.Steps = v.awaitPaths()
		}
	}
	return d
}

// unfinished keeps rules that all wait for each other from passing as done.
func (v *view) unfinished() []Refusal {
	const remedy = "slipway status shows what is unhealthy"
	for _, h := range v.managed {
		if v.bootstrapped && !h.facts.EtcdData && v.isVoter(h) && v.state.Etcd.Get() == nil && !v.goal.narrow() {
			return []Refusal{v.noCopyFor(h)}
		}
		if names := v.unwanted(h); names != nil {
			return []Refusal{{CodeDrift, h.Name, fmt.Sprintf("%s still runs %s, which the file no longer has", h.Name, strings.Join(names, ", ")), "Run slipway apply first"}}
		}
		for _, c := range v.changes(h) {
			if v.inScope(c) && (!c.inOrder() && !v.deferred(h, c) || c.Name == component.Kubelet && v.lags(h) && !v.goal.narrow()) {
				return []Refusal{{CodeUnhealthy, h.Name, fmt.Sprintf("%s on %s is not in order, and no step can mend it", c.Name, h.Name), remedy}}
			}
		}
	}
	if cause := cmp.Or(v.state.Etcd.Cause(), v.state.API.Cause()); cause != nil && v.goal.Restart == nil {
		return []Refusal{{Code: CodeAPIUnavailable, Reason: "the cluster cannot be read: " + cause.Error(), Remedy: remedy}}
	}
	refusals := slices.Concat(v.muteDaemons(), v.courseUnfinished(), v.rotationUnfinished())
	if pending := v.pendingAddons(); len(pending) > 0 && len(refusals) == 0 {
		return []Refusal{{
			Code:   CodeUnhealthy,
			Reason: "the add-on " + pending[0].Name + " waits for the cluster, which no step can bring in order",
			Remedy: remedy,
		}}
	}
	return refusals
}

// Predict runs the loop on the steps' declared effects, and returns every step
// on the way to the goal.
func (p *Planner) Predict(s state.Cluster) (Decision, error) {
	s = s.Clone()
	var whole Decision
	var progress Progress
	first := p.newView(s, Run{})
	losses, down := append(first.claimNotes(), first.policyNotes()...), first.bootstrapped && first.rest(nil).members == 0
	for round := 0; ; round++ {
		d := p.Next(s, Run{Done: whole.Steps})
		if round == 0 {
			whole.Quorum = d.Quorum
		}
		if len(d.Steps) == 0 {
			whole.Notes, whole.Refusals = slices.Concat(losses, d.Notes), d.Refusals
			// Who serves once etcd is back is a guess, which must not stand in the way of bringing it back.
			if down && d.gated && p.newView(s, Run{}).rest(nil).members > 0 {
				whole.Open = true
				whole.Refusals, whole.Notes = nil, append(whole.Notes, Note{Code: CodeDeferred, Node: d.Refusals[0].Node, Message: "what follows can be planned only once etcd " +
					"is back, and may take another run. As far as can be seen now: " + d.Refusals[0].Reason})
			}
			return whole, nil
		}
		for _, step := range d.Steps {
			if err := progress.Admit(step); err != nil {
				return whole, err
			}
			step.predict(&s)
			if h := s.Hosts[step.Host].Get(); h != nil {
				s.Hosts[step.Host] = state.Observed(new(*h), nil) // new facts, to be compared anew
			}
		}
		whole.Steps = append(whole.Steps, d.Steps...)
	}
}
