package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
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
	skipped := lists.Filter(notes, func(n Note) bool { return n.Skipped })
	if len(skipped) == 0 {
		return nil
	}
	names := lists.Distinct(lists.Map(skipped, func(n Note) string { return n.Node }))
	messages := lists.Map(skipped, func(n Note) string { return n.Message })
	headline := "the cluster has fewer nodes than its file asks for"
	if names = lists.Without(names, func(name string) bool { return name == "" }); len(names) > 0 {
		headline = "some hosts could not be updated: " + BaseNames(names)
	}
	err := fmt.Errorf("%s\n  %s", headline, strings.Join(messages, "\n  "))
	return CodedError{skipped[0].Code, skipped[0].Node, skipped[0].Remedy, err}
}

// ExpiryWarning is how long before its end a certificate needs attention.
const ExpiryWarning = 30 * 24 * time.Hour
