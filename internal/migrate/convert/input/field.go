package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// Field is a place in the input. It never has the value, which could be a secret.
type Field struct {
	// File is relative to the input's folder.
	File string `json:"file"`
	// Line is 0, and Path empty, for a file as a whole.
	Line   int    `json:"line"`
	Path   string `json:"path"`
	Reason string `json:"reason,omitempty"`
	// Idle says that leaving it makes no difference: it is empty, switched off, or only about the other tool.
	Idle bool `json:"idle,omitempty"`
}

// String returns "FILE:LINE: path: reason", without the parts that are empty.
func (f Field) String() string {
	parts := []string{f.File, f.Path, f.Reason}
	if f.Line > 0 {
		parts[0] += fmt.Sprint(":", f.Line)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Errors are the places that keep the input from making a valid cluster file.
type Errors []Field

func (e Errors) Error() string {
	const most = 20
	lines := lists.Map(e[:min(len(e), most)], Field.String)
	if len(e) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(e)-most))
	}
	return strings.Join(lines, "\n")
}
