package catalog_test

import (
	"strings"

	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/ui"
)

func init() {
	catalog.PrintSummary = func(c *spec.Cluster, d plan.Decision, diffs []plan.Diff) string {
		var text strings.Builder
		_ = ui.Plan{Cluster: c, Decision: d, Diffs: diffs}.PrintSummary(&text) // a builder takes all
		return text.String()
	}
}
