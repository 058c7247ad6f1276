package ui

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// ClusterLine is one cluster among several.
type ClusterLine struct {
	// Source is its cluster file or kubeconfig, and Context the context that was asked for in that.
	Source  string `json:"source"`
	Context string `json:"context,omitempty"`
	status.Summary
}

// ClusterTable prints a line for each cluster. Its columns stay put, so that a late line can be added.
type ClusterTable struct{ nameWidth, versionWidth int }

// NewClusterTable returns a table that fits the given lines.
func NewClusterTable(lines []ClusterLine) ClusterTable {
	t := ClusterTable{len("CLUSTER"), len("v1.00.00")}
	for _, l := range lines {
		t.nameWidth, t.versionWidth = max(t.nameWidth, ansi.StringWidth(oneLine(l.Name))), max(t.versionWidth, len(l.version()))
	}
	return t
}

func (t ClusterTable) format(name, health, version, drift, expiry, backup string) string {
	return fmt.Sprintf("%s  %-15s  %-*s  %-5s  %-11s  %s\n", padCells(name, t.nameWidth), health, t.versionWidth, version, drift, expiry, backup)
}

// Head names the columns.
func (t ClusterTable) Head() string {
	return t.format("CLUSTER", "HEALTH", "VERSION", "DRIFT", "NEXT EXPIRY", "LAST BACKUP")
}

// unknownCell stands for what could not be read.
const unknownCell = "?"

// Line shows one cluster.
func (t ClusterTable) Line(l ClusterLine) string {
	drift, expiry, backup := unknownCell, unknownCell, unknownCell
	if l.Drift != nil {
		drift = map[bool]string{true: "yes", false: "no"}[*l.Drift]
	}
	if !l.NextExpiry.IsZero() {
		expiry = day(l.NextExpiry)
	}
	if !l.LastBackup.IsZero() {
		backup = l.LastBackup.Local().Format("2006-01-02 15:04")
	} else if l.HasBackup != nil {
		backup = "none"
	}
	return t.format(oneLine(l.Name), string(l.Health), l.version(), drift, expiry, backup)
}

func (l ClusterLine) version() string {
	version := cmp.Or(oneLine(l.Kubernetes), unknownCell)
	if l.UpgradingTo != (release.Version{}) {
		version += " (upgrading to " + l.UpgradingTo.String() + ")"
	}
	return version
}

func day(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// ClusterProblems has the first findings of each cluster, to go below the table.
func ClusterProblems(lines []ClusterLine) string {
	const shown = 3
	var text strings.Builder
	for _, l := range lines {
		if len(l.Findings) == 0 {
			continue
		}
		title := l.Name
		if l.Source != l.Name {
			title += " (" + l.Source + ")"
		}
		fmt.Fprintf(&text, "\n%s:\n", oneLine(title))
		for _, f := range l.Findings[:min(shown, len(l.Findings))] {
			fmt.Fprintf(&text, "  - %s\n", strings.ReplaceAll(Clean(f.Message), "\n", "\n  "))
		}
		if more := len(l.Findings) - shown; more > 0 {
			fmt.Fprintf(&text, "  - and %d more, which the status of this cluster alone lists\n", more)
		}
	}
	return text.String()
}

// Clusters is the whole table, with the problems below it.
func Clusters(lines []ClusterLine) string {
	t := NewClusterTable(lines)
	text := t.Head()
	for _, l := range lines {
		text += t.Line(l)
	}
	return text + ClusterProblems(lines)
}
