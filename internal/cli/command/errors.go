package command

import (
	"errors"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Exit codes. They are part of the interface.
const (
	ExitOK        = 0
	ExitFailed    = 1
	ExitAttention = 2
	ExitUsage     = 3
	ExitRefused   = 4
	ExitLocked    = 5
)

// ExitCode returns the code that an error ends the program with.
func ExitCode(err error) int {
	switch _, badUsage := errors.AsType[usageError](err); {
	case badUsage:
		return ExitUsage
	case errors.Is(err, plan.ErrRefused):
		return ExitRefused
	case errors.Is(err, engine.ErrLocked):
		return ExitLocked
	}
	return ExitFailed
}

// BadUsage marks an error as a bad command line or cluster file, found before any host was contacted.
func BadUsage(err error) error { return usageError{err} }

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Shown marks a failure that the command's output already shows, so that it is not repeated on stderr.
func Shown(err error) error { return shownError{err} }

type shownError struct{ error }

func (e shownError) Unwrap() error { return e.error }

// ExitStatus is an error that ends the program with that code and no message.
type ExitStatus int

func (e ExitStatus) Error() string { return "exit status " + strconv.Itoa(int(e)) }
