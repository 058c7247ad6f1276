package command_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/redact"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/test/clitest"
)

// redactorOf has one secret.
func redactorOf(t *testing.T, secret string) *redact.Secrets {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("TOKEN", secret)
	clitest.SaveFile(t, "cluster.yaml", clitest.OneNodeFile+"components: {kubelet: {env: {A: {env: TOKEN}}}}\n")
	return loadSecrets(t, clusterfile.ForAll)
}

// loadSecrets returns what a command masks once it has loaded cluster.yaml.
func loadSecrets(t *testing.T, uses clusterfile.Use) *redact.Secrets {
	t.Helper()
	var secrets *redact.Secrets
	code, _, stderr := clitest.Run(t, &cobra.Command{RunE: func(cmd *cobra.Command, _ []string) error {
		secrets = command.SecretsOf(cmd.Context())
		_, err := command.LoadCluster(cmd.Context(), "cluster.yaml", uses)
		return err
	}}, "")
	if code != command.ExitOK {
		t.Fatal(stderr)
	}
	return secrets
}

func TestRedactorKnowsTheSpellingsOfASecret(t *testing.T) {
	// Go and JSON escape this differently.
	const odd = "pa\"ss\\<w>\x01rd"
	var long string
	for n := range agentapi.LogLineLimit {
		long += strconv.Itoa(n)
	}
	for name, c := range map[string]struct{ secret, log, want string }{
		"as it is":             {odd, "A=" + odd + " B", "A=(secret) B"},
		"quoted by Go":         {odd, `A="pa\"ss\\<w>\x01rd" B`, `A="(secret)" B`},
		"in JSON":              {odd, `{"A":"pa\"ss\\\u003cw\u003e\u0001rd"}`, `{"A":"(secret)"}`},
		"clipped in an escape": {odd, `{"A":"pa\"ss\\\u00...`, `{"A":"(secret)`},
		"clipped early":        {"hunter2", "A=hunt...", "A=(secret)"},
		"clipped late":         {"hunter2", "A=hunter...", "A=(secret)"},
		"longer than a line":   {long, ("=" + long)[:agentapi.LogLineLimit] + "...", "=(secret)"},
		"all of a line":        {long, long[:agentapi.LogLineLimit] + "...", "(secret)"},
		"too little of it":     {"hunter2", "A=hun...", "A=hun..."},
		"a word with its head": {"hunter2", "the hunter waits...", "the hunter waits..."},
	} {
		t.Run(name, func(t *testing.T) {
			if got := redactorOf(t, c.secret).Text(c.log); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestRedactorHidesEachLineOfASecret(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("SHORT", "hunter2")
	t.Setenv("LONG", "hunter2-and-more")
	clitest.SaveFile(t, "hook", "{\r\n  token: abcdef\r\n}\r\n")
	clitest.SaveFile(t, "cluster.yaml", clitest.OneNodeFile+`components:
  kubelet: {env: {A: {env: SHORT}, B: {env: LONG}, C: plain-text}}
  apiServer: {files: [{name: hook, path: /etc/hook, content: {file: hook}}]}
`)
	const log, want = `{A=hunter2 B=hunter2-and-more C=plain-text} near "token: abcdef"`, `{A=(secret) B=(secret) C=plain-text} near "(secret)"`
	r := loadSecrets(t, clusterfile.ForAll)
	for _, e := range []event.Event{{Kind: event.Waiting, Message: log}, {Kind: event.Failed, Message: log}} {
		var got string
		if r.Events(func(e event.Event) { got = e.Message })(e); got != want {
			t.Errorf("a %v event says %q", e.Kind, got)
		}
	}
	if err := r.Error(fmt.Errorf("%w: %s", plan.ErrRefused, log)); err.Error() != "refused: "+want || !errors.Is(err, plan.ErrRefused) {
		t.Errorf("got %v, want the same kind of error without the secrets", err)
	}
	if err := r.Error(nil); err != nil {
		t.Errorf("success became %v", err)
	}
}

// runLoaded runs work as a command that has loaded a cluster file with one secret.
func runLoaded(t *testing.T, secret, line string, work func(*cobra.Command, *command.Options) error) (stdout, stderr string) {
	t.Chdir(t.TempDir())
	t.Setenv("TOKEN", secret)
	clitest.SaveFile(t, "cluster.yaml", clitest.OneNodeFile+"components: {kubelet: {env: {A: {env: TOKEN}}}}\n")
	var o command.Options
	cmd := &cobra.Command{SilenceErrors: true, SilenceUsage: true, RunE: func(cmd *cobra.Command, _ []string) error {
		if _, err := command.LoadCluster(cmd.Context(), "cluster.yaml", clusterfile.ForAll); err != nil {
			t.Fatal(err)
		}
		return work(cmd, &o)
	}}
	o.AddOutput(cmd)
	_, stdout, stderr = clitest.Run(t, cmd, line)
	return stdout, stderr
}

func TestACommandCannotForgetToMask(t *testing.T) {
	stdout, stderr := runLoaded(t, "hunter2", "", func(cmd *cobra.Command, _ *command.Options) error {
		fmt.Fprint(cmd.OutOrStdout(), "out hun")
		fmt.Fprint(cmd.OutOrStdout(), "ter2")
		fmt.Fprintln(cmd.ErrOrStderr(), "err hunter2")
		return errors.New("it said hunter2")
	})
	if stdout != "out (secret)" || stderr != "err (secret)\nError: it said (secret)\n" {
		t.Errorf("stdout: %q\nstderr: %q", stdout, stderr)
	}
}

func TestEventsAndErrorsAreMaskedBeforeTheyAreCleaned(t *testing.T) {
	const secret = "hun\x01ter2"
	_, stderr := runLoaded(t, secret, "", func(cmd *cobra.Command, o *command.Options) error {
		progress := command.NewProgress(cmd, o.JSON())
		defer progress.Close()
		progress.Event(event.Event{Kind: event.Notice, Message: secret})
		return errors.New(secret)
	})
	if strings.Contains(stderr, "ter2") || strings.Count(stderr, redact.Mask) != 2 {
		t.Errorf("got %q", stderr)
	}
}

func TestJSONOutputIsMaskedAndStaysValid(t *testing.T) {
	const secret = `hun"ter<2>`
	stdout, _ := runLoaded(t, secret, "-o json", func(cmd *cobra.Command, _ *command.Options) error {
		said := map[string]string{"said": secret}
		return errors.Join(json.NewEncoder(cmd.OutOrStdout()).Encode(said), command.PrintJSON(cmd.OutOrStdout(), said), errors.New(secret))
	})
	var line, object struct {
		Said  string
		Error struct{ Message string }
	}
	decoder := json.NewDecoder(strings.NewReader(stdout))
	if err := errors.Join(decoder.Decode(&line), decoder.Decode(&object)); err != nil {
		t.Fatalf("%v in %s", err, stdout)
	}
	if line.Said != redact.Mask || object.Said != redact.Mask || object.Error.Message != redact.Mask {
		t.Errorf("got %s", stdout)
	}
}

func TestExactOutputIsNotTouched(t *testing.T) {
	const data = "hunter2\x00\xff"
	for _, line := range []string{"", "-o json"} {
		stdout, _ := runLoaded(t, "hunter2", line, func(cmd *cobra.Command, _ *command.Options) error {
			_, err := fmt.Fprint(command.Exact(cmd.OutOrStdout()), data)
			return err
		})
		if stdout != data {
			t.Errorf("%q: got %q", line, stdout)
		}
	}
}
