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
	"github.com/kevinburke/ssh_config"

	"github.com/slipway-k8s/slipway/internal/userfile"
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

// The library refuses a whole file for most kinds of Match, wherever it is included
// from, and starts a comment in the middle of a word. So the keywords that give a
// file its structure reach it disguised as ordinary ones, and such a # as a NUL.
var (
	structural = regexp.MustCompile(`(?im)^[ \t]*((?:host|match|include)\b)`)
	innerHash  = regexp.MustCompile(`([^\s#])#`)
)

const disguise = "-"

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
	data = innerHash.ReplaceAll(structural.ReplaceAll(data, []byte(disguise+"$1")), []byte("${1}\x00"))
	parsed, err := ssh_config.DecodeBytes(append(data, '\n'))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var directives []directive
	for _, node := range parsed.Hosts[0].Nodes {
		line, ok := node.(*ssh_config.KV)
		if !ok {
			continue
		}
		// Value has lost its outer quotes, even if they belong to different words.
		keyword := strings.TrimPrefix(line.Key, disguise)
		line.Key, line.Comment = "", ""
		directives = append(directives, directive{
			keyword: keyword,
			text:    strings.ReplaceAll(strings.TrimSpace(strings.TrimLeft(line.String(), " =")), "\x00", "#"),
			place:   fmt.Sprint(path, ":", line.Pos().Line),
		})
	}
	return directives, nil
}
