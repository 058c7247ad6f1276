package summary

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// A visit is work on one host. A disruptive one has all that the host goes through before the next has its turn.
type visit struct {
	// node is empty for work on the cluster.
	node       string
	disruptive bool
	queued     bool
	batch      int
	// atOnce is the most hosts, with its own, that are disrupted at a time during it. It is zero outside a rollout.
	atOnce int
	deeds  []Deed
}

func visits(steps []plan.Step, describe func(plan.Step) []Deed) []visit {
	batchSizes := map[int]int{}
	for _, step := range steps {
		if step.Batch != 0 {
			batchSizes[step.Batch]++
		}
	}
	var all []visit
	for _, step := range steps {
		deeds := describe(step)
		if len(deeds) == 0 {
			continue
		}
		if begun := continuedBy(all, step); begun != nil {
			begun.deeds = appendDeeds(begun.deeds, deeds)
			continue
		}
		at := len(all)
		if deeds[0].mark == Binds && at > 0 && all[at-1].onlyDrained() {
			at-- // it comes between a host's drain and its restart, which are shown as one
		}
		all = slices.Insert(all, at, visit{step.Node, step.Disruptive(), step.OfQueue(), step.Batch, batchSizes[step.Batch], deeds})
	}
	return joinRepeatedTurns(all)
}

// joinRepeatedTurns makes one visit of a host's disruptive visits in a row, if another host goes through the
// same. Otherwise a restart that is followed by a removal would take two rows for each host.
func joinRepeatedTurns(all []visit) []visit {
	var turns [][]visit
	for i, v := range all {
		if sameTurn := i > 0 && v.disruptive && all[i-1].disruptive && all[i-1].node == v.node; sameTurn {
			turns[len(turns)-1] = append(turns[len(turns)-1], v)
		} else {
			turns = append(turns, []visit{v})
		}
	}
	var joined []visit
	for _, turn := range turns {
		repeats := func(other []visit) bool {
			return other[0].node != turn[0].node && slices.EqualFunc(turn, other, visit.sameDeeds)
		}
		if len(turn) == 1 || !slices.ContainsFunc(turns, repeats) {
			joined = append(joined, turn...)
			continue
		}
		whole := turn[0]
		for _, v := range turn[1:] {
			whole.deeds = appendDeeds(whole.deeds, v.deeds)
			whole.atOnce = max(whole.atOnce, v.atOnce)
		}
		joined = append(joined, whole)
	}
	return joined
}

func (v visit) sameDeeds(other visit) bool { return slices.EqualFunc(v.deeds, other.deeds, Deed.same) }

// continuedBy returns the visit of the latest batch that a step finishes, or nil.
func continuedBy(all []visit, step plan.Step) *visit {
	for i, v := range slices.Backward(all) {
		switch {
		case !v.disruptive || v.batch != all[len(all)-1].batch:
			return nil
		case v.node == step.Node && v.continuesWith(step):
			return &all[i]
		case v.batch == 0:
			return nil
		}
	}
	return nil
}

// continuesWith says that a step finishes what a host's turn began, as a restart does a drain.
func (v visit) continuesWith(step plan.Step) bool {
	tidiesUp := !step.Disruptive() && plan.Has[action.RemoveFiles](step)
	return step.Installs || tidiesUp || step.Disruptive() && v.onlyDrained()
}

func (v visit) onlyDrained() bool { return len(v.deeds) == 1 && v.deeds[0].Verb == drainVerb }

// appendDeeds makes one deed of neighbours with the same verb.
func appendDeeds(deeds, more []Deed) []Deed {
	deeds = slices.Clone(deeds)
	for _, deed := range more {
		if last := len(deeds) - 1; last >= 0 && deeds[last].takesObjectsOf(deed) {
			deeds[last].Objects = lists.Distinct(slices.Concat(deeds[last].Objects, deed.Objects))
			deeds[last].Causes = lists.Distinct(slices.Concat(deeds[last].Causes, deed.Causes))
		} else {
			deeds = append(deeds, deed)
		}
	}
	return deeds
}

func (d Deed) takesObjectsOf(other Deed) bool {
	return d.Verb == other.Verb && d.Noun == other.Noun && len(d.Objects) > 0
}

func (d Deed) same(other Deed) bool {
	return d.Verb == other.Verb && d.Noun == other.Noun && slices.Equal(d.Objects, other.Objects)
}
