//go:build bench

package main

import (
	"fmt"
	"slices"
	"strings"
)

// samples are repeated measurements of one quantity.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// unit is how a quantity is printed.
type unit struct {
	symbol   string
	decimals int
}

var (
	seconds      = unit{"s", 1}
	milliseconds = unit{"ms", 0}
	mebibytes    = unit{"MiB", 0}
	writes       = unit{"writes", 0}
	roundTrips   = unit{"round trips", 1}
	megabits     = unit{"Mbit/s", 0}
	perSecond    = unit{"a second", 0}
)

// describe gives the median, and the range if there is one.
func (u unit) describe(s samples) string {
	if len(s) == 0 {
		return "not run"
	}
	text := fmt.Sprintf("%.*f %s", u.decimals, s.median(), u.symbol)
	if len(s) > 1 {
		text += fmt.Sprintf(" (%.*f to %.*f, n=%d)", u.decimals, slices.Min(s), u.decimals, slices.Max(s), len(s))
	}
	return text
}

// figure is a row of the report. With a peer, the ratio of the medians must be
// at most the target. Without one, every sample must be below it. A figure with
// no target is only shown.
type figure struct {
	title    string
	unit     unit
	slipway  samples
	peerName string
	peer     samples
	target   float64
	// atLeast makes the target the lowest ratio that will do, for a quantity of which more is better.
	atLeast bool
}

type verdict string

const (
	met       verdict = "met"
	missed    verdict = "**missed**"
	notJudged verdict = "not judged"
)

func (f figure) ratio() float64 { return f.slipway.median() / f.peer.median() }

func (f figure) verdict() verdict {
	switch compared := f.peerName != ""; {
	case f.target == 0, len(f.slipway) == 0, compared && len(f.peer) == 0:
		return notJudged
	case f.meetsTarget():
		return met
	}
	return missed
}

func (f figure) meetsTarget() bool {
	switch {
	case f.peerName == "":
		return slices.Max(f.slipway) < f.target
	case f.atLeast:
		return f.ratio() >= f.target
	}
	return f.ratio() <= f.target
}

// table is the report, in Markdown.
func table(figures []figure) string {
	var out strings.Builder
	out.WriteString("| Measure | Slipway: median (range) | Beside | Ratio | Target | Result |\n|---|---|---|---|---|---|\n")
	for _, f := range figures {
		peer, ratio, target := "", "", fmt.Sprintf("below %g %s", f.target, f.unit.symbol)
		if f.peerName != "" {
			peer, target = f.peerName+": "+f.unit.describe(f.peer), fmt.Sprintf("at most %g", f.target)
			if f.atLeast {
				target = fmt.Sprintf("at least %g", f.target)
			}
			if f.verdict() != notJudged {
				ratio = fmt.Sprintf("%.2f", f.ratio())
			}
		}
		if f.target == 0 {
			target = ""
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s | %s |\n", f.title, f.unit.describe(f.slipway), peer, ratio, target, f.verdict())
	}
	return out.String()
}

func missedTargets(figures []figure) error {
	var titles []string
	for _, f := range figures {
		if f.verdict() == missed {
			titles = append(titles, f.title)
		}
	}
	if len(titles) == 0 {
		return nil
	}
	return fmt.Errorf("missed: %s", strings.Join(titles, "; "))
}
