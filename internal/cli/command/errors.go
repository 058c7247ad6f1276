package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/redact"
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

// BadUsagef is BadUsage for the error that fmt.Errorf makes.
func BadUsagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Shown marks a failure that the command's output already shows, so that it is not repeated on stderr.
func Shown(err error) error { return shownError{err} }

type shownError struct{ error }

func (e shownError) Unwrap() error { return e.error }

// ExitStatus is an error that ends the program with that code and no message.
type ExitStatus int

func (e ExitStatus) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// failure is an error as scripts get it.
type failure struct {
	Code    plan.Code `json:"code"`
	Node    string    `json:"node,omitempty"`
	Message string    `json:"message"`
	Remedy  string    `json:"remedy"`
	// Refusals has all of them. The other fields are those of the first.
	Refusals []plan.Refusal `json:"refusals,omitempty"`
}

// describeFailure masks each part of the error by itself, since scripts get the parts as fields.
func describeFailure(ctx context.Context, err error, secrets *redact.Secrets) *failure {
	f := failure{Code: cmp.Or(plan.AccessCode(err), plan.CodeFailed), Message: errorText(err, secrets)}
	for _, r := range plan.Refusals(err) {
		r.Reason, r.Remedy = secrets.Text(r.Reason), secrets.Text(r.Remedy)
		f.Refusals = append(f.Refusals, r)
	}
	_, badUsage := errors.AsType[usageError](err)
	coded, isCoded := errors.AsType[plan.CodedError](err)
	switch {
	case badUsage:
		f.Code = plan.CodeInvalidInput
	case f.Refusals != nil:
		f.Code, f.Node, f.Remedy = f.Refusals[0].Code, f.Refusals[0].Node, f.Refusals[0].Remedy
	case errors.Is(err, engine.ErrLocked):
		f.Code = plan.CodeLocked
	case ctx.Err() != nil:
		f.Code = plan.CodeInterrupted
	case isCoded:
		f.Code, f.Node, f.Remedy = coded.Code, coded.Node, secrets.Text(coded.Remedy)
	}
	f.Remedy = cmp.Or(f.Remedy, f.Code.Remedy(f.Node))
	return &f
}

// errorText masks before it cleans, since a secret that has lost a control character would not be found.
func errorText(err error, secrets *redact.Secrets) string { return ui.Clean(secrets.Text(err.Error())) }

// printResult prints the object, with the failure as its last field unless that is nil. Without
// an object the failure is one line, which fits into a stream of events.
func printResult(w io.Writer, object json.RawMessage, f *failure) error {
	switch {
	case f == nil && object == nil:
		return nil
	case f == nil:
		return PrintJSON(w, object)
	case object == nil:
		return jsonEncoder(w).Encode(struct {
			Time  time.Time `json:"time"`
			Kind  string    `json:"kind"`
			Error *failure  `json:"error"`
		}{time.Now(), "error", f})
	}
	// The text is extended, since decoding it would lose the order of its fields.
	extended := bytes.NewBuffer(bytes.TrimSuffix(bytes.TrimSpace(object), []byte("}")))
	extended.WriteString(`,"error":`)
	if err := jsonEncoder(extended).Encode(f); err != nil {
		return err
	}
	extended.WriteString("}")
	return PrintJSON(w, json.RawMessage(extended.Bytes()))
}

// wantsJSON says that a command has --output, and that it is json.
func wantsJSON(cmd *cobra.Command) bool {
	flag := cmd.Flags().Lookup("output")
	return flag != nil && format(flag.Value.String()) == formatJSON
}

// askedForJSON finds --output json in a command line that could not be parsed to its end.
func askedForJSON(cmd *cobra.Command, args []string) bool {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	output := flags.StringP("output", "o", "", "")
	_ = flags.Parse(args) // the command line's own error is the one to report
	return wantsJSON(cmd) || cmd.Flags().Lookup("output") != nil && format(*output) == formatJSON
}
