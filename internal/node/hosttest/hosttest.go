//go:build linux

package hosttest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Dir is a temporary folder that stands for a host's files.
type Dir struct {
	T    *testing.T
	Root string
}

func NewDir(t *testing.T) Dir { return Dir{t, Must(filepath.EvalSymlinks(t.TempDir()))} }

func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func WantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func (r Dir) OK(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

func (r Dir) Path(name string) string { return filepath.Join(r.Root, name) }

// ByHand writes a file behind Slipway's back.
func (r Dir) ByHand(name, content string) {
	r.T.Helper()
	r.OK(os.MkdirAll(filepath.Dir(r.Path(name)), 0o755))
	r.OK(os.WriteFile(r.Path(name), []byte(content), 0o600))
}

// Tree lists what is below dir as "folder/", "file=content" and "link->target".
func Tree(dir string) []string {
	var found []string
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, _ error) error { // a missing folder is an empty one
		switch name := strings.TrimPrefix(path, dir+"/"); {
		case path == dir:
		case e.IsDir():
			found = append(found, name+"/")
		case e.Type() == fs.ModeSymlink:
			found = append(found, name+"->"+Must(os.Readlink(path)))
		default:
			found = append(found, name+"="+string(Must(os.ReadFile(path))))
		}
		return nil
	})
	return found
}

func (r Dir) WantTree(want ...string) {
	r.T.Helper()
	if diff := cmp.Diff(want, Tree(r.Root)); diff != "" {
		r.T.Errorf("the host's files (-want +got):\n%s", diff)
	}
}

func (r Dir) WantValues(what string, got []any, want ...any) {
	r.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

var Damage = []string{``, `{"format": 1, "rec`, "\x00\x00\x00", `{}`, `null`, `{"format": 1, "record": 7}`}

const NewerFormat = `{"format": 2, "record": "anything"}`

var IssuedAt = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

var ReleasedAt = time.Date(2026, 3, 14, 9, 26, 53, 0, time.UTC)
