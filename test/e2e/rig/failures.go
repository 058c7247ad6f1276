//go:build e2e

package rig

import (
	"fmt"
	"io"
	"strings"
	"sync"
)

// recapLines is how much of a failure is repeated, from its start and from its end.
const recapLines = 8

// recap has the failures, to repeat them after the last test. The hosts' logs bury
// them, and often only the end of a run's output is at hand.
var recap struct {
	sync.Mutex
	list []string
}

// Error is testing's, and remembers the failure.
func (r *Rig) Error(args ...any) {
	r.Helper()
	r.T.Error(r.noted(fmt.Sprintln(args...)))
}

// Errorf is testing's, and remembers the failure.
func (r *Rig) Errorf(format string, args ...any) {
	r.Helper()
	r.T.Error(r.noted(fmt.Sprintf(format, args...)))
}

// Fatal is testing's, and remembers the failure.
func (r *Rig) Fatal(args ...any) {
	r.Helper()
	r.T.Fatal(r.noted(fmt.Sprintln(args...)))
}

// Fatalf is testing's, and remembers the failure.
func (r *Rig) Fatalf(format string, args ...any) {
	r.Helper()
	r.T.Fatal(r.noted(fmt.Sprintf(format, args...)))
}

func (r *Rig) noted(message string) string {
	recap.Lock()
	defer recap.Unlock()
	message = strings.TrimRight(message, "\n")
	recap.list = append(recap.list, "--- FAIL: "+r.Name()+"\n"+message)
	return message
}

func recapFailures(w io.Writer) {
	recap.Lock()
	defer recap.Unlock()
	for _, failure := range recap.list {
		lines := strings.Split(failure, "\n")
		if cut := len(lines) - recapLines; cut > recapLines {
			lines = append(append(lines[:recapLines:recapLines], "..."), lines[cut:]...)
		}
		fmt.Fprintln(w, strings.Join(lines, "\n    "))
	}
}
