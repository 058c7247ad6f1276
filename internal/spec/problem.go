package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Problem is one mistake in a cluster file.
type Problem struct {
	// Line and Column count from 1. They are zero when the cluster did not come from a file.
	Line   int `json:"line"`
	Column int `json:"column"`
	// Path names the key, as in "nodes[1].ssh.port". It is empty for the file as a whole.
	Path    string `json:"path"`
	Message string `json:"message"`
}

// Text is the problem without its line and column.
func (p Problem) Text() string {
	if p.Path == "" {
		return p.Message
	}
	return p.Path + ": " + p.Message
}

// String returns "LINE:COLUMN: path: message".
func (p Problem) String() string {
	if p.Line == 0 {
		return p.Text()
	}
	return fmt.Sprintf("%d:%d: %s", p.Line, p.Column, p.Text())
}

// Problems is every mistake found, in the order of the file.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// err sorts the problems and returns nil if there are none. A mistake in an
// anchor is found at each of its uses, and kept once.
func (ps Problems) err() error {
	if len(ps) == 0 {
		return nil
	}
	slices.SortStableFunc(ps, func(a, b Problem) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column, strings.Compare(a.Message, b.Message))
	})
	return slices.CompactFunc(ps, func(a, b Problem) bool {
		return a.Line == b.Line && a.Column == b.Column && a.Message == b.Message
	})
}

// refusal is the error for a file that cannot be looked at any further.
func refusal(line, column int, format string, args ...any) error {
	return Problems{{Line: line, Column: column, Message: fmt.Sprintf(format, args...)}}
}
