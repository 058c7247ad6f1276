package engine

import (
	"context"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/state"
)

// recorded gives work outside the loop its entry in the history. Its errors must
// hold nothing of the cluster file's secrets.
func (s *Session) recorded(ctx context.Context, observed state.Cluster, entry state.Run, work func() error) error {
	entry.Result = state.Unfinished
	s.record(ctx, observed, entry)
	err := work()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	entry.Result, entry.Seconds = state.Succeeded, time.Since(entry.Time).Round(100*time.Millisecond).Seconds()
	if err != nil {
		entry.Result = state.Failed
		entry.Error, _, _ = strings.Cut(err.Error(), "\n")
	}
	s.record(ctx, observed, entry)
	return err
}
