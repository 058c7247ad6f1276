package state

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestBackupsPushNoChangeOutOfTheHistory(t *testing.T) {
	runs := []Run{{ID: "change", Command: "apply"}}
	for i := range 2 * maxRuns {
		runs = append(runs, Run{ID: strconv.Itoa(i), Command: "backup --to=folder", Time: time.Unix(int64(i), 0)})
	}
	if got := MergeHistory(runs); len(got) != 1+maxRoutine || got[0].ID != "change" || got[maxRoutine].ID != runs[len(runs)-1].ID {
		t.Errorf("it keeps %v", got)
	}
}

func TestTheHistoryIsBounded(t *testing.T) {
	var runs []Run
	long := strings.Repeat("é", 10_000)
	for i := range 2 * maxRuns {
		runs = append(runs, Run{ID: strconv.Itoa(i), Command: long, Message: long, Error: long, Nodes: make([]string, 5000), Time: time.Unix(int64(i), 0)})
	}
	got := MergeHistory(runs)
	text, err := json.Marshal(got)
	if err != nil || len(got) != maxRuns || got[maxRuns-1].ID != runs[len(runs)-1].ID || len(text) > 1<<20 {
		t.Errorf("it keeps %d runs in %d bytes (%v)", len(got), len(text), err)
	}
}
