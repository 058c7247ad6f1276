package remote

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

func FuzzPreamble(f *testing.F) {
	f.Add("Welcome\r\nslipway-node" + agentapi.Greeting + "\x00\x01")
	f.Fuzz(func(t *testing.T, output string) {
		_, want, greets := strings.Cut(output, agentapi.Greeting)
		r := strings.NewReader(output)
		err := skipPreamble(r)
		if rest, _ := io.ReadAll(r); len(output) < maxPreamble && ((err == nil) != greets || string(rest) != want) {
			t.Errorf("left %q, %v; want %q", rest, err, want)
		}
	})
}

type typed struct{ strings.Builder }

func (*typed) Close() error { return nil }

// FuzzSudoDialogue wants the password typed once if it is asked for, wherever the output is split.
func FuzzSudoDialogue(f *testing.F) {
	f.Add("a lecture\n"+sudoPrompt+"Sorry\n"+sudoPrompt, uint8(3))
	f.Fuzz(func(t *testing.T, output string, size uint8) {
		var stdin typed
		s := sudoDialogue{password: func() (string, error) { return "word", nil }, stdin: &stdin, answered: make(chan struct{})}
		for chunk := range slices.Chunk([]byte(output), int(size)+1) {
			_, _ = s.Write(chunk) // it never fails
		}
		prompts := strings.Count(output, sudoPrompt)
		if stdin.String() != strings.Repeat("word\n", min(prompts, 1)) || (s.failure != nil) != (prompts > 1) {
			t.Errorf("after %d prompts it typed %q, and failed with %v", prompts, stdin.String(), s.failure)
		}
	})
}
