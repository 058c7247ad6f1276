package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// change is a command that drives the loop.
type change struct {
	cluster *clusterfile.Cluster
	// resolver is nil for a command that uploads nothing, and leaves the add-ons alone.
	resolver *command.Artifacts
	// settle works out what to plan. It may log in to more hosts, and then replaces the observation.
	settle func(*session, *state.Cluster) (intent, error)
	// review may refuse the predicted steps. It may be nil.
	review func(plan.Goal, state.Cluster, []plan.Step) error
	// source is nil except in a restore.
	source *engine.Source
	// next may return an operation to go on to, under the same lock. It may be nil.
	next func(*session, plan.Goal) (*planner.Operation, error)
	// title heads the plan. Without one, its steps tell.
	title    string
	question string
	// idle is the last line if there is nothing to do, and done otherwise.
	idle string
	done func(took time.Duration) string
}

// intent is what a planner is made from.
type intent struct {
	goal      plan.Goal
	operation planner.Operation
}

// runOptions are the flags of a command that drives the loop.
type runOptions struct {
	approvalOptions
	message string
	timings bool
}

func (o *runOptions) add(cmd *cobra.Command) {
	o.approvalOptions.add(cmd)
	cmd.Flags().StringVarP(&o.message, "message", "m", "", "a note for the history")
	cmd.Flags().BoolVar(&o.timings, "timings", false, "end with a table of where the time went")
}

// run locks, observes, shows the plan, asks, and acts.
func (o *runOptions) run(cmd *cobra.Command, c change) error {
	if err := o.checkConsent(cmd); err != nil {
		return err
	}
	timings := ui.NewTimings(time.Now())
	session := connect(cmd, c.cluster, command.ToContact(c.cluster))
	defer session.Close()
	if c.resolver != nil {
		session.watchAddons(c.resolver.Addons)
	}
	r := changeRun{runOptions: o, change: c, session: session, timings: timings}
	if err := o.lock(session); err != nil {
		return err
	}
	observed := session.Observe(cmd.Context())
	asked, err := c.settle(session, &observed)
	if err == nil {
		asked.goal.Issuers, err = session.Issuers(cmd.Context())
	}
	if err != nil {
		return err
	}
	notes, err := r.pursue(asked, observed)
	if err == nil && c.next != nil && plan.SkippedHosts(notes) == nil {
		var further *planner.Operation
		if further, err = c.next(session, asked.goal); further != nil {
			notes, err = r.pursue(intent{asked.goal, *further}, session.Observe(cmd.Context()))
		}
	}
	if r.began.IsZero() && err == nil {
		return o.conclude(cmd, notes, c.idle)
	}
	if o.timings && !r.began.IsZero() {
		_, printErr := io.WriteString(cmd.ErrOrStderr(), timings.Table(time.Now()))
		err = errors.Join(err, printErr)
	}
	if err != nil {
		return err
	}
	return o.conclude(cmd, notes, c.done(time.Since(r.began).Round(100*time.Millisecond)))
}

// changeRun is a change that holds the lock.
type changeRun struct {
	*runOptions
	change
	session *session
	timings *ui.Timings
	// began is zero until a plan has been approved.
	began time.Time
}

