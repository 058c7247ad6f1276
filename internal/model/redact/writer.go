package redact

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

// Writer masks all that is written to it. No secret spans lines, so holding an unfinished line back is enough
// to find a secret that is split over several writes. It is safe for concurrent use.
type Writer struct {
	out  io.Writer
	mask func(string) string

	mu      sync.Mutex
	pending []byte
}

// NewWriter returns a Writer that passes each line through mask, which is the Text or JSON method of a set.
func NewWriter(out io.Writer, mask func(string) string) *Writer {
	return &Writer{out: out, mask: mask}
}

// Write passes on the lines that p completes.
func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending = append(w.pending, p...)
	if err := w.release(bytes.LastIndexByte(w.pending, '\n') + 1); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Flush passes on an unfinished line.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.release(len(w.pending))
}

// release masks and writes the first n bytes that are pending.
func (w *Writer) release(n int) error {
	if n == 0 {
		return nil
	}
	var masked strings.Builder
	for line := range bytes.Lines(w.pending[:n]) {
		masked.WriteString(w.mask(string(line)))
	}
	w.pending = w.pending[n:]
	_, err := io.WriteString(w.out, masked.String())
	return err
}
