package command

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/plan"
)

// Allowances is the value of --allow.
type Allowances []string

// Add gives a command --allow.
func (a *Allowances) Add(cmd *cobra.Command) {
	const usage = "accept what --yes does not cover: outage, downgrade, prune-data"
	AddChoices(cmd, (*[]string)(a), "allow", usage, "outage", "downgrade", "prune-data")
}

// Granted returns what the flag accepts.
func (a *Allowances) Granted() plan.Allow {
	return plan.Allow{
		Outage:    slices.Contains(*a, "outage"),
		Downgrade: slices.Contains(*a, "downgrade"),
		PruneData: slices.Contains(*a, "prune-data"),
	}
}
