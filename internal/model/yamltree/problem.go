package yamltree

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// Problem is one mistake in a file.
type Problem struct {
	// File is empty for the file that was read first, and names any that it includes.
	File string `json:"file,omitempty"`
	// Line and Column count from 1. They are zero when the value did not come from a file.
	Line   int `json:"line"`
	Column int `json:"column"`
	// Path names the key, as in "nodes[1].ssh.port". It is empty for the file as a whole.
	Path    string `json:"path"`
	Message string `json:"message"`
	Kind    Kind   `json:"-"`
}

// Kind tells apart the problems that a program acts on.
type Kind int

// The kinds of problem.
const (
	OtherProblem Kind = iota
	// UnknownKey is a key that is valid neither there nor nearby.
	UnknownKey
	// Reserved is a setting that Slipway gives a value of its own.
	Reserved
	// Tagged is a value with a YAML tag.
	Tagged
)

// Text is the problem without its line and column.
func (p Problem) Text() string {
	if p.Path == "" {
		return p.Message
	}
	return p.Path + ": " + p.Message
}

// String returns "FILE:LINE:COLUMN: path: message", without the parts that are unknown.
func (p Problem) String() string {
	if p.Line == 0 {
		return p.Text()
	}
	return strings.TrimPrefix(fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, p.Text()), ":")
}

// Problems is every mistake found, in the order of the file.
type Problems []Problem

func (ps Problems) Error() string { return strings.Join(lists.Map(ps, Problem.String), "\n") }

// Err sorts the problems and returns them, or nil if there are none. A mistake in an anchor is found at
// each of its uses, and is kept only once.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	slices.SortStableFunc(ps, func(a, b Problem) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column, strings.Compare(a.Message, b.Message))
	})
	return slices.CompactFunc(ps, func(a, b Problem) bool {
		return a.File == b.File && a.Line == b.Line && a.Column == b.Column && a.Message == b.Message
	})
}

// Abort returns Problems with one mistake, after which reading cannot go on.
func Abort(line, column int, format string, args ...any) error {
	return Problems{{Line: line, Column: column, Message: fmt.Sprintf(format, args...)}}
}

// InFile says which file the problems of an error are in. Any other error stays as it is.
func InFile(name string, err error) error {
	problems, ok := errors.AsType[Problems](err)
	if !ok {
		return err
	}
	for i := range problems {
		problems[i].File = name
	}
	return problems
}

// FirstSeen remembers where each thing that must be unique was first given.
type FirstSeen[K comparable] map[K]*Element

// Again returns the earlier element with that key, if any. The zero key never repeats.
func (seen FirstSeen[K]) Again(key K, e *Element) *Element {
	var zero K
	first := seen[key]
	if first == nil && key != zero {
		seen[key] = e
	}
	return first
}

// Unique reports e if an earlier element had that key. what names the key in the message.
func (seen FirstSeen[K]) Unique(key K, e *Element, what string) {
	if first := seen.Again(key, e); first != nil {
		e.Fail("duplicate %s; it is also on %s", what, first.Where())
	}
}
