package planner

import (
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/gate"
)

// Planner plans one operation toward one goal. It is not safe for concurrent use.
type Planner struct {
	*desired.Viewer
	operation Operation
}

// New returns a planner.
func New(goal plan.Goal, operation Operation) *Planner {
	return &Planner{desired.NewViewer(goal, operation.Scope, operation.Policy), operation}
}

// Reads says which facts the planner needs.
func (p *Planner) Reads() plan.Facts { return p.operation.Reads }

// IsWorker says that the file lists a worker at an address.
func (p *Planner) IsWorker(addr netip.Addr) bool {
	return slices.ContainsFunc(p.Source.Goal.Cluster.Nodes, func(n clusterfile.Node) bool {
		return n.IP() == addr && n.Role == clusterfile.Worker
	})
}

// Next returns the steps that may start beside those that are running. With
// neither steps nor refusals, and none running or failed, the goal is reached. A host's facts
// must not be edited once they have been passed in: replace them.
func (p *Planner) Next(s state.Cluster, run plan.Run) plan.Decision {
	d := p.decide(s, run)
	if len(run.Failed) > 0 && len(d.Steps)+len(run.Running) == 0 {
		d = p.afterEdits(p.NewView(s, run))
	}
	inRollout := slices.ContainsFunc(run.Running, plan.Step.Rolls) || slices.ContainsFunc(run.Done, plan.Step.Rolls)
	for i := range d.Steps {
		d.Steps[i].DoneBefore, d.Steps[i].InRollout = len(run.Done), inRollout
	}
	return d
}

func (p *Planner) decide(s state.Cluster, run plan.Run) plan.Decision {
	v := p.NewView(s, run)
	phase := p.operation.phase(v)
	d := plan.Decision{Notes: gather(v, phase.Notes), Refusals: gather(v, phase.Checks)}
	if !phase.IgnoresQuorum {
		d.Quorum = v.Quorum()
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
		var deferred []plan.Note
		proposed, deferred = phase.Filter(v, proposed)
		d.Notes = append(d.Notes, deferred...)
	}
	d.Steps, d.Refusals = gate.Admit(v, pastFailures(v, proposed))
	d.Steps = slices.DeleteFunc(d.Steps, v.Run.Defers) // the gate has steps of its own
	d.Gated = len(d.Refusals) > 0
	if phase.Prepare != nil {
		d.Steps = phase.Prepare(v, d.Steps)
	}
	d.Refresh = gate.HostsToRefresh(v, d.Steps)
	if idle := len(d.Steps)+len(d.Refusals)+len(run.Running)+len(run.Failed) == 0; idle {
		d.Steps, d.Refusals = propose(v, phase.Finally)
	}
	return d
}

// propose asks each rule in turn, until one refuses or holds back those after it.
func propose(v *desired.View, rules []Rule) (proposed []plan.Step, _ []plan.Refusal) {
	for _, rule := range rules {
		verdict := rule(v)
		if len(verdict.Refusals) > 0 {
			return nil, verdict.Refusals
		}
		for _, step := range verdict.Steps {
			if !v.Busy[step.Key()] && !v.Disrupted[step.Host] {
				proposed = append(proposed, step)
			}
		}
		if verdict.Hold {
			break
		}
	}
	return proposed, nil
}

// Assess predicts the run, and adds what the operation's costly checks find. Those call inquire only if they must.
func (p *Planner) Assess(s state.Cluster, inquire func(plan.Inquiry) plan.Answers) (plan.Decision, error) {
	d, err := p.Predict(s)
	if err != nil {
		return d, err
	}
	v := p.NewView(s, plan.Run{})
	for _, assess := range p.operation.phase(v).Assessments {
		assess(v, &d, inquire)
	}
	if len(v.Prunes) > 0 { // the drains now have pods to name
		var again plan.Decision
		again, err = p.Predict(s)
		d.Steps = again.Steps
	}
	p.nameFallbacks(s, d.Steps)
	return d, err
}

// Preflight adds to a prediction what is wrong with the hosts, and also returns the warnings among that.
func (p *Planner) Preflight(s state.Cluster, d *plan.Decision, inspect func(plan.Inspection) plan.Inspected) []plan.Note {
	if p.operation.Preflight == nil {
		return nil
	}
	return p.operation.Preflight(p.NewView(s, plan.Run{}), d, inspect)
}

// Predict runs the loop on the steps' declared effects, and returns every step
// on the way to the goal.
func (p *Planner) Predict(s state.Cluster) (plan.Decision, error) {
	s = s.Clone()
	var whole plan.Decision
	var progress plan.Progress
	first := p.NewView(s, plan.Run{})
	warnings := gather(first, p.operation.phase(first).Warnings)
	down := first.Bootstrapped && first.ServingWithout(nil).Members == 0
	for round := 0; ; round++ {
		d := p.Next(s, plan.Run{Done: whole.Steps})
		if round == 0 {
			whole.Quorum = d.Quorum
		}
		if len(d.Steps) == 0 {
			whole.Notes, whole.Refusals = slices.Concat(warnings, d.Notes), d.Refusals
			// Who serves once etcd is back is a guess, which must not stand in the way of bringing it back.
			if down && d.Gated && p.NewView(s, plan.Run{}).ServingWithout(nil).Members > 0 {
				whole.Open = true
				guess := d.Refusals[0]
				message := "what follows can be planned only once etcd is back, and may take another run. " +
					"As far as can be seen now: " + guess.Reason
				whole.Refusals = nil
				whole.Notes = append(whole.Notes, plan.Note{Code: plan.CodeDeferred, Node: guess.Node, Message: message})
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

// Halts says that the rollout must not go on if a host rejects the step. A repair or a renewal that fails
// with nobody at hand says nothing about the cluster file, and is tried again.
func (p *Planner) Halts(step plan.Step) bool {
	return !p.operation.Policy.Unattended || !step.Repairs() && !step.Disruption.Renews
}
