package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// planView is the flag that chooses how a plan is shown.
type planView struct{ verbose bool }

func (v *planView) addVerbose(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&v.verbose, "verbose", "v", false, "show every step and diff of the plan, and not its summary")
}

func (v *planView) show(w io.Writer, p ui.Plan) error {
	if v.verbose {
		return p.PrintAll(w)
	}
	return p.PrintSummary(w)
}

// approvalOptions are the flags of a command that shows its plan and asks.
type approvalOptions struct {
	changeOptions
	planView
}

func (o *approvalOptions) add(cmd *cobra.Command) {
	o.changeOptions.add(cmd)
	o.addVerbose(cmd)
}

// approve shows the plan and asks, unless --yes has answered. diffs is nil for a plan that can have none.
func (o *approvalOptions) approve(cmd *cobra.Command, p ui.Plan, diffs func() []plan.Diff, question string) error {
	if o.JSON() && o.yes {
		return nil
	}
	if diffs != nil {
		p.Diffs = diffs()
	}
	p.HideNotes = o.yes // the run ends with them
	if err := o.show(cmd.ErrOrStderr(), p); err != nil || o.yes {
		return err
	}
	return command.Confirm(cmd, question)
}
