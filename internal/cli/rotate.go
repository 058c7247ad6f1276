package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/rotate"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

func newRotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Replace certificates, CAs or keys, while the API keeps serving",
		Long: "Replace certificates, CAs or keys, in stages that are kept on the hosts.\n" +
			"If it is interrupted, the same command finishes it.",
	}
	cmd.AddCommand(
		newRotationCommand(state.RotateCerts, "Give every component a new key and certificate"),
		newRotationCommand(state.RotateCA, "Replace the cluster, etcd and front-proxy CAs, or those named"),
		newRotationCommand(state.RotateAccountKey, "Replace the key that signs service-account tokens"),
		newRotationCommand(state.RotateEncryptionKey, "Replace the key that encrypts Secrets, and rewrite them"))
	return cmd
}

type rotateOptions struct {
	runOptions
	goal    goalOptions
	request rotate.Request
}

func newRotationCommand(kind state.RotationKind, short string) *cobra.Command {
	o := rotateOptions{request: rotate.Request{Kind: kind}}
	cmd := &cobra.Command{Use: string(kind), Short: short, Args: cobra.NoArgs, RunE: o.rotate}
	if kind == state.RotateCA {
		for _, ca := range state.CAs() {
			cmd.ValidArgs = append(cmd.ValidArgs, ca.Title())
		}
		cmd.Use, cmd.Args = "ca ["+strings.Join(cmd.ValidArgs, "|")+"]...", cobra.OnlyValidArgs
	}
	o.add(cmd)
	o.goal.allow.Add(cmd)
	if kind == state.RotateCA || kind == state.RotateAccountKey {
		cmd.Flags().StringVar((*string)(&o.request.Pods), "pods", "",
			"what to do with pods that may depend on the old key: restart or keep (default: name them, and ask)")
		command.Offer(cmd, "pods", string(rotate.RestartPods), string(rotate.KeepPods))
	}
	return cmd
}

func (o *rotateOptions) rotate(cmd *cobra.Command, args []string) error {
	if !slices.Contains([]rotate.PodChoice{"", rotate.RestartPods, rotate.KeepPods}, o.request.Pods) {
		return command.BadUsagef("--pods %s: use restart or keep", o.request.Pods)
	}
	for _, ca := range state.CAs() {
		if o.request.Kind == state.RotateCA && (len(args) == 0 || slices.Contains(args, ca.Title())) {
			o.request.CAs = append(o.request.CAs, ca)
		}
	}
	goal, resolver, err := o.goal.load(cmd, o.File)
	if err != nil {
		return err
	}
	defer resolver.Close()
	const finished = "The rotation is finished"
	return o.run(cmd, change{
		cluster: goal.Cluster, resolver: resolver, title: cmd.Short,
		question: "Rotate as planned?", idle: finished + ".",
		settle: func(_ *session, observed *state.Cluster) (intent, error) {
			goal, err := resolver.Resolve(goal, *observed)
			if err != nil {
				return intent{}, err
			}
			o.request = *o.request.Settle(goal, *observed)
			return intent{goal, catalog.ForRotation(new(o.request), o.goal.shape)}, nil
		},
		next: o.choose,
		done: func(took time.Duration) string {
			if slices.Contains(o.request.CAs, state.ClusterCA) {
				return fmt.Sprintf("%s after %s. Every kubeconfig from before is void. Next: %s, or kubeconfig --merge again",
					finished, took, kubeconfigHint(o.File))
			}
			return fmt.Sprintf("%s after %s.", finished, took)
		},
	})
}

// choose names what may depend on the old key, if the rotation has stopped for that,
// and returns the rotation with the operator's answer.
func (o *rotateOptions) choose(session *session, goal plan.Goal) (*planner.Operation, error) {
	if o.request.Pods != "" {
		return nil, nil
	}
	cmd := session.cmd
	observed := session.Observe(cmd.Context())
	open := rotate.Open(goal, observed)
	if open == nil || open.Stage != state.PodStage {
		return nil, nil
	}
	dependents, err := session.Dependents(cmd.Context(), observed, *open)
	if err != nil {
		return nil, err
	}
	with := func(choice rotate.PodChoice) *planner.Operation {
		request := o.request
		request.Pods = choice
		return new(catalog.ForRotation(&request, o.goal.shape))
	}
	if len(dependents) == 0 {
		return with(rotate.KeepPods), nil
	}
	var text strings.Builder
	text.WriteString("these have the new files, and may still use what they read before:")
	for _, d := range dependents {
		text.WriteString("\n    " + d.String())
	}
	const choices = "To restart them and go on, repeat the command with --pods restart. To go on as they are: --pods keep"
	if o.yes {
		reason := "the rotation waits, since " + text.String()
		return nil, plan.Refuse(plan.CodePodsNeedRestart, "", reason, choices).Err()
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Before the old key goes:", ui.Clean(text.String()))
	if command.Confirm(cmd, "Restart them?") == nil {
		return with(rotate.RestartPods), nil
	}
	if command.Confirm(cmd, "Go on without restarting them?") != nil {
		const reason = "the rotation waits, and both keys stay valid"
		return nil, plan.Refuse(plan.CodePodsNeedRestart, "", reason, choices).Err()
	}
	return with(rotate.KeepPods), nil
}
