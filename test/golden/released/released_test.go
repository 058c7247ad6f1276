package released

import (
	"strings"
	"testing"
)

func TestLossesAreFoundAtAnyDepth(t *testing.T) {
	const written = `{"a": [{"b": 9007199254740993}], "c": false}`
	for again, want := range map[string]string{
		`{"c": false, "a": [{"b": 9007199254740993, "new": 1}]}`: "",
		`{"a": [{"b": 9007199254740993}]}`:                       ".c was false and is <nil>",
		`{"a": [{"b": 9007199254740992}], "c": false}`:           ".a[0].b was 9007199254740993 and is 9007199254740992",
		`{"a": [], "c": false}`:                                  ".a was [map[b:9007199254740993]] and is []",
		`{"a": [7], "c": false}`:                                 ".a[0] was map[b:9007199254740993] and is 7",
	} {
		if got := strings.Join(losses("", decode(t, []byte(written)), decode(t, []byte(again))), "\n"); got != want {
			t.Errorf("%s: got %q, want %q", again, got, want)
		}
	}
}
