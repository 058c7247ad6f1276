package ui

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/test/golden"
)

func progressGolden(t *testing.T, name, got string) {
	t.Helper()
	golden.Check(t, filepath.Join("testdata", "progress", name), got)
}

// progressStory is a short apply. It begins where a synctest clock does.
func progressStory() []event.Event {
	steps := [][2]string{{}, {"cp1", "artifacts"}, {"cp2", "kube-apiserver"}, {"w1", "kubelet"}, {"", "coredns"}, {"w2", "artifacts"}}
	var events []event.Event
	add := func(ms, step int, e event.Event) {
		e.Time = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(ms) * time.Millisecond)
		e.Step, e.Node, e.Component = step, steps[step][0], steps[step][1]
		events = append(events, e)
	}
	const total = 120<<20 + 512<<10
	add(0, 0, event.Event{Kind: event.Notice, Message: "w3 is unreachable and is left alone; it still counts for version skew"})
	add(0, 1, event.Event{Kind: event.Started, Message: "upload 7 files"})
	add(0, 2, event.Event{Kind: event.Started, Message: "restarted (--audit-log-maxage 30 → 60)"})
	add(0, 3, event.Event{Kind: event.Started, Message: "install"})
	add(100, 1, event.Event{Kind: event.Progress, Bytes: 1 << 20, Total: total})
	add(200, 1, event.Event{Kind: event.Progress, Bytes: 2 << 20, Total: total})
	add(400, 1, event.Event{Kind: event.Progress, Bytes: 35861299, Total: total})
	add(500, 2, event.Event{Kind: event.Waiting, Message: "/readyz: connection refused"})
	add(600, 3, event.Event{Kind: event.Waiting, Message: "\x1b[31mnot\x1b]0;title\a\r ready:\t準備中\nsecond line"})
	add(2000, 1, event.Event{Kind: event.Progress, Bytes: 100 << 20, Total: total})
	add(2100, 1, event.Event{Kind: event.Progress, Bytes: total, Total: total})
	add(2200, 1, event.Event{Kind: event.Done, Seconds: 2.2})
	add(5000, 2, event.Event{Kind: event.Waiting, Message: "/readyz: etcd failed"})
	add(11000, 2, event.Event{Kind: event.Waiting, Message: "/readyz: etcd failed"})
	add(25000, 2, event.Event{Kind: event.Waiting, Message: "/readyz: etcd failed"})
	add(26000, 2, event.Event{Kind: event.Done, Seconds: 26})
	add(26000, 4, event.Event{Kind: event.Started, Message: "create"})
	add(26300, 4, event.Event{Kind: event.Done, Message: "created", Seconds: 0.3})
	add(125000, 3, event.Event{Kind: event.Failed, Message: "kubelet did not become healthy\nE0101 no such flag", Seconds: 125})
	add(125000, 5, event.Event{Kind: event.Started, Message: "upload 1 file"})
	add(125100, 5, event.Event{Kind: event.Progress, Bytes: 10, Total: 900})
	add(125200, 5, event.Event{Kind: event.Progress, Bytes: 20, Total: 900})
	return events
}

func TestProgressLines(t *testing.T) {
	for name, open := range map[string]func(io.Writer) *Progress{"plain.txt": NewPlain, "events.jsonl": NewJSON} {
		var out bytes.Buffer
		p := open(&out)
		for _, e := range progressStory() {
			p.Event(e)
		}
		p.Close()
		p.Event(event.Event{Kind: event.Notice, Message: "too late"})
		p.Close()
		progressGolden(t, name, out.String())
	}
}

func TestProgressFromManyGoroutines(t *testing.T) {
	live := func(w io.Writer) *Progress { return NewLive(w, func() (int, int) { return 0, 0 }, true) }
	for name, open := range map[string]func(io.Writer) *Progress{"plain": NewPlain, "json": NewJSON, "live": live} {
		var out bytes.Buffer
		p := open(&out)
		var group sync.WaitGroup
		for step := 1; step <= 50; step++ {
			group.Go(func() {
				p.Event(event.Event{Kind: event.Started, Step: step})
				p.Event(event.Event{Kind: event.Progress, Step: step, Bytes: 2, Total: 1})
				p.Event(event.Event{Kind: event.Done, Step: step, Message: fmt.Sprint("finished ", step)})
			})
		}
		group.Wait()
		p.Close()
		if got := strings.Count(out.String(), "finished"); got != 50 {
			t.Errorf("%s shows %d of 50 steps", name, got)
		}
	}
}

func TestBytes(t *testing.T) {
	for n, want := range map[int64]string{
		0: "0 B", 1023: "1023 B", 1024: "1.0 KiB", 1<<20 - 1: "1.0 MiB", 35861299: "34.2 MiB", 3 << 30: "3.0 GiB", 1<<63 - 1: "8.0 EiB",
	} {
		if got := Bytes(n); got != want {
			t.Errorf("Bytes(%d) = %q, want %q", n, got, want)
		}
	}
}

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"a\tb\r\nc → 準備":          "a\tb\nc → 準備",
		"\x1b[1;31mred\x1b[0m":    "red",
		"a\x1b]52;c;aGk=\ab":      "ab",
		"a\x00\a\b\x7f\u009bb":    "ab",
		"a\u202eb":                "ab",
		"a\x9bb":                  "a\uFFFDb",
		"\x1b[31merror: Ü\x1b[0m": "error: Ü",
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestElapsedText(t *testing.T) {
	for seconds, want := range map[float64]string{-1: "0.0s", 9.84: "9.8s", 59.96: "1m00s", 125: "2m05s", 3720: "1h02m"} {
		if got := elapsedText(seconds); got != want {
			t.Errorf("elapsedText(%v) = %q, want %q", seconds, got, want)
		}
	}
}
