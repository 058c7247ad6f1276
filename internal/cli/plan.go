package cli

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

type planOptions struct {
	command.Options
	goalOptions
	planView
	exitCode bool
	out      string
}

func newPlanCommand() *cobra.Command {
	var o planOptions
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what apply would do",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.AddFileAndOutput(cmd)
	o.add(cmd)
	o.addVerbose(cmd)
	cmd.Flags().BoolVar(&o.exitCode, "exit-code", false, "exit with 2 if there is something to do")
	cmd.Flags().StringVar(&o.out, "out", "", "save the plan for apply --plan")
	return cmd
}

func (o *planOptions) run(cmd *cobra.Command) error {
	goal, resolver, err := o.loadWithAddons(cmd, o.File)
	if err != nil {
		return err
	}
	defer resolver.Close()
	session := connect(cmd, goal.Cluster, command.ToContact(goal.Cluster))
	defer session.Close()
	session.watchAddons(resolver.Addons)
	observed := session.Observe(cmd.Context())
	if goal, err = o.settle(goal, observed, resolver); err != nil {
		return err
	}
	if goal.Issuers, err = session.Issuers(cmd.Context()); err != nil {
		return err
	}
	o.shape.Allow = plan.Allow{Outage: true, Downgrade: true, PruneData: true} // a plan names them; only apply needs them allowed
	planner := planner.New(goal, o.operation())
	d, _, err := session.assess(cmd.Context(), planner, observed, resolver)
	if err != nil {
		return err
	}
	diffs := session.maskedDiffs(cmd.Context(), planner, observed, d.Steps)
	if err := o.print(cmd, goal.Cluster, d, diffs); err != nil {
		return err
	}
	if len(d.Refusals) > 0 {
		return plan.Refused(d.Refusals)
	}
	if o.out != "" {
		var saved bytes.Buffer
		clusterID := snapshot.ClusterID(goal.Cluster, observed)
		if err := command.PrintJSON(&saved, plan.Save(goal, clusterID, o.SavedFlags, d.Steps)); err != nil {
			return err
		}
		if err := renameio.WriteFile(o.out, saved.Bytes(), 0o644); err != nil {
			return err
		}
	}
	fmt.Fprint(cmd.ErrOrStderr(), o.closingText(d))
	switch {
	case plan.SkippedHosts(d.Notes) != nil:
		return command.Shown(plan.SkippedHosts(d.Notes))
	case o.exitCode && len(d.Steps) > 0:
		return command.ExitStatus(command.ExitAttention)
	}
	return nil
}

// closingText says how to apply the plan.
func (o *planOptions) closingText(d plan.Decision) string {
	var text strings.Builder
	if o.out != "" {
		fmt.Fprintf(&text, "Saved. To run it: slipway apply -f %s --plan %s\n", o.File, o.out)
	}
	if !o.allow.Granted().Outage && slices.ContainsFunc(d.Steps, func(s plan.Step) bool { return s.Impact == plan.Outage }) {
		text.WriteString("The API will be down for a moment, so apply needs --allow outage.\n")
	}
	if !o.allow.Granted().Downgrade && len(d.Downgrades) > 0 {
		text.WriteString(ui.Paragraph("This is a downgrade, so apply needs --allow downgrade: " + strings.Join(d.Downgrades, ", ") + "."))
	}
	if !o.allow.Granted().PruneData && slices.ContainsFunc(d.Steps, plan.Step.PrunesData) {
		text.WriteString("This deletes CRDs, namespaces or volumes, so apply needs --allow prune-data.\n")
	}
	if !o.allow.Granted().PruneData && slices.ContainsFunc(d.Steps, plan.Step.PrunesPods) {
		text.WriteString("This deletes pods that have no controller, so apply needs --allow prune-data.\n")
	}
	return text.String()
}

func (o *planOptions) print(cmd *cobra.Command, cluster *clusterfile.Cluster, d plan.Decision, diffs []plan.Diff) error {
	if o.JSON() {
		return command.PrintJSON(cmd.OutOrStdout(), struct {
			Cluster  string         `json:"cluster"`
			Steps    []plan.Step    `json:"steps"`
			Diffs    []plan.Diff    `json:"diffs"`
			Quorum   *plan.Quorum   `json:"quorum,omitempty"`
			Notes    []plan.Note    `json:"notes"`
			Refusals []plan.Refusal `json:"refusals"`
		}{cluster.Name, command.OrEmpty(d.Steps), command.OrEmpty(diffs), d.Quorum, command.OrEmpty(d.Notes), command.OrEmpty(d.Refusals)})
	}
	switch {
	case len(d.Refusals) > 0:
		return nil
	case len(d.Steps) > 0:
		return o.show(cmd.OutOrStdout(), ui.Plan{Cluster: cluster, Decision: d, Diffs: diffs, Below: o.closingText(d)})
	case plan.SkippedHosts(d.Notes) != nil:
		fmt.Fprintln(cmd.OutOrStdout(), "Nothing to do on the hosts that can be reached.")
	default:
		fmt.Fprintln(cmd.OutOrStdout(), nothingToDo(cluster.Name))
	}
	ui.Notes(cmd.OutOrStdout(), d.Notes)
	return nil
}
