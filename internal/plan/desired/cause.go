package desired

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// cause is one reason why a process must be started anew.
type cause struct {
	kind causeKind
	// text is for people.
	text string
}

type causeKind int

const (
	otherCause causeKind = iota
	// editCause is a file of which the host has an earlier version.
	editCause
	// versionCause is another version of the program, which explains any edit.
	versionCause
	// renewalCause is a certificate whose time has come.
	renewalCause
)

type causes []cause

func (c *causes) add(kind causeKind, text string) { *c = append(*c, cause{kind, text}) }

// ledBy puts a cause first, and drops those that it explains.
func (c causes) ledBy(first cause, explains func(causeKind) bool) causes {
	return append(causes{first}, slices.DeleteFunc(c, func(other cause) bool { return explains(other.kind) })...)
}

// texts returns what people are told of each.
func (c causes) texts() []string { return lists.Map(c, func(one cause) string { return one.text }) }

func (c causes) String() string { return strings.Join(c.texts(), ", ") }
