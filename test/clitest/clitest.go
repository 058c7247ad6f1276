// Package clitest has the fixtures that the tests of commands share.
package clitest

import (
	"archive/tar"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Run runs a command line against a tree of commands, with "yes" as its input.
func Run(t *testing.T, root *cobra.Command, line string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	code = command.Execute(t.Context(), root, append([]string{}, strings.Fields(line)...), strings.NewReader("yes\n"), &out, &errOut)
	return code, out.String(), errOut.String()
}

// OneNodeFile is the smallest valid cluster file. Tests append keys to it.
const OneNodeFile = `apiVersion: slipway/v1
kind: Cluster
name: prod
kubernetes: v1.34.3
nodes: [{address: 192.0.2.11, role: control-plane}]
`

// SaveFile writes a file, and makes its folder.
func SaveFile(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// SaveBundle writes a bundle with one artifact.
func SaveBundle(t *testing.T, path, kubernetes string) {
	t.Helper()
	digest := state.Digest([]byte("x"))
	manifest := fmt.Sprintf(`{"format": 1, "kubernetes": %q, `+
		`"artifacts": [{"kind": "image", "name": "pause", "version": "3.10", "arch": "amd64",
		"digest": %q, "blob": {"digest": %[2]q, "size": 1}}]}`, kubernetes, digest)
	var data strings.Builder
	archive := tar.NewWriter(&data)
	for _, entry := range [][2]string{
		{"slipway-bundle.json", manifest},
		{"slipway-bundle.json.sha256", state.Digest([]byte(manifest)) + "  slipway-bundle.json\n"},
		{"blobs/sha256/" + digest, "x"},
	} {
		err := archive.WriteHeader(&tar.Header{Name: entry[0], Size: int64(len(entry[1]))})
		if _, writeErr := archive.Write([]byte(entry[1])); err != nil || writeErr != nil {
			t.Fatal(err, writeErr)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	SaveFile(t, path, data.String())
}

// WantUsageError fails the test unless err is a usage error that contains text.
func WantUsageError(t *testing.T, err error, text string) {
	t.Helper()
	if command.ExitCode(err) != command.ExitUsage || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a usage error with %q", err, text)
	}
}
