// Package output keeps a bounded part of what a program prints.
package output

import (
	"bytes"
	"strings"
	"sync"
)

// Limit is the most bytes that a Head or a Tail keeps.
const Limit = 64 << 10

// Head keeps the first bytes that are written to it. The zero value is ready.
type Head struct{ data []byte }

func (h *Head) Write(p []byte) (int, error) {
	h.data = append(h.data, p[:min(len(p), Limit-len(h.data))]...)
	return len(p), nil
}

func (h *Head) String() string { return string(h.data) }

// Tail keeps the last bytes that are written to it. The zero value is ready, and safe for concurrent use.
type Tail struct {
	mu   sync.Mutex
	data []byte
	cut  bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cut = t.cut || len(t.data)+len(p) > Limit
	t.data = append(t.data, p[max(0, len(p)-Limit):]...)
	t.data = t.data[max(0, len(t.data)-Limit):]
	return len(p), nil
}

// Lines returns the last n lines. It leaves out one whose start was dropped,
// since that could begin with the end of a secret, which no mask would match.
func (t *Tail) Lines(n int) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	whole := t.data
	if t.cut {
		_, whole, _ = bytes.Cut(whole, []byte("\n"))
	}
	lines := strings.Split(strings.TrimSpace(string(whole)), "\n")
	return lines[max(0, len(lines)-n):]
}
