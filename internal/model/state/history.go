package state

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The bounds of the history, which keep its changes well under 1 MiB.
const (
	maxRuns  = 200
	maxText  = 500
	maxNodes = 20
	// maxRoutine keeps what happens by itself, or node by node, from pushing every change out.
	maxRoutine = 20
	// The last detailedRuns keep up to maxSteps of their steps.
	detailedRuns = 30
	maxSteps     = 50
	maxStepText  = 120
	// Credentials are counted apart: the newest stay, and of the others those that end last.
	newestCredentials  = 100
	lastingCredentials = 900
)

var routine = []string{"backup", "serve", UpkeepCommand, string(Reboot), string(Repair)}

// clockTolerance is how far apart two clocks may be that are both taken to be right.
const clockTolerance = 5 * time.Minute

// InFuture says that a date is so far after now that one of the two clocks was wrong.
func InFuture(date, now time.Time) bool { return date.Sub(now) > clockTolerance }

// MergeHistory joins copies of the history, oldest run first. A run that one copy
// saw end is taken from that copy.
func MergeHistory(copies ...[]Run) []Run {
	byID := map[string]Run{}
	for _, run := range slices.Concat(copies...) {
		if known, seen := byID[run.ID]; !seen || known.Result == Unfinished {
			byID[run.ID] = run.bounded()
		}
	}
	changes, credentials := SplitHistory(slices.SortedFunc(maps.Values(byID), oldestFirst))
	runs := slices.Concat(keptChanges(changes), keptCredentials(credentials))
	slices.SortFunc(runs, oldestFirst)
	return runs
}

func oldestFirst(a, b Run) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) }

// SplitHistory parts the runs that issued a credential from the others.
func SplitHistory(runs []Run) (changes, credentials []Run) {
	for _, run := range runs {
		if run.Credential == nil {
			changes = append(changes, run)
		} else {
			credentials = append(credentials, run)
		}
	}
	return changes, credentials
}

// keptCredentials lets no number of short-lived credentials push out one that outlasts them.
func keptCredentials(runs []Run) []Run {
	older := runs[:max(0, len(runs)-newestCredentials)]
	slices.SortStableFunc(older, func(a, b Run) int { return a.Credential.Expires.Compare(b.Credential.Expires) })
	return runs[max(0, len(older)-lastingCredentials):]
}

func keptChanges(runs []Run) []Run {
	seen := map[string]int{}
	for i, run := range slices.Backward(runs) {
		if verb, _, _ := strings.Cut(run.Command, " "); slices.Contains(routine, verb) {
			if seen[verb]++; seen[verb] > maxRoutine {
				runs = slices.Delete(runs, i, i+1)
			}
		}
	}
	for i := range len(runs) - detailedRuns {
		runs[i].Steps = nil
	}
	return runs[max(0, len(runs)-maxRuns):]
}

func (r Run) bounded() Run {
	r.Command, r.Message, r.Error = Clip(r.Command), Clip(r.Message), Clip(r.Error)
	steps := slices.Clone(r.Steps)
	if len(steps) > maxSteps {
		slices.SortStableFunc(steps, func(a, b StepTime) int { return cmp.Compare(b.Seconds, a.Seconds) })
		steps = steps[:maxSteps]
	}
	for i := range steps {
		steps[i].What = clip(steps[i].What, maxStepText)
	}
	r.Steps = steps
	if len(r.Nodes) > maxNodes {
		r.Nodes = append(slices.Clone(r.Nodes[:maxNodes-1]), "and "+strconv.Itoa(len(r.Nodes)-maxNodes+1)+" more")
	}
	return r
}

// Clip shortens a text that goes into a record.
func Clip(text string) string { return clip(text, maxText) }

func clip(text string, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit-3], "") + "..."
	}
	return text
}
