package status

import (
	"slices"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

func TestAViewerIsWarnedOfTheServersCertificate(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for days, want := range map[int]bool{3: true, 300: false} {
		got := DescribeOutside("prod", state.Observed(&state.OutsideView{Expires: now.AddDate(0, 0, days)}, nil), now)
		if slices.ContainsFunc(got.Findings, func(f plan.Note) bool { return f.Code == plan.CodeCertificateExpiring }) != want {
			t.Errorf("with %d days left: %v", days, got.Findings)
		}
	}
}
