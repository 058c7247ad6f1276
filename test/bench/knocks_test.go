//go:build bench

package main

import (
	"strings"
	"testing"
	"time"
)

func TestSteadySince(t *testing.T) {
	const never = -1
	enough := strings.Repeat("s", steadyKnocks)
	// Each letter is a knock, open or shut, and they are a second apart.
	for name, c := range map[string]struct {
		knocks      string
		since, want int64
	}{
		"a clean turn":            {"ooo" + enough, 1, 3},
		"a lost packet before it": {"osoo" + enough, 0, 4},
		"too few so far":          {"ooo" + enough[1:], 0, never},
		"turned back":             {enough + "o", 0, never},
		"too few since the write": {enough, 1, never},
	} {
		var knocks []knock
		for i, letter := range c.knocks {
			knocks = append(knocks, knock{map[rune]string{'o': open, 's': shut}[letter], time.Unix(int64(i), 0)})
		}
		first, steady := steadySince(knocks, shut, time.Unix(c.since, 0))
		if steady != (c.want != never) || steady && first.Unix() != c.want {
			t.Errorf("%s: got %d, %t; want %d", name, first.Unix(), steady, c.want)
		}
	}
}
