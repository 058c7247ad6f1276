package permit

import "testing"

func TestWordsThatAreNoPermit(t *testing.T) {
	for _, word := range []string{"env", "env=", "shell=sh", "command='open", "retention=30", "retention=0x1h", "retention=x1h"} {
		if _, err := Parse([]string{word}); err == nil {
			t.Errorf("%s is taken for a permit", word)
		}
	}
}
