package command

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

var lineMention = regexp.MustCompile(` on line \d+`)

// FlagProblems reports that a command's flags do not make a valid cluster file.
func FlagProblems(err error) error {
	return errors.New("the flags do not make a valid cluster file\n  " + strings.Join(ProblemTexts(err), "\n  "))
}

// ProblemTexts returns the problems of a cluster file that was never written, without line numbers.
func ProblemTexts(err error) []string {
	problems, ok := errors.AsType[clusterfile.Problems](err)
	if !ok {
		return []string{err.Error()}
	}
	var texts []string
	for _, p := range problems {
		texts = append(texts, lineMention.ReplaceAllString(p.Text(), ""))
	}
	return texts
}

// PathFrom rewrites a path typed in the working folder for a cluster file in dir.
func PathFrom(dir, path string) (string, error) {
	if dir == "." || path == "" || filepath.IsAbs(path) || strings.HasPrefix(path, "~") {
		return path, nil
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	return filepath.Rel(dir, path)
}

func existsError(path string) error {
	return BadUsage(fmt.Errorf("%s exists, and is never overwritten; name another file with -f", path))
}

// RefuseExisting fails if WriteNewFile would, so that a command can stop before it does its work.
func RefuseExisting(path string) error {
	if _, err := os.Lstat(path); err == nil && path != "-" {
		return existsError(path)
	}
	return nil
}

// WriteNewFile writes a file that must not exist yet, and removes it again if that fails.
func WriteNewFile(path string, text []byte, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return existsError(path)
	} else if err != nil {
		return BadUsage(err)
	}
	_, err = f.Write(text)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Section writes a list under its title, unless it is empty.
func Section[T any](w io.Writer, title string, items []T, line func(T) string) {
	if len(items) == 0 {
		return
	}
	fmt.Fprintf(w, "%s (%d):\n", title, len(items))
	for _, item := range items {
		fmt.Fprintf(w, "  %s\n", line(item))
	}
	fmt.Fprintln(w)
}
