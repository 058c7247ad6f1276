package plan

import "slices"

// Rule returns steps, refusals or nothing. It returns nothing once the observed state is right.
type Rule func(*View) Verdict

// hasWork says that a rule has steps to offer.
func (r Rule) hasWork(v *View) bool { return len(r(v).steps) > 0 }

// Check can only refuse.
type Check func(*View) []Refusal

// Noter says what the operator should know.
type Noter func(*View) []Note

// Assessment adds to a prediction what is too costly to find out in each round, or what the run itself changes for a while.
type Assessment func(v *View, d *Decision, inquire func(Inquiry) Answers)

// Operation is all that tells one command's planning from another's. No rule knows which one it serves.
type Operation struct {
	Scope  Scope
	Policy Policy
	Reads  Facts
	// Phases are in order. The first that applies decides a round, and the last always applies.
	Phases []Phase
	// Preflight, unless nil, surveys the hosts before the run. It returns the warnings that it has added to the prediction.
	Preflight func(v *View, d *Decision, inspect func(Inspection) Inspected) []Note
}

// Facts says what must be observed for an operation.
type Facts int

// What an operation reads.
const (
	// Everything is the hosts, etcd, the API and the add-ons.
	Everything Facts = iota
	// HostsAndEtcd has the size of each member's database too. The API may be down.
	HostsAndEtcd
	// HostsOnly needs no cluster to be running.
	HostsOnly
)

// Phase is a part of an operation that has checks and rules of its own.
type Phase struct {
	// While says that the phase applies.
	While func(*View) bool

	// Notes are given in any case.
	Notes []Noter
	// Checks all run, so that every obstacle is named at once.
	Checks []Check
	// Remarks are given once the checks have passed.
	Remarks []Noter
	// Rules are asked in turn, until one holds back those after it.
	Rules []Rule
	// Filter, unless nil, defers some of the proposed steps, and has a note for each.
	Filter func(*View, []Step) ([]Step, []Note)
	// Prepare, unless nil, puts steps that must come first in the place of some that the gate has admitted.
	Prepare func(*View, []Step) []Step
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

func (o Operation) phase(v *View) Phase {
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
	return func(v *View) Verdict {
		answer := r(v)
		if len(answer.steps)+len(answer.refusals) > 0 && slices.ContainsFunc(others, func(other Rule) bool { return other.hasWork(v) }) {
			return Verdict{}
		}
		return answer
	}
}

// FirstOf returns a check that stops at the first to refuse, whose refusal explains those of the others.
func FirstOf(checks ...Check) Check {
	return func(v *View) []Refusal {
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
	return func(v *View) Verdict { return Verdict{refusals: gather(v, checks)} }
}

func gather[F ~func(*View) []T, T any](v *View, sources []F) (all []T) {
	for _, source := range sources {
		all = append(all, source(v)...)
	}
	return all
}
