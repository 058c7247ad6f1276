package cli

import "strconv"

// Exit codes. They are part of the interface.
const (
	exitOK        = 0
	exitFailed    = 1
	exitAttention = 2
	exitUsage     = 3
	exitRefused   = 4
	exitLocked    = 5
)

// usageError is a bad command line or cluster file, found before any host was
// contacted.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// shownError is a failure that the command's output already shows, so it is not repeated on stderr.
type shownError struct{ error }

func (e shownError) Unwrap() error { return e.error }

// exitStatus ends the program with that code and no message.
type exitStatus int

func (e exitStatus) Error() string { return "exit status " + strconv.Itoa(int(e)) }
