package command

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/model/redact"
)

// output is the edge where a command's text leaves the program. It masks the secrets of every cluster file that
// the command loads, on stdout and stderr alike. A command that must print exact bytes opts out with Exact.
type output struct {
	secrets        *redact.Secrets
	stdout, stderr *stream
}

// stream is stdout or stderr with secrets masked.
type stream struct {
	*redact.Writer
	raw     io.Writer
	secrets *redact.Secrets
	// holdsObject is set for stdout under --output json. A command's one object is then held back until the
	// command has ended, so that an error can go into it. Lines of events pass through.
	holdsObject bool
	object      json.RawMessage
}

type secretsKey struct{}

// newOutput returns the output for one command line, and the context to run that in.
func newOutput(ctx context.Context, stdout, stderr io.Writer) (context.Context, *output) {
	secrets := redact.New()
	masked := func(w io.Writer) *stream {
		return &stream{Writer: redact.NewWriter(w, secrets.Text), raw: w, secrets: secrets}
	}
	return context.WithValue(ctx, secretsKey{}, secrets), &output{secrets, masked(stdout), masked(stderr)}
}

// attach makes a command write to this output.
func (o *output) attach(cmd *cobra.Command) {
	if wantsJSON(cmd) {
		o.stdout.Writer, o.stdout.holdsObject = redact.NewWriter(o.stdout.raw, o.secrets.JSON), true
	}
	cmd.SetOut(o.stdout)
	cmd.SetErr(o.stderr)
}

// finish prints all that is held back. If the command has failed and answers in JSON, f says how. Otherwise it is nil.
func (o *output) finish(f *failure) error {
	_ = o.stderr.Flush() // there is nowhere to report that
	return errors.Join(o.stdout.Flush(), printResult(o.stdout.raw, o.stdout.object, f))
}

// SecretsOf returns the secrets that the running command knows. Its output masks them by itself, so a command
// needs them only for text that it wraps, cuts or cleans before printing, or that it sends elsewhere.
func SecretsOf(ctx context.Context) *redact.Secrets {
	if secrets, ok := ctx.Value(secretsKey{}).(*redact.Secrets); ok {
		return secrets
	}
	return redact.New()
}

// Exact returns the stream behind a command's stdout or stderr, which neither masks nor holds anything back.
func Exact(w io.Writer) io.Writer {
	if s, ok := w.(*stream); ok {
		return s.raw
	}
	return w
}

func jsonEncoder(w io.Writer) *json.Encoder {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc
}

// PrintJSON prints a command's one object. On stdout it appears once the command has ended.
func PrintJSON(w io.Writer, v any) error {
	if s, ok := w.(*stream); ok {
		var object bytes.Buffer
		if err := jsonEncoder(&object).Encode(v); err != nil {
			return err
		}
		masked := json.RawMessage(s.secrets.JSON(object.String()))
		if s.holdsObject {
			s.object = masked
			return nil
		}
		w, v = s.raw, masked
	}
	enc := jsonEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}

// List returns an object whose only field is a list.
func List[T any](field string, items []T) any { return map[string][]T{field: OrEmpty(items)} }

// OrEmpty makes JSON show [] and not null.
func OrEmpty[T any](items []T) []T { return append([]T{}, items...) }

// KeepPrivate makes the file that out is redirected to, if any, private to its owner. The usual umask lets others read it.
func KeepPrivate(out io.Writer) error {
	file, ok := Exact(out).(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if shared := info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0; !shared {
		return nil
	}
	if err := file.Chmod(info.Mode().Perm() &^ 0o077); err != nil {
		return fmt.Errorf("others can read the file that the output goes to, and that cannot be changed: %w", err)
	}
	return nil
}
