//go:build bench

package main

import (
	"testing"
	"time"
)

func TestParseProbeLog(t *testing.T) {
	from, until := time.UnixMilli(10_000), time.UnixMilli(30_000)
	count, err := parseProbeLog("failed 9000 \"early\"\nok 10000\nfailed 20000 \"no route\"\nok 29000\nok 31000", from, until)
	if want := (writeCount{failed: 1, tried: 3}); err != nil || count != want {
		t.Errorf("got %+v, %v; want %+v", count, err, want)
	}
	for name, lines := range map[string]string{
		"empty": "", "restarted": "ok 11000\nok 30000", "stopped": "ok 9000\nok 15000", "garbled": "ok 9000\npanic: no\nok 30000",
	} {
		if _, err := parseProbeLog(lines, from, until); err == nil {
			t.Errorf("a log that is %s was counted", name)
		}
	}
}
