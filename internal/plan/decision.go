package plan

import (
	"net/netip"
	"slices"
)

// Verdict is a rule's answer. The zero value means that it is satisfied, or has
// nothing to offer yet.
type Verdict struct {
	Steps    []Step
	Refusals []Refusal
	// Hold keeps later rules from being asked.
	Hold bool
}

// Run is what this run has done so far. It only paces the rollout: what is needed follows from the observed state alone.
type Run struct {
	Running []Step
	// Done is in the order in which they ended.
	Done []Step
	// Failed are the steps that are deferred. The run has failed unless a decision retries them.
	Failed []Step
}

// Has says that a step with a key has been done.
func (r Run) Has(key Key) bool {
	return slices.ContainsFunc(r.Done, func(s Step) bool { return s.Key() == key })
}

// Defers says that a step would repeat one that has failed in this run.
func (r Run) Defers(step Step) bool { return slices.ContainsFunc(r.Failed, step.Repeats) }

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
	// Gated says that the refusal is the safety gate's.
	Gated bool
}

// Quorum is how many of etcd's voters serve.
type Quorum struct {
	Voters  int `json:"voters"`
	Serving int `json:"serving"`
	// Margin is how many more can fail. It is negative without a quorum.
	Margin int `json:"margin"`
}

// Stop is how a run has failed.
type Stop struct {
	// Done are the steps that ended well, and Failed those that did not.
	Done, Failed []Step
	// Halted says why the applied spec must not be rolled out with nobody at hand, or is "".
	Halted string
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

// Diff is how one file or object changes, with secrets masked.
type Diff struct {
	Node string `json:"node"`
	Path string `json:"path"`
	// Unified is the hunks, without file headers, or a line that says why not.
	Unified string `json:"unified"`
}

// Offer is the verdict of a rule that has steps, and lets later rules offer theirs too.
func Offer(steps ...Step) Verdict { return Verdict{Steps: steps} }

// OfferFirst is the verdict of a rule whose steps, if it has any, must be done before any later rule is asked.
func OfferFirst(steps ...Step) Verdict { return Verdict{Steps: steps, Hold: len(steps) > 0} }
