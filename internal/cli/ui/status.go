package ui

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// Status shows a cluster's nodes, its etcd, and what needs attention.
func Status(w io.Writer, s status.Status) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\nNODE\tROLE\tADDRESS\tSTATUS\tVERSION\tCOMPONENTS\n", strings.TrimSpace("Cluster "+s.Name+" "+s.Kubernetes))
	for _, n := range s.Nodes {
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\n", n.Name, n.Role, n.Address, nodeState(n), cmp.Or(n.Version, "-"), componentsState(n))
	}
	var members []string
	for _, m := range s.Etcd {
		name := cmp.Or(m.Name, m.Address.String())
		switch {
		case m.Leader:
			name += " (leader)"
		case m.Learner:
			name += " (learner)"
		}
		members = append(members, name)
	}
	if len(members) > 0 {
		fmt.Fprintf(&text, "\netcd: %s\n", strings.Join(members, ", "))
	}
	if s.Quorum != nil {
		text.WriteString(quorum(*s.Quorum))
	}
	text.WriteString(etcdSpace(s.Etcd, s.Alarms))
	text.WriteString(dataPath(s.Nodes))
	if len(s.Deferred) > 0 {
		fmt.Fprintf(&text, "\nFor your information:\n  - %s\n", strings.Join(s.Deferred, "\n  - "))
	}
	if len(s.Attention) == 0 {
		text.WriteString("\nThe cluster is healthy and matches its file.\n")
	} else {
		text.WriteString("\nNeeds attention:\n")
	}
	for _, item := range s.Attention {
		fmt.Fprintf(&text, "  - %s\n", strings.ReplaceAll(item, "\n", "\n  "))
	}
	return table(w, text.String())
}

// dataPath says from how many nodes each kind of path was seen to work. Broken ones need attention.
func dataPath(nodes []status.NodeStatus) string {
	var parts []string
	for _, kind := range state.PathKinds {
		tried, working := 0, 0
		for _, n := range nodes {
			if works, known := n.DataPath.Carries(kind); known {
				if tried++; works {
					working++
				}
			}
		}
		if tried > 0 {
			parts = append(parts, fmt.Sprintf("%s from %d of %d nodes", pathNames[kind], working, tried))
		}
	}
	if parts == nil {
		return ""
	}
	return "\nTraffic reaches:\n  " + strings.Join(parts, "\n  ") + "\n"
}

var pathNames = map[state.PathKind]string{
	state.ToPods:    "other nodes' pods",
	state.ToService: "the kubernetes Service",
	state.ToDNS:     "cluster DNS",
}

func nodeState(n status.NodeStatus) string {
	if n.Ready == nil {
		return "Unknown"
	}
	text := "NotReady"
	if *n.Ready {
		text = "Ready"
	}
	if n.Cordoned {
		text += ",Cordoned"
	}
	return text
}

func componentsState(n status.NodeStatus) string {
	var down []string
	for _, c := range n.Components {
		if !c.Healthy {
			down = append(down, c.Name)
		}
	}
	switch {
	case n.Removed:
		return "removed"
	case n.Maintenance:
		return "in maintenance"
	case !n.Reachable:
		return "host unreachable"
	case len(n.Components) == 0:
		return "not installed"
	case len(down) > 0:
		return "unhealthy: " + strings.Join(down, ", ")
	}
	return fmt.Sprintf("%d healthy", len(n.Components))
}
