package sshconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/kballard/go-shellquote"

	"github.com/slipway-k8s/slipway/internal/lib/userfile"
)

// directive is one line of a file.
type directive struct {
	keyword string // as written
	text    string // the rest of the line
	place   string // FILE:LINE
}

func (d directive) is(keyword string) bool { return strings.EqualFold(d.keyword, keyword) }

func (d directive) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", d.place, d.keyword, fmt.Errorf(format, args...))
}

// literalBackslash is one that escapes nothing for OpenSSH, as in DOMAIN\user.
var literalBackslash = regexp.MustCompile(`\\[^\\"' ]`)

// words returns at least one.
func (d directive) words() ([]string, error) {
	words, err := shellquote.Split(literalBackslash.ReplaceAllString(d.text, `\$0`))
	switch {
	case err != nil:
		return nil, d.errorf("%w", err)
	case len(words) == 0:
		return nil, d.errorf("has no value")
	}
	return words, nil
}

// readFile passes over a folder, and a file that is missing or closed to the user.
func readFile(path string) ([]directive, error) {
	data, err := userfile.ReadText(path, userfile.Config)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EISDIR) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the SSH configuration: %w", err)
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o002 != 0 {
		return nil, fmt.Errorf("anyone can write to %s, which may name commands to run\nRun: chmod o-w %s", path, shellquote.Join(path))
	}
	return parse(path, string(data)), nil
}

var (
	// A # in the middle of a word starts no comment.
	comment = regexp.MustCompile(`(^|\s)#.*`)
	// Spaces or an equals sign come between a keyword and its value.
	keywordAndValue = regexp.MustCompile(`^\s*([^\s=]+)[\s=]*(.*)`)
)

// parse refuses nothing, since a bad value matters only in a line that applies to the host.
func parse(path, text string) []directive {
	var directives []directive
	for i, line := range strings.Split(text, "\n") {
		if parts := keywordAndValue.FindStringSubmatch(comment.ReplaceAllString(line, "")); parts != nil {
			place := fmt.Sprint(path, ":", i+1)
			directives = append(directives, directive{keyword: parts[1], text: strings.TrimSpace(parts[2]), place: place})
		}
	}
	return directives
}
