package cli

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

const oneNodeFile = `apiVersion: slipway/v1
kind: Cluster
name: prod
kubernetes: v1.34.3
nodes: [{address: 192.0.2.11, role: control-plane}]
`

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

func saveFile(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func wantUsageError(t *testing.T, err error, text string) {
	t.Helper()
	if ExitCode(err) != ExitUsage || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a usage error with %q", err, text)
	}
}

func TestValidateNeedsNoBundleOrKey(t *testing.T) {
	t.Chdir(t.TempDir())
	saveFile(t, "cluster.yaml", oneNodeFile+"bundles: [gone]\nssh: {identityFile: gone}\n")
	out, err := runAlone(newValidateCommand())
	if err != nil || !strings.HasPrefix(out, "cluster.yaml is valid: cluster prod, Kubernetes v1.34.3") {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestValidateReportsEveryProblem(t *testing.T) {
	t.Chdir(t.TempDir())
	saveFile(t, "bad.yaml", oneNodeFile+"zoen: a\nssh: {port: x}\n")
	_, err := runAlone(newValidateCommand(), "-f", "bad.yaml")
	wantUsageError(t, err, "\nbad.yaml:6:1: zoen: unknown key \"zoen\"; did you mean \"zone\"?\nbad.yaml:7:13: ssh.port: ")

	for file, problems := range map[string]int{"bad.yaml": 2, "gone.yaml": 1} {
		code, out, stderr := runMain(t, "validate --output json -f "+file)
		if code != ExitUsage || stderr != "" {
			t.Errorf("%s: got %d and %q, want exit status 3 and no message", file, code, stderr)
		}
		var v validation
		if err := json.Unmarshal([]byte(out), &v); err != nil || v.Valid || len(v.Problems) != problems {
			t.Errorf("%s: got %s, %v", file, out, err)
		}
	}
}

func TestLoadClusterReadsBesideTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	saveFile(t, "prod/cluster.yaml", oneNodeFile+"ssh: {passphrase: {file: secret}}\n")
	_, err := loadCluster(t.Context(), "prod/cluster.yaml", clusterfile.ForAll)
	wantUsageError(t, err, "prod/cluster.yaml:6:26: ssh.passphrase.file: open ")

	saveFile(t, "prod/secret", strings.Repeat("x", clusterfile.MaxFileSize+1))
	_, err = loadCluster(t.Context(), "prod/cluster.yaml", clusterfile.ForAll)
	wantUsageError(t, err, "secret is larger than 8 MiB")

	saveFile(t, "prod/secret", "sesame\n")
	cluster, err := loadCluster(t.Context(), "prod/cluster.yaml", clusterfile.ForAll)
	if err != nil {
		t.Fatal(err)
	}
	if got := cluster.Nodes[0].SSH.Passphrase.Reveal(); got != "sesame" {
		t.Errorf("passphrase = %q", got)
	}
}

func TestLoadClusterRefusesWhatIsNoFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, want := range map[string]string{"gone.yaml": "slipway init", ".": "is a directory", "/dev/zero": "larger than 8 MiB"} {
		_, err := loadCluster(t.Context(), path, clusterfile.ForAll)
		wantUsageError(t, err, want)
	}
}

func TestExamplesAreValid(t *testing.T) {
	files, err := filepath.Glob("../../../examples/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, file := range files {
		if code, _, stderr := runMain(t, "validate -f "+file); code != ExitOK {
			t.Errorf("%s: exit %d: %s", file, code, stderr)
		}
	}
}
