package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/event"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/ui"
)

// change is a command that drives the loop: apply, restart or remove.
type change struct {
	cluster *spec.Cluster
	// supply is nil for a command that uploads nothing.
	supply *supply
	// goal may log in to more hosts, and then returns a new observation.
	goal func(*engine.Session, state.Cluster) (plan.Goal, state.Cluster, error)
	// review may refuse the predicted steps. It may be nil.
	review   func(plan.Goal, state.Cluster, []plan.Step) error
	question string
	// idle is the last line if there is nothing to do, and done otherwise.
	idle string
	done func(took time.Duration) string
}

// runOptions are the flags of a command that drives the loop.
type runOptions struct {
	changeOptions
	message string
	timings bool
}

func (o *runOptions) add(cmd *cobra.Command) {
	o.changeOptions.add(cmd)
	cmd.Flags().StringVarP(&o.message, "message", "m", "", "a note for the history")
	cmd.Flags().BoolVar(&o.timings, "timings", false, "end with a table of where the time went")
}

// run locks, observes, shows the plan, asks, and acts.
func (o *runOptions) run(cmd *cobra.Command, c change) error {
	if err := o.checkConsent(cmd); err != nil {
		return err
	}
	timings := ui.NewTimings(time.Now())
	ctx, secrets := cmd.Context(), newRedactor(c.cluster)
	session, done := connect(cmd, c.cluster, toContact(c.cluster))
	defer done()
	if err := o.lock(cmd, session); err != nil {
		return err
	}
	goal, observed, err := c.goal(session, session.Observe(ctx))
	if err != nil {
		return err
	}
	planner := plan.New(goal)
	predicted, err := assess(ctx, session, planner, observed, c.supply, secrets)
	if err == nil {
		err = plan.Refused(predicted.Refusals)
	}
	if err == nil && c.review != nil {
		err = c.review(goal, observed, predicted.Steps)
	}
	if err != nil {
		return err
	}
	if len(predicted.Steps) == 0 {
		return o.conclude(cmd, predicted.Notes, c.idle)
	}
	if err := c.supply.verify(ctx, predicted.Steps); err != nil {
		return err
	}
	diffs := func() []plan.Diff { return maskedDiffs(ctx, session, planner, observed, predicted.Steps, secrets) }
	if err := o.approve(cmd, predicted, diffs, c.question); err != nil {
		return err
	}
	began := time.Now()
	if !o.yes {
		observed = session.Observe(ctx) // the question may have stood for a long time
	}

	progress := newProgress(cmd, &o.options)
	last, err := session.Run(ctx, observed, engine.Job{
		Planner: planner, Approval: plan.Approve(predicted.Steps), Blobs: c.supply,
		Events: secrets.events(func(e event.Event) { progress.Event(e); timings.Event(e) }), Redact: secrets.Replace, Gate: userGate(c.cluster),
		Entry: state.Run{ID: rand.Text(), Time: began, Who: whoAmI(), Command: commandLine(cmd), Message: o.message, Nodes: changedNodes(predicted.Steps)},
	})
	progress.Close()
	if o.timings {
		err = errors.Join(err, timings.Print(cmd.ErrOrStderr(), time.Now()))
	}
	if err != nil {
		return secrets.error(err)
	}
	return o.conclude(cmd, last.Notes, c.done(time.Since(began).Round(100*time.Millisecond)))
}

// assess predicts the run, and makes an upgrade's checks.
func assess(ctx context.Context, session *engine.Session, planner *plan.Planner, observed state.Cluster, s *supply, secrets redactor) (plan.Decision, error) {
	d, err := planner.Assess(observed, func(inquiry plan.Inquiry) plan.Findings { return session.Inquire(ctx, observed, inquiry, s) })
	for i := range d.Refusals {
		d.Refusals[i].Reason = secrets.Replace(d.Refusals[i].Reason)
	}
	return d, err
}

// toContact leaves out workers in maintenance. A control-plane host in maintenance
// is still observed, since it counts for the quorum.
func toContact(c *spec.Cluster) []spec.Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n spec.Node) bool { return n.Role == spec.Worker && n.InMaintenance() })
}

func controlPlane(c *spec.Cluster) []spec.Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n spec.Node) bool { return n.Role != spec.ControlPlane })
}

func maskedDiffs(ctx context.Context, session *engine.Session, planner *plan.Planner, observed state.Cluster, steps []plan.Step, secrets redactor) []plan.Diff {
	diffs := planner.Diffs(observed, steps, session.ReadReplaced(ctx, observed, steps))
	for i := range diffs {
		diffs[i].Unified = secrets.Replace(diffs[i].Unified)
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
	words := append([]string{cmd.Name()}, cmd.Flags().Args()...)
	cmd.Flags().Visit(func(f *pflag.Flag) {
		switch {
		case slices.Contains([]string{"file", "output", "yes", "message", "lock-timeout", "timings"}, f.Name):
		case f.Value.Type() == "bool" && f.Value.String() == "true":
			words = append(words, "--"+f.Name)
		default:
			words = append(words, "--"+f.Name+"="+strings.Trim(f.Value.String(), "[]"))
		}
	})
	return strings.Join(words, " ")
}

// userGate runs rollout.gate on this machine, without a shell.
func userGate(c *spec.Cluster) func(context.Context, []string, []string) error {
	return func(ctx context.Context, command, nodes []string) error {
		gate := exec.CommandContext(ctx, command[0], command[1:]...)
		gate.Dir, gate.WaitDelay = c.Dir(), 5*time.Second
		gate.Env = append(os.Environ(), "SLIPWAY_CLUSTER="+c.Name, "SLIPWAY_NODES="+strings.Join(nodes, ","))
		out, err := gate.CombinedOutput()
		if err == nil {
			return nil
		}
		lines := strings.Split(strings.TrimSpace(string(out)), "\n")
		return fmt.Errorf("%s did not pass before %s: %w\n  %s", command[0], strings.Join(nodes, ", "), err, strings.Join(lines[max(0, len(lines)-12):], "\n  "))
	}
}

// recordedGoal aims at the file with the artifacts that the hosts have, for a
// command that needs no bundle.
func recordedGoal(c *spec.Cluster, observed state.Cluster) (plan.Goal, error) {
	recorded, _ := observed.Records(c.Name)
	if recorded == nil {
		// With no record the plan refuses, and says why.
		recorded = &state.Applied{}
	}
	applied, err := plan.NewApplied(c, recorded.Artifacts)
	return plan.Goal{Cluster: c, Applied: applied}, err
}
