package memo

import (
	"strconv"
	"testing"
)

func TestATableKeepsWhatIsInUseAndForgetsTheRest(t *testing.T) {
	table := Table[string]{Size: 10}
	computed := map[string]int{}
	get := func(key string) {
		if got := table.Get([]byte(key), func() string { computed[key]++; return key }); got != key {
			t.Fatalf("%q has the result of %q", key, got)
		}
	}
	get("idle")
	for i := range 2 * table.Size {
		get("busy")
		get(strconv.Itoa(i))
	}
	get("idle")
	if computed["busy"] != 1 || computed["idle"] != 2 {
		t.Errorf("the busy key was computed %d times and the idle one %d times, want 1 and 2", computed["busy"], computed["idle"])
	}
}
