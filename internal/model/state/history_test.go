package state

import (
	"encoding/json"
	"slices"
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

func TestCredentialsPushOutNeitherAChangeNorOneThatOutlastsThem(t *testing.T) {
	issued := func(id string, at int, lifetime time.Duration) Run {
		now := time.Unix(int64(at), 0)
		return Run{ID: id, Command: "kubeconfig", Time: now, Credential: &Grant{Expires: now.Add(lifetime)}}
	}
	const kept = newestCredentials + lastingCredentials
	runs := []Run{{ID: "change", Command: "apply"}, issued("ten years", 0, 87600*time.Hour)}
	for i := range 2 * kept {
		runs = append(runs, issued(strconv.Itoa(i), i+1, 8*time.Hour))
	}
	got := MergeHistory(runs, []Run{issued("a second", 3*kept, time.Second)})
	if len(got) != 1+kept || got[0].ID != "change" || got[1].ID != "ten years" || got[kept].ID != "a second" {
		t.Errorf("it keeps %d, from %v to %v", len(got), got[:2], got[len(got)-1])
	}
}

func TestTheHistoryIsBounded(t *testing.T) {
	var runs []Run
	long := strings.Repeat("é", 10_000)
	for i := range 2 * maxRuns {
		runs = append(runs, Run{ID: strconv.Itoa(i), Command: long, Message: long, Error: long, Nodes: make([]string, 5000), Steps: slices.Repeat([]StepTime{{What: long}}, 200), Time: time.Unix(int64(i), 0)})
	}
	got := MergeHistory(runs)
	text, err := json.Marshal(got)
	if err != nil || len(got) != maxRuns || got[maxRuns-1].ID != runs[len(runs)-1].ID || len(text) > 1<<20 {
		t.Errorf("it keeps %d runs in %d bytes (%v)", len(got), len(text), err)
	}
}
