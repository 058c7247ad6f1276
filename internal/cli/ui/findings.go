package ui

import (
	"fmt"
	"io"
	"strings"

	"github.com/slipway-k8s/slipway/internal/plan/preflight"
)

// Findings prints each finding with its remedy, and ends with their count.
func Findings(w io.Writer, findings []preflight.Finding) error {
	var text strings.Builder
	count := map[preflight.Severity]int{}
	for _, f := range findings {
		count[f.Severity]++
		fmt.Fprintf(&text, "%s (%s): %s\n  %s\n", f.Severity, f.Check, f.Reason, f.Remedy)
	}
	if len(findings) == 0 {
		text.WriteString("Nothing is wrong with the hosts.\n")
	} else {
		fmt.Fprintf(&text, "\nErrors: %d. Warnings: %d. Waived: %d.\n",
			count[preflight.Error], count[preflight.Warning], count[preflight.Waived])
	}
	_, err := io.WriteString(w, Clean(text.String()))
	return err
}
