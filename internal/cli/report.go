package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// jsonOutput is stdout under --output json. It holds a command's one object back until the
// command has ended, so that an error can go into it. Lines of events pass through.
type jsonOutput struct {
	io.Writer
	object json.RawMessage
}

// failure is an error as scripts get it.
type failure struct {
	Code    plan.Code `json:"code"`
	Node    string    `json:"node,omitempty"`
	Message string    `json:"message"`
	Remedy  string    `json:"remedy"`
	// Refusals has all of them. The other fields are those of the first.
	Refusals []plan.Refusal `json:"refusals,omitempty"`
}

func describeFailure(ctx context.Context, err error) *failure {
	// The parts of an error still have the secrets that its text has lost.
	secrets := redactorFor(nil)
	if redacted, ok := errors.AsType[redactedError](err); ok {
		secrets = redacted.secrets
	}
	f := failure{Code: cmp.Or(plan.AccessCode(err), plan.CodeFailed), Message: ui.Clean(err.Error())}
	for _, r := range plan.Refusals(err) {
		r.Reason, r.Remedy = secrets.Replace(r.Reason), secrets.Replace(r.Remedy)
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
		f.Code, f.Node, f.Remedy = coded.Code, coded.Node, secrets.Replace(coded.Remedy)
	}
	f.Remedy = cmp.Or(f.Remedy, f.Code.Remedy(f.Node))
	return &f
}

// finish prints the object, with the failure as its last field unless that is nil. Without
// an object the failure is one line, which fits into a stream of events.
func (o *jsonOutput) finish(f *failure) error {
	switch {
	case f == nil && o.object == nil:
		return nil
	case f == nil:
		return printJSON(o.Writer, o.object)
	case o.object == nil:
		return jsonEncoder(o.Writer).Encode(struct {
			Time  time.Time `json:"time"`
			Kind  string    `json:"kind"`
			Error *failure  `json:"error"`
		}{time.Now(), "error", f})
	}
	// The text is extended, since decoding it would lose the order of its fields.
	object := bytes.NewBuffer(bytes.TrimSuffix(bytes.TrimSpace(o.object), []byte("}")))
	object.WriteString(`,"error":`)
	if err := jsonEncoder(object).Encode(f); err != nil {
		return err
	}
	object.WriteString("}")
	return printJSON(o.Writer, json.RawMessage(object.Bytes()))
}

// unbuffered returns the stream behind a command's output.
func unbuffered(w io.Writer) io.Writer {
	if out, ok := w.(*jsonOutput); ok {
		return out.Writer
	}
	return w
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
