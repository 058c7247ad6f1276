package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan/summary"
)

const (
	widestHosts = 24
	// mostNames is how many of a list's items are named.
	mostNames = 4
)

// rowLines has the lines of each row.
func rowLines(rows []summary.Row) [][]string {
	width := 0
	for _, row := range rows {
		width = max(width, ansi.StringWidth(hostsText(row.Hosts)))
	}
	var all [][]string
	for _, row := range rows {
		first := fmt.Sprintf("  %s  %s  ", row.Mark, padCells(hostsText(row.Hosts), width))
		rest := strings.Repeat(" ", ansi.StringWidth(first))
		lines := wrap(first, rest, rowText(row, false))
		if withCauses := wrap(first, rest, rowText(row, true)); len(row.Deeds) == 1 && len(withCauses) <= 2 {
			lines = withCauses
		}
		all = append(all, lines)
	}
	return all
}

func rowText(row summary.Row, withCauses bool) string {
	var clauses []string
	for _, deed := range row.Deeds {
		noun := deed.Noun
		if noun != "" && len(deed.Objects) > 1 {
			noun += "s"
		}
		clause := deed.Verb + " " + noun + " " + listText(plainNames(deed.Objects))
		if deed.Bytes > 0 {
			clause += Bytes(deed.Bytes)
		}
		if withCauses && len(deed.Causes) > 0 {
			clause += " (" + strings.Join(deed.Causes, ", ") + ")"
		}
		clauses = append(clauses, oneLine(clause))
	}
	switch text := strings.Join(clauses, ", "); {
	case row.Queued:
		return "in turn: " + text
	case row.AtOnce == 0:
		return text
	case row.AtOnce == 1:
		return "one at a time: " + text
	default:
		return fmt.Sprintf("up to %d at a time: %s", row.AtOnce, text)
	}
}

// plainNames calls the four static pods together the control plane.
func plainNames(components []string) []string {
	pods := []string{component.Etcd, component.APIServer, component.ControllerManager, component.Scheduler}
	isPod := func(name string) bool { return slices.Contains(pods, name) }
	others := lists.Without(components, isPod)
	if len(components)-len(others) < len(pods) {
		return components
	}
	return slices.Insert(others, slices.IndexFunc(components, isPod), "the control plane")
}

func listText(items []string) string {
	switch last := len(items) - 1; {
	case last < 1:
		return strings.Join(items, "")
	case len(items) > mostNames:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:mostNames-1], ", "), len(items)-mostNames+1)
	default:
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
}

// hostsText names a few hosts, and counts more.
func hostsText(h summary.Hosts) string {
	names := oneLine(strings.Join(h.Names, ", "))
	wholeCluster := h.All && h.Role == "" && len(h.Names) > mostNames-1
	switch {
	case len(h.Names) == 0:
		return "cluster"
	case len(h.Names) == 1:
		return ansi.Truncate(names, widestHosts, "...")
	case len(h.Names) <= mostNames && ansi.StringWidth(names) <= widestHosts && !wholeCluster:
		return names
	}
	noun := map[clusterfile.Role]string{"": "node", clusterfile.Worker: "worker", clusterfile.ControlPlane: "control plane"}[h.Role]
	if h.All {
		return "all " + count(len(h.Names), noun)
	}
	return count(len(h.Names), noun)
}

func dangerLines(dangers []summary.Danger) []string {
	var lines []string
	for _, d := range dangers {
		text := hostsText(d.Hosts) + ": " + d.What
		if len(d.Objects) > 0 {
			text += ": " + listText(d.Objects)
		}
		first := fmt.Sprintf("  !  %-6s  ", d.Harm)
		lines = append(lines, wrap(first, strings.Repeat(" ", len(first)), text)...)
	}
	return lines
}
