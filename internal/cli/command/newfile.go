package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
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
	return lists.Map(problems, func(p yamltree.Problem) string { return lineMention.ReplaceAllString(p.Text(), "") })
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
	return BadUsagef("%s exists, and is never overwritten; name another file with -f", path)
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

// Section returns a list under its title, or nothing if it is empty.
func Section[T any](title string, items []T) string {
	if len(items) == 0 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s (%d):\n", title, len(items))
	for _, item := range items {
		fmt.Fprintf(&text, "  %v\n", item)
	}
	return text.String() + "\n"
}

// Draft is a cluster file that a command has made, for the operator to look over.
type Draft struct {
	Text []byte
	// Private keeps others from reading it.
	Private bool
	// Report is the result under --output json. Otherwise Remarks are printed.
	Report  any
	Remarks string
	// Origin follows the file's name in the last line, and Next is the command line that it suggests.
	Origin, Next string
}

// AddDraftFile gives a command --file, for WriteDraft.
func (o *Options) AddDraftFile(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&o.File, "file", "f", "cluster.yaml", "the file to write, or - for standard output")
}

// WriteDraft writes a new cluster file, and reports on it. If the file goes to stdout, the report goes to stderr.
func (o *Options) WriteDraft(cmd *cobra.Command, d Draft) error {
	out, mode := cmd.OutOrStdout(), fs.FileMode(0o644)
	if o.File == "-" {
		if d.Private {
			if err := KeepPrivate(out); err != nil {
				return err
			}
		}
		if _, err := Exact(out).Write(d.Text); err != nil {
			return err
		}
		return o.Print(cmd.ErrOrStderr(), d.Report, ui.Clean(d.Remarks))
	}
	if d.Private {
		mode = 0o600
	}
	if err := WriteNewFile(o.File, d.Text, mode); err != nil {
		return err
	}
	if cmd.Flags().Changed("file") {
		d.Next += " -f " + o.File
	}
	return o.Print(out, d.Report, ui.Clean(fmt.Sprintf("%sWrote %s%s. Look it over, then run: %s\n", d.Remarks, o.File, d.Origin, d.Next)))
}
