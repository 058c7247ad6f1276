package catalog_test

import (
	"strings"

	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
)

func init() {
	catalog.PrintSummary = func(c *clusterfile.Cluster, d plan.Decision, diffs []plan.Diff) string {
		var text strings.Builder
		_ = ui.Plan{Cluster: c, Decision: d, Diffs: diffs}.PrintSummary(&text) // a builder takes all
		return text.String()
	}
}
