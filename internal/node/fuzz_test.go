//go:build linux

package node

import (
	"bufio"
	"strings"
	"testing"
)

// FuzzContainerLog wants the same lines whether a log is read whole, or while it grows.
func FuzzContainerLog(f *testing.F) {
	f.Add("2026-01-01T00:00:00Z stdout P a b\n2026-01-01T0", "0:00:01Z stdout F c\ntorn\n")
	f.Fuzz(func(t *testing.T, early, late string) {
		read := func(parts ...string) (text string) {
			var log criLog
			for _, part := range parts {
				log.reader = bufio.NewReader(strings.NewReader(part))
				if err := log.read(func(line string) { text += line + "\n" }); err != nil {
					t.Fatal(err)
				}
			}
			return text
		}
		if growing, whole := read(early, late), read(early+late); growing != whole {
			t.Errorf("got %q, want %q", growing, whole)
		}
		if shown := excerpt(strings.Split(early+late, "\n")); len(shown) > shownLines+2 {
			t.Errorf("an excerpt has %d lines", len(shown))
		}
	})
}

func FuzzSystemTables(f *testing.F) {
	f.Add("#subsys\ncpu 1 2 1\n/swapfile none swap sw,noauto\n/dev/a none swap\nnameserver fe80::1%eth0\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, found := range []int{len(controllers("", text)), len(swapAreas("", text)), len(swapAreas(text, "")), len(nameservers(text))} {
			if found > strings.Count(text, "\n")+1 {
				t.Errorf("found %d entries, more than there are lines", found)
			}
		}
	})
}
