package plan

import (
	"errors"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// Refusal is a reason not to go on.
type Refusal struct {
	Code Code `json:"code"`
	// Node is empty where it concerns the whole cluster.
	Node   string `json:"node,omitempty"`
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
}

// Refuse makes a refusal. node is empty where it concerns the whole cluster.
func Refuse(code Code, node, reason, remedy string) Refusal {
	return Refusal{Code: code, Node: node, Reason: reason, Remedy: remedy}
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

// Err is the error that stands for this refusal alone.
func (r Refusal) Err() error { return refusedError{r} }

// Refusals returns those that an error stands for, or nil.
func Refusals(err error) []Refusal {
	refusals, _ := errors.AsType[refusedError](err)
	return refusals
}

// Note has the reason and the remedy as one message, with joint between them.
func (r Refusal) Note(joint string) Note {
	return Note{Code: r.Code, Node: r.Node, Message: r.Reason + joint + r.Remedy, Remedy: r.Remedy}
}

func (refusedError) Unwrap() error { return ErrRefused }

func (e refusedError) Error() string {
	texts := lists.Map(e, func(r Refusal) string { return r.Reason + "\n  " + r.Remedy })
	return strings.Join(texts, "\n")
}

// CodedError is a failure whose kind is known. Its message is that of Err.
type CodedError struct {
	Code Code
	// Node may be empty. An empty Remedy stands for the code's usual one.
	Node, Remedy string
	Err          error
}

func (e CodedError) Error() string { return e.Err.Error() }
func (e CodedError) Unwrap() error { return e.Err }
