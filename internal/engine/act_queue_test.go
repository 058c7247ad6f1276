package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/spec"
)

func TestOnlyTheEndOfACommandsOutputIsKept(t *testing.T) {
	err := runLocally(t.Context(), &spec.Cluster{}, []string{"sh", "-c", "head -c 8000000 /dev/zero; echo; echo the cause >&2; exit 1"})
	if text := fmt.Sprint(err); !strings.HasSuffix(text, "the cause") || len(text) > 100 {
		t.Errorf("the error has %d bytes, and ends with %q", len(text), text[max(0, len(text)-40):])
	}
}
