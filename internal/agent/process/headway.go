//go:build linux

package process

import (
	"errors"
	"time"
)

// headwayLimit is how long a process that is making headway may take to pass one more of its checks.
const headwayLimit = 15 * time.Second

// headway notices when a process fails fewer of its own health checks than ever before, as an API server does
// while it starts. The count cannot fall for ever, and a process that hangs or flaps makes no headway.
type headway struct {
	fewest int
	made   time.Time
}

// seen takes the result of each health check.
func (h *headway) seen(now time.Time, health error) {
	answer, _ := errors.AsType[answerError](health)
	failed := len(answer.failedChecks)
	if failed == 0 {
		return
	}
	if failed < h.fewest {
		h.made = now
	}
	if h.fewest == 0 || failed < h.fewest {
		h.fewest = failed
	}
}

func (h *headway) isRecent(now time.Time, slowdown float64) bool {
	return !h.made.IsZero() && now.Sub(h.made).Seconds()/slowdown < headwayLimit.Seconds()
}
