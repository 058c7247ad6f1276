package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

func newQueueCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "queue", Short: "Look after the queue of reboots and repairs"}
	cmd.AddCommand(newQueueListCommand(), newQueueCancelCommand(), newQueuePauseCommand(), newQueueResumeCommand())
	return cmd
}

func newQueueListCommand() *cobra.Command {
	var o command.Options
	return o.AddFileAndOutput(&cobra.Command{
		Use:   "list",
		Short: "List the nodes in the queue, and what each waits for",
		Args:  cobra.NoArgs,
		RunE: inSession(&o, clusterfile.ForLogin, command.ControlPlane, func(ctx context.Context, s *session) error {
			observed := s.ObserveHosts(ctx)
			if err := plan.Refused(check.NotSetUp(s.cluster, observed)); err != nil {
				return err
			}
			queue := observed.Queue(s.cluster.Name)
			return o.Print(s.cmd.OutOrStdout(), struct {
				PausedBy string             `json:"pausedBy,omitempty"`
				Entries  []state.QueueEntry `json:"entries"`
			}{queue.PausedBy, command.OrEmpty(queue.Entries)}, ui.Queue(queue))
		}),
	})
}

// editingQueue makes cmd a command that takes the lock and edits the queue. Such a command never asks.
func editingQueue(cmd *cobra.Command, nodes nodeChoice, edit func(q *queueSession, args []string) (string, error)) *cobra.Command {
	var o changeOptions
	o.add(cmd)
	cmd.Flags().Lookup("yes").Usage = "accepted, although it never asks"
	o.lockTimeout, cmd.Flags().Lookup("lock-timeout").DefValue = time.Minute, "1m" // work on the queue holds the lock for seconds at a time
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		q, err := openQueue(cmd, &o, nodes)
		if err != nil {
			return err
		}
		defer q.Close()
		message, err := edit(q, args)
		if err != nil {
			return err
		}
		return o.conclude(cmd, nil, message)
	}
	return cmd
}

func newQueueCancelCommand() *cobra.Command {
	var all bool
	cmd := editingQueue(&cobra.Command{
		Use:   "cancel NODE... | --all",
		Short: "Take nodes out of the queue, and lift their cordons",
		Args: func(cmd *cobra.Command, args []string) error {
			if all {
				return cobra.NoArgs(cmd, args)
			}
			return cobra.MinimumNArgs(1)(cmd, args)
		},
	}, command.ControlPlane, func(q *queueSession, words []string) (string, error) {
		for i, word := range words {
			if node, _, err := snapshot.Lookup(q.cluster, q.observed, word); err == nil { // or else the queue alone may know it
				words[i] = node.Name
			}
		}
		turn, err := q.queue().Cancel(q.observed, words, command.WhoAmI())
		if err == nil {
			err = q.execute(turn)
		}
		return "Cancelled. A host that has been told to reboot does so all the same.", err
	})
	cmd.Flags().BoolVar(&all, "all", false, "every node in the queue")
	return cmd
}

func newQueuePauseCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pause", Short: "Let no more nodes begin", Args: cobra.NoArgs}
	return editingQueue(cmd, command.ControlPlane, func(q *queueSession, _ []string) (string, error) {
		return "The queue is paused. Nodes that have begun are seen through.", q.execute(q.queue().Pause(q.observed, command.WhoAmI()))
	})
}

func newQueueResumeCommand() *cobra.Command {
	var noWait bool
	cmd := &cobra.Command{Use: "resume", Short: "End a pause, and work the queue", Args: cobra.NoArgs}
	editingQueue(cmd, command.ToContact, func(q *queueSession, _ []string) (string, error) {
		if err := q.execute(q.queue().Pause(q.observed, "")); err != nil || noWait {
			return "The queue is not paused.", err
		}
		return "The queue is empty.", q.work("")
	})
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "leave the work to slipway serve")
	return cmd
}
