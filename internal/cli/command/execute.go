// Package command is what all of Slipway's commands share: running a command line, the common flags, loading
// the cluster file and its artifacts, questions on the terminal, output with secrets masked, and exit codes.
// It has no command itself.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/client/remote"
)

// Execute runs a command line against a tree of commands, reports its error, and returns its exit code.
func Execute(ctx context.Context, root *cobra.Command, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd(args...)
	ctx = context.WithValue(ctx, runningKey{}, running{root, make(chan *remote.Dialer, 1)})
	ctx, out := newOutput(context.WithValue(ctx, stdinKey{}, stdin), stdout, stderr)
	started := false
	prepare(root, func(cmd *cobra.Command) {
		started = true
		out.attach(cmd)
	})

	cmd, err := root.ExecuteContextC(ctx)
	status, isStatus := errors.AsType[ExitStatus](err)
	if err != nil && !started {
		err = BadUsage(err) // whatever fails before a command starts its work is a matter of usage
	}
	answersInJSON := wantsJSON(cmd) || !started && askedForJSON(cmd, args)
	var failed *failure
	if err != nil && !isStatus && answersInJSON {
		failed = describeFailure(ctx, err, out.secrets)
	}
	if writeErr := out.finish(failed); writeErr != nil && failed == nil {
		err, isStatus = writeErr, false
	}
	switch {
	case err == nil:
		return ExitOK
	case isStatus:
		return int(status)
	}
	if _, shown := errors.AsType[shownError](err); !shown {
		fmt.Fprintln(stderr, "Error:", errorText(err, out.secrets))
	}
	if !started {
		fmt.Fprintf(stderr, "See: %s --help\n", cmd.CommandPath())
	}
	return ExitCode(err)
}

// prepare makes every command call start and reject a second value for a flag,
// and every group of commands reject a verb that it does not have.
func prepare(cmd *cobra.Command, start func(*cobra.Command)) {
	cmd.Flags().VisitAll(allowOneValue)
	cmd.PersistentFlags().VisitAll(allowOneValue)
	if work := cmd.RunE; work != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			start(cmd)
			return work(cmd, args)
		}
	} else if cmd.HasParent() && cmd.HasSubCommands() {
		cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, start)
	}
}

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
