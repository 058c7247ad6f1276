//go:build bench

package main

import (
	"strings"
	"testing"
)

func TestVerdict(t *testing.T) {
	for name, c := range map[string]struct {
		figure figure
		want   verdict
	}{
		"ratio of medians at the target": {figure{slipway: samples{90, 30, 1}, peerName: "p", peer: samples{50, 70}, target: 0.5}, met},
		"ratio above the target":         {figure{slipway: samples{31}, peerName: "p", peer: samples{60}, target: 0.5}, missed},
		"ratio at its floor":             {figure{slipway: samples{2}, peerName: "p", peer: samples{2}, target: 1, atLeast: true}, met},
		"ratio below its floor":          {figure{slipway: samples{1}, peerName: "p", peer: samples{2}, target: 1, atLeast: true}, missed},
		"peer not run":                   {figure{slipway: samples{31}, peerName: "p", target: 0.5}, notJudged},
		"Slipway not run":                {figure{target: 40}, notJudged},
		"no target":                      {figure{slipway: samples{0}, peerName: "p", peer: samples{0}}, notJudged},
		"all below the limit":            {figure{slipway: samples{20, 39}, target: 40}, met},
		"one sample at the limit":        {figure{slipway: samples{20, 20, 40}, target: 40}, missed},
	} {
		t.Run(name, func(t *testing.T) {
			figures := []figure{c.figure}
			if report := table(figures); !strings.HasSuffix(report, "| "+string(c.want)+" |\n") {
				t.Errorf("want %q, got:\n%s", c.want, report)
			}
			if err := missedTargets(figures); (err != nil) != (c.want == missed) {
				t.Errorf("missedTargets = %v for a figure that is %q", err, c.want)
			}
		})
	}
}
