package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/client/remote"
	"github.com/slipway-k8s/slipway/internal/model/event"
)

// Terminal returns the descriptor of a stream that is a terminal.
func Terminal(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// Progress is the view of a run's events.
type Progress struct {
	// Event masks each event before the view can wrap or cut its text.
	Event event.Sink
	Close func()
}

// NewProgress returns the view that suits a command's output.
func NewProgress(cmd *cobra.Command, asJSON bool) Progress {
	view := pickProgress(Exact(cmd.OutOrStdout()), Exact(cmd.ErrOrStderr()), asJSON)
	return Progress{SecretsOf(cmd.Context()).Events(view.Event), view.Close}
}

func pickProgress(stdout, stderr io.Writer, asJSON bool) *ui.Progress {
	if asJSON {
		return ui.NewJSON(stdout)
	}
	fd, ok := Terminal(stderr)
	if !ok || os.Getenv("TERM") == "dumb" {
		return ui.NewPlain(stderr)
	}
	return ui.NewLive(stderr, func() (int, int) { return TerminalSize(fd) }, os.Getenv("NO_COLOR") == "")
}

// ask prints a question at once and unmasked: a person must read exactly which cluster or host key it is about.
func ask(cmd *cobra.Command, question string) { fmt.Fprint(Exact(cmd.ErrOrStderr()), question) }

// TerminalSize returns the size of a terminal, or 80 by 24 if it is unknown.
func TerminalSize(fd int) (width, height int) {
	width, height, err := term.GetSize(fd)
	if err != nil || width == 0 {
		return 80, 24
	}
	return width, height
}

// PassphrasePrompt returns a function that reads an answer without echo, or nil if there is no terminal.
func PassphrasePrompt(cmd *cobra.Command) func(string) (string, error) {
	fd, ok := Terminal(cmd.InOrStdin())
	if !ok {
		return nil
	}
	return func(question string) (string, error) {
		before, err := term.GetState(fd)
		if err != nil {
			return "", err
		}
		defer func() { _ = term.Restore(fd, before) }() // an interrupt must not leave the echo off
		ask(cmd, question)
		defer fmt.Fprintln(cmd.ErrOrStderr())
		return interruptible(cmd.Context(), func() (string, error) {
			answer, err := term.ReadPassword(fd)
			return string(answer), err
		})
	}
}

// Confirm asks a question that only "y" or "yes" answers.
func Confirm(cmd *cobra.Command, question string) error {
	ask(cmd, question+" [y/N] ")
	line, err := interruptible(cmd.Context(), func() (string, error) { return bufio.NewReader(cmd.InOrStdin()).ReadString('\n') })
	if answer := strings.ToLower(strings.TrimSpace(line)); err != nil || answer != "y" && answer != "yes" {
		return errors.New("not confirmed: nothing was changed")
	}
	return nil
}

// loginQuestions asks the questions of an SSH login. It cleans them, since a server may have written parts of them.
type loginQuestions struct {
	cmd    *cobra.Command
	secret func(string) (string, error)
}

func (q loginQuestions) Secret(question string) (string, error) {
	if ctx := q.cmd.Context(); ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return q.secret(ui.Clean(question))
}

func (q loginQuestions) Confirm(question string) bool {
	return q.cmd.Context().Err() == nil && Confirm(q.cmd, ui.Clean(question)) == nil
}

// interruptible gives up on a read of the terminal when ctx ends.
func interruptible(ctx context.Context, read func() (string, error)) (string, error) {
	type result struct {
		text string
		err  error
	}
	done := make(chan result, 1)
	go func() {
		text, err := read()
		done <- result{text, err}
	}()
	select {
	case r := <-done:
		return r.text, r.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// NewDialer returns a dialer that asks its questions on the terminal, if there is one.
func NewDialer(cmd *cobra.Command) *remote.Dialer {
	ExpectCleanup(cmd)
	r, _ := cmd.Context().Value(runningKey{}).(running)
	select {
	case used := <-r.dialers: // that of a survey
		return used
	default:
	}
	if secret := PassphrasePrompt(cmd); secret != nil {
		return remote.NewDialer(loginQuestions{cmd, secret})
	}
	return remote.NewDialer(nil)
}
