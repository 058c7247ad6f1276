package agentapi

import (
	"fmt"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

func TestALongReportTravelsOnce(t *testing.T) {
	var caller Reports
	observe := func(nodes int, meanwhile func()) (sent bool, report []string) {
		var lines []string
		for i := range nodes {
			lines = append(lines, fmt.Sprint("w", i))
		}
		h, known := &state.Host{Processes: map[string]state.Process{"p": {Report: lines}}}, caller.Known()
		new(Reports).Abridge(h, known.Digests())
		sent = h.Processes["p"].Report != nil
		meanwhile()
		if caller.Complete(h, known); !slices.Equal(h.Processes["p"].Report, lines) {
			t.Errorf("got %q, want %q", h.Processes["p"].Report, lines)
		}
		return sent, h.Processes["p"].Report
	}
	_, first := observe(LongReport, func() {})
	// It is forgotten while the answer is on its way.
	sent, second := observe(LongReport, func() {
		for i := range keptReports {
			if sent, _ := observe(LongReport+1+i, func() {}); !sent {
				t.Error("a new report was not sent")
			}
		}
	})
	if sent || &first[0] != &second[0] || len(caller.Known()) != keptReports {
		t.Errorf("sent again: %v, with %d kept", sent, len(caller.Known()))
	}
}
