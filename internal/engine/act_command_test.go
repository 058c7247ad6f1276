package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

func TestOnlyTheEndOfACommandsOutputIsKept(t *testing.T) {
	err := runLocally(t.Context(), &clusterfile.Cluster{}, []string{"sh", "-c", "head -c 8000000 /dev/zero; echo; echo the cause >&2; exit 1"})
	if text := fmt.Sprint(err); !strings.HasSuffix(text, "the cause") || len(text) > 100 {
		t.Errorf("the error has %d bytes, and ends with %q", len(text), text[max(0, len(text)-40):])
	}
}

func TestAGateThatHangsIsEnded(t *testing.T) {
	gate := action.RunGate{Command: []string{"sleep", "infinity"}, Nodes: []string{"w1"}, Timeout: time.Millisecond}
	if err := runGate(t.Context(), &clusterfile.Cluster{}, gate); err == nil || !strings.Contains(err.Error(), "did not end within 1ms") {
		t.Errorf("got %v", err)
	}
}
