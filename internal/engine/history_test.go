package engine

import (
	"slices"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

func resultsOf(runs []state.Run) []string {
	return lists.Map(runs, func(r state.Run) string { return r.ID + " " + string(r.Result) })
}

func runAt(hour int64, id string, result state.Result) state.Run {
	return state.Run{ID: id, Time: time.Unix(hour*3600, 0), Result: result}
}

func TestAnArchiveHasTheHistoryAndItsOwnRun(t *testing.T) {
	own := runAt(3, "backup", state.Unfinished)
	w := world{Job: Job{Entry: own}, history: []state.Run{runAt(1, "apply", state.Failed), runAt(2, "killed", state.Unfinished), own}}
	if got := resultsOf(w.historyToArchive()); !slices.Equal(got, []string{"apply failed", "killed unfinished", "backup succeeded"}) {
		t.Errorf("got %q", got)
	}
}

func TestARestoredHistoryJoinsThatOfTheHosts(t *testing.T) {
	host := &blankHost{history: []state.Run{runAt(2, "backup", state.Failed), runAt(3, "later", state.Succeeded)}}
	source := &Source{History: []state.Run{runAt(1, "earlier", state.Succeeded), runAt(2, "backup", state.Succeeded)}}
	_ = stageWith(t, host, func(event.Event) {}, source) // it fails, and is entered all the same
	host.mu.Lock()
	defer host.mu.Unlock()
	if got := resultsOf(host.stored); !slices.Equal(got, []string{"mine failed", "earlier succeeded", "backup failed", "later succeeded"}) {
		t.Errorf("got %q", got)
	}
}
