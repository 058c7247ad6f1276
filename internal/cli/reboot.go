package cli

import (
	"crypto/rand"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
)

// enqueueOptions are the flags of a command that adds to the queue.
type enqueueOptions struct {
	approvalOptions
	allow  command.Allowances
	wish   reboot.Wish
	noWait bool
}

func (o *enqueueOptions) add(cmd *cobra.Command) {
	o.approvalOptions.add(cmd)
	o.allow.Add(cmd)
	cmd.Flags().BoolVar(&o.noWait, "no-wait", false, "only queue it, for slipway serve or slipway queue resume")
	cmd.Flags().StringVarP(&o.wish.Entry.Message, "message", "m", "", "a note for the history")
}

func newRebootCommand() *cobra.Command {
	var (
		o        enqueueOptions
		all      bool
		selector string
	)
	cmd := &cobra.Command{
		Use:   "reboot NODE... | --all | --selector LABELS",
		Short: "Drain and reboot nodes, a few at a time",
		Long: "Queue the nodes' reboots on the hosts, and work the queue: control-plane nodes singly, and workers in batches.\n" +
			"If it is interrupted, the same command goes on with the nodes that are left.",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			named, selected := len(args) > 0, selector != ""
			if none, several := !all && !named && !selected, all && named || all && selected || named && selected; none || several {
				return command.BadUsagef("give nodes, or --all, or --selector")
			}
			if selector != "" {
				if o.wish.Selector, err = labels.Parse(selector); err != nil {
					return command.BadUsagef("--selector: %w", err)
				}
			}
			return o.run(cmd, state.Reboot, args)
		},
	}
	o.add(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "every node that is not in maintenance")
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "the nodes whose labels match")
	cmd.Flags().BoolVar(&o.wish.IfRequired, "if-required", false,
		"only hosts with a new kernel or C library, /run/reboot-required or /run/reboot-needed")
	return cmd
}

func newRepairCommand() *cobra.Command {
	var o enqueueOptions
	cmd := &cobra.Command{
		Use:   "repair NODE",
		Short: "Take the cluster file's repair steps on a node until it is healthy",
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return o.run(cmd, state.Repair, args) },
	}
	o.add(cmd)
	return cmd
}

func (o *enqueueOptions) run(cmd *cobra.Command, kind state.QueueKind, words []string) error {
	if err := o.checkConsent(cmd); err != nil {
		return err
	}
	q, err := openQueue(cmd, &o.changeOptions, command.ToContact)
	if err != nil {
		return err
	}
	defer q.Close()
	for _, word := range words {
		node, err := listedNode(q.cluster, q.observed, word)
		if err != nil {
			return err
		}
		o.wish.Nodes = append(o.wish.Nodes, node.Name)
	}
	e := &o.wish.Entry
	e.Kind, e.Round, e.Who, e.AllowOutage = kind, rand.Text(), command.WhoAmI(), o.allow.Granted().Outage
	policy := plan.Policy{Allow: plan.Allow{PruneData: o.allow.Granted().PruneData}}
	turn, d := reboot.NewWorker(q.goal, policy, "").Enqueue(q.observed, &o.wish, func(inquiry plan.Inquiry) plan.Answers {
		return q.Inquire(cmd.Context(), q.observed, inquiry, nil) // it has no trials, which alone need blobs
	})
	if len(d.Refusals) > 0 {
		return plan.Refused(d.Refusals)
	}
	if len(d.Steps) == 0 {
		return o.conclude(cmd, d.Notes, "Nothing to "+string(kind)+".")
	}
	shown := ui.Plan{Cluster: q.cluster, Title: "Queue the " + string(kind) + " of nodes in " + q.cluster.Name, Decision: d}
	if err := o.approve(cmd, shown, nil, "Queue this?"); err != nil {
		return err
	}
	if err := q.execute(turn); err != nil {
		return err
	}
	prunesPods := func(queued state.QueueEntry) bool { return queued.Round == e.Round && len(queued.Prunes) > 0 }
	if o.noWait && slices.ContainsFunc(turn.Next.Entries, prunesPods) {
		return o.conclude(cmd, d.Notes, "It is queued. slipway serve deletes no pod without a controller, so run slipway queue resume.")
	}
	if o.noWait {
		return o.conclude(cmd, d.Notes, "It is queued, for slipway serve or slipway queue resume.")
	}
	if err := q.work(e.Round); err != nil {
		return err
	}
	outcomes := map[state.QueueKind]string{state.Reboot: "The nodes have rebooted, and are healthy.", state.Repair: "The node is healthy."}
	return o.conclude(cmd, d.Notes, outcomes[kind])
}
