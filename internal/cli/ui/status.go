package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// Status shows a cluster's nodes, its etcd, and what needs attention.
func Status(s status.Status) string {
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
	text.WriteString(quorum(s.Quorum))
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
	return table(text.String())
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

// etcdSpace is a table of the members' databases, or "" if none is known.
func etcdSpace(members []state.EtcdMember, alarms []state.Alarm) string {
	if !slices.ContainsFunc(members, func(m state.EtcdMember) bool { return m.Size > 0 }) {
		return ""
	}
	var text strings.Builder
	text.WriteString("\nMEMBER\tSIZE\tIN USE\tQUOTA\tALARMS\n")
	for _, m := range members {
		size, inUse, quota := "-", "-", "-"
		if m.Size > 0 {
			size, inUse = Bytes(m.Size), Bytes(m.InUse)
		}
		if m.Quota > 0 {
			size, quota = fmt.Sprintf("%s (%d%%)", size, m.Size*100/m.Quota), Bytes(m.Quota)
		}
		var raised []string
		for _, a := range alarms {
			if a.Member == m.ID {
				raised = append(raised, a.Kind)
			}
		}
		alarmCell := cmp.Or(strings.Join(raised, ", "), "none")
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\n", cmp.Or(m.Name, m.Address.String()), size, inUse, quota, alarmCell)
	}
	return text.String()
}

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

// Queue shows the reboots and repairs that have yet to end.
func Queue(q state.Queue) string {
	var text strings.Builder
	if len(q.Entries) == 0 {
		text.WriteString("The queue is empty.\n")
	} else {
		text.WriteString("NODE\tKIND\tSTAGE\tSINCE\tWHO\tPROBLEM\n")
	}
	for _, e := range q.Entries {
		problem := strings.Join(strings.Fields(e.Problem), " ")
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\n", e.Node, e.Kind, e.Stage, e.Since.Local().Format(time.DateTime), e.Who, problem)
	}
	if q.PausedBy != "" {
		fmt.Fprintf(&text, "It was paused by %s.\n", q.PausedBy)
	}
	return table(text.String())
}

// Screen returns what replaces all that a terminal shows with a text. Of one that is too long it keeps the start and the end.
func Screen(text string, width, height int) string {
	lines := strings.Split(strings.TrimSuffix(ansi.Hardwrap(text, width, true), "\n"), "\n")
	if room := max(height-2, 2); len(lines) > room+1 {
		lines = append(append(lines[:room/2:room/2], fmt.Sprintf("(%d more lines)", len(lines)-room)), lines[len(lines)-(room-room/2):]...)
	}
	return ansi.CursorHomePosition + ansi.EraseScreenBelow + strings.Join(lines, "\n") + "\n"
}
