package state

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The bounds of the history, which keep it well under 1 MiB.
const (
	maxRuns  = 200
	maxText  = 500
	maxNodes = 20
	// maxBackups keeps scheduled backups from pushing every change out.
	maxBackups = 20
)

// MergeHistory joins copies of the history, oldest run first. A run that one copy
// saw end is taken from that copy.
func MergeHistory(copies ...[]Run) []Run {
	byID := map[string]Run{}
	for _, run := range slices.Concat(copies...) {
		if known, seen := byID[run.ID]; !seen || known.Result == Unfinished {
			byID[run.ID] = run.bounded()
		}
	}
	runs := slices.SortedFunc(maps.Values(byID), func(a, b Run) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	backups := 0
	for i, run := range slices.Backward(runs) {
		if verb, _, _ := strings.Cut(run.Command, " "); verb == "backup" {
			if backups++; backups > maxBackups {
				runs = slices.Delete(runs, i, i+1)
			}
		}
	}
	return runs[max(0, len(runs)-maxRuns):]
}

func (r Run) bounded() Run {
	for _, text := range []*string{&r.Command, &r.Message, &r.Error} {
		if len(*text) > maxText {
			*text = strings.ToValidUTF8((*text)[:maxText-3], "") + "..."
		}
	}
	if len(r.Nodes) > maxNodes {
		r.Nodes = append(slices.Clone(r.Nodes[:maxNodes-1]), "and "+strconv.Itoa(len(r.Nodes)-maxNodes+1)+" more")
	}
	return r
}
