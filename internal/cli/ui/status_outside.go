package ui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// Outside shows what the API tells of a cluster, and what it does not.
func Outside(o status.Outside) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s, as its API tells\n", oneLine("Cluster "+o.Name+" "+o.Kubernetes))
	if len(o.Nodes) > 0 {
		text.WriteString("\nNODE\tSTATUS\tVERSION\tSYSTEM PODS\n")
	}
	for _, n := range o.Nodes {
		node, readiness, pods := status.NodeStatus{Ready: n.Ready, Reachable: true, Components: n.Components}, "-", "none"
		if n.Ready != nil {
			readiness = nodeState(node)
		}
		if len(n.Components) > 0 {
			pods = componentsState(node)
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\n", n.Name, readiness, cmp.Or(n.Version, "-"), pods)
	}
	if len(o.Workloads) > 0 {
		text.WriteString("\nWORKLOAD\tREADY\n")
	}
	for _, w := range o.Workloads {
		fmt.Fprintf(&text, "%s\t%d of %d\n", w.Name, w.Ready, w.Wanted)
	}
	if !o.NextExpiry.IsZero() {
		fmt.Fprintf(&text, "\nThe API server's certificate is valid until %s.\n", day(o.NextExpiry))
	}
	fmt.Fprintf(&text, "\nNot checked: %s.\n", strings.Join(o.Unchecked, ", "))
	if len(o.Findings) == 0 {
		text.WriteString("\nThe API shows no problem.\n")
	} else {
		text.WriteString("\nNeeds attention:\n")
	}
	for _, f := range o.Findings {
		fmt.Fprintf(&text, "  - %s\n", oneLine(f.Message))
	}
	return table(text.String())
}
