package plan

import (
	"errors"
	"strings"
)

// Refusal is a reason not to go on.
type Refusal struct {
	// Node is empty where it concerns the whole cluster.
	Node   string `json:"node,omitempty"`
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
}

// ErrRefused is wrapped by the error that Refused returns.
var ErrRefused = errors.New("refused")

type refusedError []Refusal

// Refused turns refusals into one error, or nil if there are none.
func Refused(refusals []Refusal) error {
	if len(refusals) == 0 {
		return nil
	}
	return refusedError(refusals)
}

func (refusedError) Unwrap() error { return ErrRefused }

func (e refusedError) Error() string {
	texts := make([]string, len(e))
	for i, r := range e {
		texts[i] = r.Reason + "\n  " + r.Remedy
	}
	return strings.Join(texts, "\n")
}
