package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// changeOptions are the flags of a command that changes hosts.
type changeOptions struct {
	command.Options
	yes         bool
	lockTimeout time.Duration
}

func (o *changeOptions) add(cmd *cobra.Command) {
	o.AddFileAndOutput(cmd)
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask; required without a terminal")
	cmd.Flags().DurationVar(&o.lockTimeout, "lock-timeout", 0, "how long to wait for another run to finish")
}

// checkConsent fails, before anything is contacted, if nobody could be asked.
func (o *changeOptions) checkConsent(cmd *cobra.Command) error {
	if o.File == command.Stdin && !o.yes {
		return command.BadUsagef("standard input has the cluster file, so no answer can be read from it: pass --yes")
	}
	if _, ok := command.Terminal(cmd.InOrStdin()); !ok && !o.yes {
		return command.BadUsagef("there is no terminal to ask on: pass --yes")
	}
	return nil
}

func (o *changeOptions) lock(s *session) error {
	return s.Lock(s.cmd.Context(), lockHolder(s.cmd), o.lockTimeout, func(obstacle string) {
		if o.lockTimeout > 0 {
			fmt.Fprintln(s.cmd.ErrOrStderr(), "Waiting for the lock:", ui.Clean(obstacle))
		}
	})
}

// conclude prints a command's notes and last line. If the command skipped a listed host, it returns that as an error.
func (o *changeOptions) conclude(cmd *cobra.Command, notes []plan.Note, message string) error {
	if err := plan.SkippedHosts(notes); err != nil {
		ui.Notes(cmd.ErrOrStderr(), slices.DeleteFunc(notes, func(n plan.Note) bool { return n.Skipped }))
		return err
	}
	if !o.JSON() {
		ui.Notes(cmd.OutOrStdout(), notes)
		_, err := fmt.Fprintln(cmd.OutOrStdout(), message)
		return err
	}
	events := ui.NewJSON(cmd.OutOrStdout())
	defer events.Close()
	for _, note := range notes {
		events.Event(notice(note))
	}
	events.Event(event.Event{Time: time.Now(), Kind: event.Notice, Message: message})
	return nil
}

func notice(note plan.Note) event.Event {
	return event.Event{
		Time: time.Now(), Kind: event.Notice, Node: note.Node, Message: note.Message,
		Code: string(note.Code), Remedy: cmp.Or(note.Remedy, note.Code.Remedy(note.Node)),
	}
}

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
