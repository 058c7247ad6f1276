package ui

import (
	"fmt"
	"strings"
	"time"
)

// HostSnapshot is a snapshot of etcd on a control-plane host.
type HostSnapshot struct {
	Name       string    `json:"name"`
	Node       string    `json:"node"`
	Taken      time.Time `json:"taken"`
	Kubernetes string    `json:"kubernetes"`
	// Size is known only of a scheduled one.
	Size int64 `json:"size,omitempty"`
}

// Snapshots shows those on the hosts, and names the hosts that could not be asked.
func Snapshots(snapshots []HostSnapshot, unreachable []string) string {
	var text strings.Builder
	if len(snapshots) > 0 {
		text.WriteString("SNAPSHOT\tTAKEN\tNODE\tKUBERNETES\tSIZE\n")
	} else if len(unreachable) == 0 {
		text.WriteString("The control-plane hosts hold no snapshot.\n")
	}
	for _, s := range snapshots {
		size := "-"
		if s.Size > 0 {
			size = Bytes(s.Size)
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\n", s.Name, s.Taken.Local().Format(time.DateTime), s.Node, s.Kubernetes, size)
	}
	for _, host := range unreachable {
		fmt.Fprintf(&text, "Note: no snapshots are listed of %s\n", host)
	}
	return table(text.String())
}
