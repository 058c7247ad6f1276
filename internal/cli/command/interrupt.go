package command

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// These are the times that a command has to return after a signal.
const (
	// shortGrace is for one with nothing to undo. It may be in a read or a parser that no context stops.
	shortGrace = 500 * time.Millisecond
	// cleanupGrace is longer than the engine takes to undo a step and record the run.
	cleanupGrace = 3 * time.Minute
)

// cleanupKey holds an *atomic.Bool in the context, which says whether the command has something to undo.
type cleanupKey struct{}

// EndOnSignal returns the context for Execute, which Ctrl-C and SIGTERM cancel. If the command
// does not return in time after that, the process exits without it. That is safe, as any kill is.
func EndOnSignal(stderr io.Writer) context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	cleansUp := new(atomic.Bool)
	context.AfterFunc(ctx, func() {
		stop() // A second signal kills at once.
		<-time.After(shortGrace)
		if cleansUp.Load() {
			<-time.After(cleanupGrace)
		}
		fmt.Fprintln(stderr, "Error:", context.Cause(ctx))
		os.Exit(ExitFailed)
	})
	return context.WithValue(ctx, cleanupKey{}, cleansUp)
}

// ExpectCleanup says that from now on the command watches its context, and has something to undo when that ends.
func ExpectCleanup(cmd *cobra.Command) {
	if cleansUp, ok := cmd.Context().Value(cleanupKey{}).(*atomic.Bool); ok {
		cleansUp.Store(true)
	}
}
