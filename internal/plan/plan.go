package plan

import (
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Verdict is a rule's answer. The zero value means that it is satisfied, or has
// nothing to offer yet.
type Verdict struct {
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

// Has says that a step with a key has been done.
func (r Run) Has(key Key) bool {
	return slices.ContainsFunc(r.Done, func(s Step) bool { return s.Key() == key })
}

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
	// Refresh are the hosts whose facts must be fresh before Steps stop anything. Nil stands for all.
	Refresh []netip.Addr
	// Open says that a prediction ends where etcd is back, and that more may follow.
	Open bool
	// Retries says that Run.Failed no longer counts: those steps are tried again, or are not needed any more.
	Retries bool
	// gated says that the refusal is the safety gate's.
	gated bool
}

// Planner plans one operation toward one goal. It is not safe for concurrent use.
type Planner struct {
	*Viewer
	operation Operation
}

// New returns a planner.
func New(goal Goal, operation Operation) *Planner {
	return &Planner{newViewer(goal, operation.Scope, operation.Policy), operation}
}

// Reads says which facts the planner needs.
func (p *Planner) Reads() Facts { return p.operation.Reads }

// IsWorker says that the file lists a worker at an address.
func (p *Planner) IsWorker(addr netip.Addr) bool {
	return slices.ContainsFunc(p.source.goal.Cluster.Nodes, func(n spec.Node) bool { return n.IP() == addr && n.Role == spec.Worker })
}

// Next returns the steps that may start beside those that are running. With
// neither steps nor refusals, and none running or failed, the goal is reached. A host's facts
// must not be edited once they have been passed in: replace them.
func (p *Planner) Next(s state.Cluster, run Run) Decision {
	d := p.decide(s, run)
	if len(run.Failed) > 0 && len(d.Steps)+len(run.Running) == 0 {
		d = p.afterEdits(p.newView(s, run))
	}
	inRollout := slices.ContainsFunc(run.Running, Step.Rolls) || slices.ContainsFunc(run.Done, Step.Rolls)
	for i := range d.Steps {
		d.Steps[i].DoneBefore, d.Steps[i].InRollout = len(run.Done), inRollout
	}
	return d
}

func (p *Planner) decide(s state.Cluster, run Run) Decision {
	v := p.newView(s, run)
	phase := p.operation.phase(v)
	d := Decision{Notes: gather(v, phase.Notes), Refusals: gather(v, phase.Checks)}
	if !phase.IgnoresQuorum {
		d.Quorum = v.quorum()
	}
	if len(d.Refusals) > 0 {
		return d
	}
	d.Notes = append(d.Notes, gather(v, phase.Remarks)...)
	proposed, refusals := propose(v, phase.Rules)
	if d.Refusals = refusals; len(refusals) > 0 {
		return d
	}
	if phase.Filter != nil {
		var deferred []Note
		proposed, deferred = phase.Filter(v, proposed)
		d.Notes = append(d.Notes, deferred...)
	}
	d.Steps, d.Refusals = admit(v, pastFailures(v, proposed))
	d.Steps = slices.DeleteFunc(d.Steps, v.isDeferred) // the gate has steps of its own
	d.gated = len(d.Refusals) > 0
	if phase.Prepare != nil {
		d.Steps = phase.Prepare(v, d.Steps)
	}
	d.Refresh = hostsToRefresh(v, d.Steps)
	if idle := len(d.Steps)+len(d.Refusals)+len(run.Running)+len(run.Failed) == 0; idle {
		d.Steps, d.Refusals = propose(v, phase.Finally)
	}
	return d
}

// propose asks each rule in turn, until one refuses or holds back those after it.
func propose(v *View, rules []Rule) (proposed []Step, _ []Refusal) {
	for _, rule := range rules {
		answer := rule(v)
		if len(answer.refusals) > 0 {
			return nil, answer.refusals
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
	return proposed, nil
}

// Assess predicts the run, and adds what the operation's costly checks find. Those call inquire only if they must.
func (p *Planner) Assess(s state.Cluster, inquire func(Inquiry) Answers) (Decision, error) {
	d, err := p.Predict(s)
	if err != nil {
		return d, err
	}
	v := p.newView(s, Run{})
	for _, assess := range p.operation.phase(v).Assessments {
		assess(v, &d, inquire)
	}
	if len(v.prunes) > 0 { // the drains now have pods to name
		var again Decision
		again, err = p.Predict(s)
		d.Steps = again.Steps
	}
	p.nameFallbacks(s, d.Steps)
	return d, err
}

// Preflight adds to a prediction what is wrong with the hosts, and also returns the warnings among that.
func (p *Planner) Preflight(s state.Cluster, d *Decision, inspect func(Inspection) Inspected) []Note {
	if p.operation.Preflight == nil {
		return nil
	}
	return p.operation.Preflight(p.newView(s, Run{}), d, inspect)
}

// Predict runs the loop on the steps' declared effects, and returns every step
// on the way to the goal.
func (p *Planner) Predict(s state.Cluster) (Decision, error) {
	s = s.Clone()
	var whole Decision
	var progress Progress
	first := p.newView(s, Run{})
	losses, down := gather(first, p.operation.phase(first).Warnings), first.bootstrapped && first.servingWithout(nil).members == 0
	for round := 0; ; round++ {
		d := p.Next(s, Run{Done: whole.Steps})
		if round == 0 {
			whole.Quorum = d.Quorum
		}
		if len(d.Steps) == 0 {
			whole.Notes, whole.Refusals = slices.Concat(losses, d.Notes), d.Refusals
			// Who serves once etcd is back is a guess, which must not stand in the way of bringing it back.
			if down && d.gated && p.newView(s, Run{}).servingWithout(nil).members > 0 {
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
			step.Predict(&s)
			if h := s.Hosts[step.Host].Get(); h != nil {
				s.Hosts[step.Host] = state.Observed(new(*h), nil) // new facts, to be compared anew
			}
		}
		whole.Steps = append(whole.Steps, d.Steps...)
	}
}
