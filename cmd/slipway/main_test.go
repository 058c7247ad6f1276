package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/test/fakes/awstest"
)

// asProgram makes the test binary run as slipway.
const asProgram = "SLIPWAY_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	awstest.Main(m)
}

func TestASignalEndsACommandThatIsStuckInARead(t *testing.T) {
	for line, signal := range map[string]syscall.Signal{
		"validate -f":            syscall.SIGTERM,
		"import":                 syscall.SIGINT,
		"apply --yes --plan":     syscall.SIGTERM,
		"backup verify b.age -i": syscall.SIGINT,
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			pipe := filepath.Join(t.TempDir(), "pipe")
			if err := syscall.Mkfifo(pipe, 0o600); err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var stderr strings.Builder
			cmd := exec.CommandContext(ctx, os.Args[0], append(strings.Fields(line), pipe)...)
			cmd.Env, cmd.Stderr = append(os.Environ(), asProgram+"=1"), &stderr
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			// This returns once the command has opened the other end.
			writer, err := os.OpenFile(pipe, os.O_WRONLY, 0)
			if err != nil {
				t.Fatal(err)
			}
			defer writer.Close()
			if err := cmd.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), signal.String()) {
				t.Errorf("got %v and %q, want exit 1 and the signal's name", err, &stderr)
			}
		})
	}
}
