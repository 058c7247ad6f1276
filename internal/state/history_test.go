package state

import (
	"strconv"
	"testing"
	"time"
)

func TestBackupsPushNoChangeOutOfTheHistory(t *testing.T) {
	runs := []Run{{ID: "change", Command: "apply"}}
	for i := range 2 * maxRuns {
		runs = append(runs, Run{ID: strconv.Itoa(i), Command: "backup --to=folder", Time: time.Unix(int64(i), 0)})
	}
	if got := MergeHistory(runs); len(got) != 1+maxBackups || got[0].ID != "change" || got[maxBackups].ID != runs[len(runs)-1].ID {
		t.Errorf("it keeps %v", got)
	}
}
