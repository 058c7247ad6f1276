package ui

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// History shows runs, oldest first.
func History(w io.Writer, runs []state.Run) error {
	var text strings.Builder
	text.WriteString("TIME\tWHO\tCOMMAND\tNODES\tRESULT\tMESSAGE\n")
	oneLine := strings.NewReplacer("\n", " ", "\t", " ")
	for _, run := range runs {
		note := run.Message
		if run.Credential != nil {
			note = describeGrant(*run.Credential)
		}
		if run.Error != "" {
			note = strings.TrimSpace(note + " (" + run.Error + ")")
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\n", run.Time.Local().Format(time.DateTime), run.Who, oneLine.Replace(run.Command),
			strings.Join(run.Nodes, ","), run.Result, oneLine.Replace(note))
	}
	return table(w, text.String())
}

func describeGrant(g state.Grant) string {
	who := g.User
	if len(g.Groups) > 0 {
		who += " in " + strings.Join(g.Groups, ", ")
	}
	return "for " + who + ", until " + g.Expires.Local().Format(time.DateTime)
}
