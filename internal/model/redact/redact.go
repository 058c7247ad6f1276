// Package redact masks secrets by their value in text that leaves Slipway. Such text often comes from a host,
// where a component's log may quote its environment or a line of its files.
//
// It is applied at the edges: a command's output and error, a run's events, and text that is stored on hosts.
// Code that wraps, cuts or cleans text must mask it first, since a secret that has been altered is not found.
//
// Hiding what is secret by its place in a document, whatever its value, is the job of the code that knows the format.
package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/slipway-k8s/slipway/internal/model/event"
)

// Mask is shown in place of a secret.
const Mask = "(secret)"

// shortestSecret keeps lines such as "}" of a secret file from masking unrelated text.
const shortestSecret = 4

// Secrets is a set of values to mask. The zero value is empty. It is safe for concurrent use.
type Secrets struct {
	mu     sync.Mutex
	values map[string]bool
	// matcher is built when it is first needed after an addition.
	matcher matcher
}

// New returns a set with the given values.
func New(values ...string) *Secrets {
	s := new(Secrets)
	s.Add(values...)
	return s
}

// Add makes each line of each value a secret, and also what such a line labels as one, such as the x of password = "x".
func (s *Secrets) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string]bool{}
	}
	for _, value := range values {
		if !s.values[value] {
			s.values[value], s.matcher = true, nil
		}
	}
}

func (s *Secrets) empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.values) == 0
}

// Text returns text with its secrets masked. A mask that the text already has stays as it is.
func (s *Secrets) Text(text string) string {
	s.mu.Lock()
	if s.matcher == nil {
		var all []string
		for value := range s.values {
			all = append(all, spellings(value)...)
		}
		s.matcher = newMatcher(all)
	}
	m := s.matcher
	s.mu.Unlock()
	return m.mask(text)
}

// spellings returns what a log may have of a secret: each of its lines and labelled values, as it is and as a log escapes it.
func spellings(secret string) []string {
	parts := withEncodings(secret)
	for line := range strings.Lines(secret) {
		isComment := strings.HasPrefix(strings.TrimSpace(line), "#")
		for _, value := range LabelledValues(line) {
			if !isComment && !commonWord.MatchString(value) {
				parts = append(parts, withEncodings(value)...)
			}
		}
	}
	var all []string
	for line := range strings.Lines(strings.Join(parts, "\n")) {
		if line = strings.TrimSpace(line); len(line) >= shortestSecret {
			encoded, _ := json.Marshal(line) // text always encodes
			for _, quoted := range slices.Compact([]string{`"` + line + `"`, strconv.Quote(line), string(encoded)}) {
				all = append(all, quoted[1:len(quoted)-1])
			}
		}
	}
	return all
}

// commonWord matches what is more likely a setting than a secret, such as "none" or "Bearer", and would mask unrelated text.
var commonWord = regexp.MustCompile(`^[A-Za-z]{0,7}$`)

// withEncodings adds the forms that a secret of one line has in URLs and in Secrets.
func withEncodings(secret string) []string {
	if text := strings.TrimSpace(secret); len(text) < shortestSecret || strings.Contains(text, "\n") {
		return []string{secret}
	}
	return []string{secret, url.QueryEscape(secret), base64.RawStdEncoding.EncodeToString([]byte(secret))}
}

// Events returns a sink that masks each event's text and passes the event on to next.
func (s *Secrets) Events(next event.Sink) event.Sink {
	return func(e event.Event) {
		e.Message, e.Remedy = s.Text(e.Message), s.Text(e.Remedy)
		next(e)
	}
}

// Error returns err with its text masked, or nil for nil. The errors that it wraps still have their secrets.
func (s *Secrets) Error(err error) error {
	if err == nil {
		return nil
	}
	return maskedError{err, s.Text(err.Error())}
}

type maskedError struct {
	cause error
	text  string
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }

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
