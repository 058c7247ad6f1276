package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Note is something that the operator should know and that no step changes.
type Note struct {
	Code Code   `json:"code"`
	Node string `json:"node,omitempty"`
	// Message is all that a person is shown, so it may repeat the remedy.
	Message string `json:"message"`
	// Remedy may be left empty for the code's usual one, which Status.Add and the JSON form fill in.
	Remedy string `json:"remedy"`
	// Skipped says that the file lists the node, and the run cannot bring it up to date.
	Skipped bool `json:"leftOut,omitempty"`
	// Deferred says that it needs no attention: the operator chose it, or it stands in the way of nothing.
	Deferred bool `json:"putOff,omitempty"`
}

// WithRemedy fills in the code's usual remedy, if the note has none.
func (n Note) WithRemedy() Note {
	n.Remedy = cmp.Or(n.Remedy, n.Code.Remedy(n.Node))
	return n
}

// MarshalJSON gives every note a remedy.
func (n Note) MarshalJSON() ([]byte, error) {
	type fields Note
	return json.Marshal(fields(n.WithRemedy()))
}

// SkippedHosts returns the error for the listed hosts that a run had to skip, or nil.
func SkippedHosts(notes []Note) error {
	var names []string
	var text strings.Builder
	named := map[string]bool{}
	for _, note := range notes {
		if note.Skipped {
			if text.WriteString("\n  " + note.Message); !named[note.Node] {
				names, named[note.Node] = append(names, note.Node), true
			}
		}
	}
	if names == nil {
		return nil
	}
	first := notes[slices.IndexFunc(notes, func(n Note) bool { return n.Skipped })]
	return CodedError{first.Code, first.Node, first.Remedy, fmt.Errorf("some hosts could not be updated: %s%s", BaseNames(names), &text)}
}
