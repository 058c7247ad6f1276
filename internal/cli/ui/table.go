package ui

import (
	"io"
	"text/tabwriter"
)

// table aligns the tab-separated columns of text, which may come from hosts.
func table(w io.Writer, text string) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(aligned, Clean(text)); err != nil {
		return err
	}
	return aligned.Flush()
}
