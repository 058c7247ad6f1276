package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAKubeconfigIsRedirectedOnlyToAPrivateFile(t *testing.T) {
	dir := t.TempDir()
	file, err := os.Create(filepath.Join(dir, "kubeconfig"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := file.Chmod(0o644); err != nil {
		t.Fatal(err)
	}
	Main(t.Context(), []string{"kubeconfig", "-f", filepath.Join(dir, "absent.yaml")}, strings.NewReader(""), file, io.Discard)
	info, err := file.Stat()
	if err != nil {
		t.Fatal(err)
	}
	if mode := info.Mode().Perm(); mode != 0o600 {
		t.Errorf("the file has mode %o", mode)
	}
}
