package planner

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// Rule returns steps, refusals or nothing. It returns nothing once the observed state is right.
type Rule func(*desired.View) plan.Verdict

// HasWork says that a rule has steps to offer.
func (r Rule) HasWork(v *desired.View) bool { return len(r(v).Steps) > 0 }

// Check can only refuse.
type Check func(*desired.View) []plan.Refusal

// Noter says what the operator should know.
type Noter func(*desired.View) []plan.Note

// Assessment adds to a prediction what is too costly to find out in each round, or what the run itself changes for a while.
type Assessment func(v *desired.View, d *plan.Decision, inquire func(plan.Inquiry) plan.Answers)

// Operation is all that tells one command's planning from another's. No rule knows which one it serves.
type Operation struct {
	Scope  plan.Scope
	Policy plan.Policy
	Reads  plan.Facts
	// Phases are in order. The first that applies decides a round, and the last always applies.
	Phases []Phase
	// Preflight, unless nil, surveys the hosts before the run. It returns the warnings that it has added to the prediction.
	Preflight func(v *desired.View, d *plan.Decision, inspect func(plan.Inspection) plan.Inspected) []plan.Note
}

// Phase is a part of an operation that has checks and rules of its own.
type Phase struct {
	// While says that the phase applies.
	While func(*desired.View) bool

	// Notes are given in any case.
	Notes []Noter
	// Checks all run, so that every obstacle is named at once.
	Checks []Check
	// Remarks are given once the checks have passed.
	Remarks []Noter
	// Rules are asked in turn, until one holds back those after it.
	Rules []Rule
	// Filter, unless nil, defers some of the proposed steps, and has a note for each.
	Filter func(*desired.View, []plan.Step) ([]plan.Step, []plan.Note)
	// Prepare, unless nil, puts steps that must come first in the place of some that the gate has admitted.
	Prepare func(*desired.View, []plan.Step) []plan.Step
	// Finally are asked once nothing is left to do, so that rules which all wait for each other do not pass as done.
	Finally []Rule

	// Warnings and Assessments count only for the phase that a run begins in, and are part of its plan.
	Warnings    []Noter
	Assessments []Assessment

	// DefersFailures says that a failed step may be tried again after the file's edits, one of which may be its fix.
	DefersFailures bool
	// IgnoresQuorum says that etcd's quorum means nothing here, and is not shown.
	IgnoresQuorum bool
}

func (o Operation) phase(v *desired.View) Phase {
	last := len(o.Phases) - 1
	for _, phase := range o.Phases[:last] {
		if phase.While(v) {
			return phase
		}
	}
	return o.Phases[last]
}

// After returns a rule that waits while any of the others has work.
func After(r Rule, others ...Rule) Rule {
	return func(v *desired.View) plan.Verdict {
		verdict := r(v)
		if len(verdict.Steps)+len(verdict.Refusals) > 0 && slices.ContainsFunc(others, func(other Rule) bool { return other.HasWork(v) }) {
			return plan.Verdict{}
		}
		return verdict
	}
}

// FirstOf returns a check that stops at the first to refuse, whose refusal explains those of the others.
func FirstOf(checks ...Check) Check {
	return func(v *desired.View) []plan.Refusal {
		for _, c := range checks {
			if refusals := c(v); len(refusals) > 0 {
				return refusals
			}
		}
		return nil
	}
}

// Require returns a rule that refuses what any of the checks does.
func Require(checks ...Check) Rule {
	return func(v *desired.View) plan.Verdict { return plan.Verdict{Refusals: gather(v, checks)} }
}

func gather[F ~func(*desired.View) []T, T any](v *desired.View, sources []F) (all []T) {
	for _, source := range sources {
		all = append(all, source(v)...)
	}
	return all
}
