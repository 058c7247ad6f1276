//go:build linux

// Package hosttest has the temporary folders and checks that the tests of the agent's packages share.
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

// NewDir returns an empty folder that is removed with the test.
func NewDir(t *testing.T) Dir { return Dir{t, Must(filepath.EvalSymlinks(t.TempDir()))} }

// Must returns v, and panics on an error.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// WantError fails the test unless the error contains the text.
func WantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

// OK ends the test on an error.
func (d Dir) OK(err error) {
	d.T.Helper()
	if err != nil {
		d.T.Fatal(err)
	}
}

// Path returns the path of a name in the folder.
func (d Dir) Path(name string) string { return filepath.Join(d.Root, name) }

// ByHand writes a file behind Slipway's back.
func (d Dir) ByHand(name, content string) {
	d.T.Helper()
	d.OK(os.MkdirAll(filepath.Dir(d.Path(name)), 0o755))
	d.OK(os.WriteFile(d.Path(name), []byte(content), 0o600))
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

// WantTree fails the test unless the folder holds exactly what is wanted, as Tree lists it.
func (d Dir) WantTree(want ...string) {
	d.T.Helper()
	if diff := cmp.Diff(want, Tree(d.Root)); diff != "" {
		d.T.Errorf("the host's files (-want +got):\n%s", diff)
	}
}

// WantValues fails the test unless the values are those wanted.
func (d Dir) WantValues(what string, got []any, want ...any) {
	d.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		d.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Damage lists contents that no Slipway can read as a record.
var Damage = []string{``, `{"format": 1, "rec`, "\x00\x00\x00", `{}`, `null`, `{"format": 1, "record": 7}`}

// NewerFormat is a record that only a later Slipway can read.
const NewerFormat = `{"format": 2, "record": "anything"}`

// IssuedAt is a fixed time at which tests issue certificates.
var IssuedAt = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// ReleasedAt is the time in the released records under testdata.
var ReleasedAt = time.Date(2026, 3, 14, 9, 26, 53, 0, time.UTC)
