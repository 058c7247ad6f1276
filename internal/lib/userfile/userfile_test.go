package userfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileMayFillItsLimit(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "file"), "\ufeff"+strings.Repeat("x", 1<<20-len("\ufeff"))
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, err := Read(path, Keys); err != nil || string(data) != content {
		t.Errorf("Read gave %d bytes and %v, want the exact content", len(data), err)
	}
	if text, err := ReadText(path, Keys); err != nil || "\ufeff"+string(text) != content {
		t.Errorf("ReadText gave %d bytes and %v, want the content without its mark", len(text), err)
	}
}

func TestAStreamWithoutEndIsRefused(t *testing.T) {
	if _, err := ReadText("/dev/zero", Keys); err == nil || err.Error() != "/dev/zero is larger than 1 MiB" {
		t.Errorf("got %v", err)
	}
}
