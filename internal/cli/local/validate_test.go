package local

import (
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/test/clitest"
)

// runMain runs a command line under a root that has the commands of this package.
func runMain(t *testing.T, line string) (code int, stdout, stderr string) {
	root := &cobra.Command{Use: "slipway", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(NewImportCommand(), NewValidateCommand(), NewBundleCommand(), NewImagesCommand(), NewCacheCommand())
	return clitest.Run(t, root, line)
}

// runAlone runs a command without the root and returns its standard output.
func runAlone(cmd *cobra.Command, args ...string) (string, error) {
	var out strings.Builder
	cmd.SilenceUsage = true
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(append([]string{}, args...))
	err := cmd.Execute()
	return out.String(), err
}

func TestValidateNeedsNoBundleOrKey(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "cluster.yaml", clitest.OneNodeFile+"bundles: [gone]\nssh: {identityFile: gone}\n")
	out, err := runAlone(NewValidateCommand())
	if err != nil || !strings.HasPrefix(out, "cluster.yaml is valid: cluster prod, Kubernetes v1.34.3") {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestValidateReportsEveryProblem(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "bad.yaml", clitest.OneNodeFile+"zoen: a\nssh: {port: x}\n")
	_, err := runAlone(NewValidateCommand(), "-f", "bad.yaml")
	clitest.WantUsageError(t, err, "\nbad.yaml:6:1: zoen: unknown key \"zoen\"; did you mean \"zone\"?\nbad.yaml:7:13: ssh.port: ")

	for file, problems := range map[string]int{"bad.yaml": 2, "gone.yaml": 1} {
		code, out, stderr := runMain(t, "validate --output json -f "+file)
		if code != command.ExitUsage || stderr != "" {
			t.Errorf("%s: got %d and %q, want exit status 3 and no message", file, code, stderr)
		}
		var v validation
		if err := json.Unmarshal([]byte(out), &v); err != nil || v.Valid || len(v.Problems) != problems {
			t.Errorf("%s: got %s, %v", file, out, err)
		}
	}
}

func TestExamplesAreValid(t *testing.T) {
	files, err := filepath.Glob("../../../examples/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, file := range files {
		if code, _, stderr := runMain(t, "validate -f "+file); code != command.ExitOK {
			t.Errorf("%s: exit %d: %s", file, code, stderr)
		}
	}
}
