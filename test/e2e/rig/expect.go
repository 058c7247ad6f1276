//go:build e2e

package rig

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// pace says how a test waits for a condition.
type pace struct {
	// patience only ends a wait that would never succeed. It is far above what
	// any condition needs on a busy machine.
	patience time.Duration
	interval time.Duration
}

var (
	nativePace = pace{patience: 3 * time.Minute, interval: 500 * time.Millisecond}
	// Under emulation everything takes ten times as long or more, and so does each look at the machine.
	emulatedPace = pace{patience: 10 * time.Minute, interval: 5 * time.Second}
)

// Eventually waits until check returns nil, or fails with its last error.
func (r *Rig) Eventually(what string, check func() error) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, r.pace.patience)
	defer cancel()
	for err := check(); err != nil; err = check() {
		select {
		case <-ctx.Done():
			r.Fatalf("gave up waiting for %s (%v): %v", what, context.Cause(ctx), err)
		case <-time.After(r.pace.interval):
		}
	}
}

// NoError ends the test if there is an error.
func (r *Rig) NoError(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// Contains expects each of the parts in text.
func (r *Rig) Contains(what, text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

// Lacks expects none of the parts in text.
func (r *Rig) Lacks(what, text string, parts ...string) {
	r.Helper()
	for line := range strings.Lines(text) {
		for _, part := range parts {
			if strings.Contains(line, part) {
				r.Errorf("%s holds %q: %.500q", what, part, line)
			}
		}
	}
}

// Equal expects two values to be the same. Nil and empty count as the same.
func Equal[T any](r *Rig, what string, got, want T) {
	r.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		r.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Decode parses JSON.
func Decode[T any](r *Rig, text string) T {
	r.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		r.Fatalf("%v in:\n%s", err, text)
	}
	return value
}
