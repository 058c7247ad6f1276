//go:build linux

package process

import (
	"encoding/json"
	"os"
	"sync"
)

// restartStatusFile is how the restart's unit tells the agent, which is another process, how far it is.
const restartStatusFile = "/run/slipway-swap.status"

// restartStatus is how far a restart is.
type restartStatus struct {
	// Waiting says, for people, what it waits for.
	Waiting string `json:"waiting"`
	// Stopped says that the processes which it replaces have ended.
	Stopped bool `json:"stopped"`
}

// readRestartStatus returns the zero value before the first report, and while one is being written.
func readRestartStatus(root string) restartStatus {
	var status restartStatus
	data, _ := os.ReadFile(root + restartStatusFile)
	_ = json.Unmarshal(data, &status)
	return status
}

// statusWriter reports on the switch to one side. It is safe for concurrent use.
type statusWriter struct {
	root string
	// reverts says that the side is the old one.
	reverts bool

	mu     sync.Mutex
	status restartStatus
}

func (w *statusWriter) waitFor(what string) {
	if w.reverts {
		what = "reverting: " + what
	}
	w.update(func(s *restartStatus) { s.Waiting = what })
}

func (w *statusWriter) markStopped() {
	w.update(func(s *restartStatus) { s.Stopped = !w.reverts })
}

func (w *statusWriter) update(change func(*restartStatus)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.status)
	data, _ := json.Marshal(w.status)
	_ = os.WriteFile(w.root+restartStatusFile, data, 0o600) // only progress is lost
}