// pursue plans one operation, shows the plan, asks, and runs it.
func (r *changeRun) pursue(asked intent, observed state.Cluster) ([]plan.Note, error) {
	cmd, goal := r.session.cmd, asked.goal
	ctx := cmd.Context()
	planner := planner.New(goal, asked.operation)
	predicted, warnings, err := r.session.assess(ctx, planner, observed, r.resolver)
	if err == nil {
		err = plan.Refused(predicted.Refusals)
	}
	if err == nil && r.review != nil {
		err = r.review(goal, observed, predicted.Steps)
	}
	if err != nil || len(predicted.Steps) == 0 {
		return predicted.Notes, err
	}
	if err := r.resolver.Verify(ctx, predicted.Steps); err != nil {
		return nil, err
	}
	diffs := func() []plan.Diff { return r.session.maskedDiffs(ctx, planner, observed, predicted.Steps) }
	if err := r.approve(cmd, ui.Plan{Cluster: goal.Cluster, Title: r.title, Decision: predicted}, diffs, r.question); err != nil {
		return nil, err
	}
	entry := historyEntry(cmd, r.message, changedNodes(predicted.Steps))
	if r.began.IsZero() {
		r.began = entry.Time
	}
	if !r.yes {
		observed = r.session.Observe(ctx) // the question may have stood for a long time
	}
	progress := command.NewProgress(cmd, r.JSON())
	defer progress.Close()
	for _, w := range warnings {
		if r.yes { // otherwise they came with the question
			progress.Event(notice(w))
		}
	}
	last, err := r.session.Run(ctx, observed, engine.Job{
		Planner: planner, Approval: plan.Approve(predicted.Steps), Blobs: r.resolver, Source: r.source,
		Events: func(e event.Event) { progress.Event(e); r.timings.Event(e) },
		Entry:  entry,
	})
	if err != nil {
		return nil, err
	}
	return last.Notes, nil
}

// assess predicts the run, and makes the checks of the preflight, an install and an upgrade. The
// warnings are among the decision's notes too.
func (s *session) assess(
	ctx context.Context, planner *planner.Planner, observed state.Cluster, resolver *command.Artifacts,
) (d plan.Decision, warnings []plan.Note, err error) {
	d, err = planner.Assess(observed, func(inquiry plan.Inquiry) plan.Answers { return s.Inquire(ctx, observed, inquiry, resolver) })
	if err != nil {
		return d, nil, err
	}
	warnings = planner.Preflight(observed, &d, s.inspect)
	// A plan is wrapped to fit the screen and may be saved to a file, so the output cannot mask it.
	secrets := command.SecretsOf(ctx)
	for i := range d.Steps {
		d.Steps[i].Reason = secrets.Text(d.Steps[i].Reason)
		for j, cause := range d.Steps[i].Causes {
			d.Steps[i].Causes[j] = secrets.Text(cause)
		}
	}
	for i := range d.Refusals {
		d.Refusals[i].Reason = secrets.Text(d.Refusals[i].Reason)
	}
	for i := range d.Notes {
		d.Notes[i].Message, d.Notes[i].Remedy = secrets.Text(d.Notes[i].Message), secrets.Text(d.Notes[i].Remedy)
	}
	return d, warnings, nil
}

func (s *session) inspect(i plan.Inspection) plan.Inspected { return s.Inspect(s.cmd.Context(), i) }

// maskedDiffs returns the steps' diffs with secrets masked. It masks them now, because a summary later cuts long lines.
func (s *session) maskedDiffs(ctx context.Context, planner *planner.Planner, observed state.Cluster, steps []plan.Step) []plan.Diff {
	diffs := planner.Diffs(observed, steps, s.ReadReplaced(ctx, observed, steps))
	for i := range diffs {
		diffs[i].Unified = command.SecretsOf(ctx).Text(diffs[i].Unified)
	}
	return diffs
}

func changedNodes(steps []plan.Step) []string {
	nodes := []string{}
	for _, step := range steps {
		if step.Node != "" && !step.Waits() {
			nodes = append(nodes, step.Node)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// commandLine is the command with the flags that shape what it does.
func commandLine(cmd *cobra.Command) string {
	words := slices.Concat(strings.Fields(cmd.CommandPath())[1:], cmd.Flags().Args())
	cmd.Flags().Visit(func(f *pflag.Flag) {
		switch {
		case slices.Contains([]string{"file", "output", "yes", "message", "lock-timeout", "timings", "verbose", "identity"}, f.Name):
		case f.Value.Type() == "bool" && f.Value.String() == "true":
			words = append(words, "--"+f.Name)
		default:
			words = append(words, "--"+f.Name+"="+strings.Trim(f.Value.String(), "[]"))
		}
	})
	return strings.Join(words, " ")
}
