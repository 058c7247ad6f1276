package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/support"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// workloads have a log on the hosts that run them, but are not Slipway's to restart.
var workloads = []string{component.KubeProxy, component.CoreDNS, component.DNSCache}

func newLogsCommand() *cobra.Command {
	var (
		o   command.Options
		req agentapi.LogRequest
	)
	cmd := &cobra.Command{
		Use:   "logs NODE COMPONENT",
		Short: "Print a component's log from its host, also while the API is down",
		Long: "Print a component's log from its host's disk, without the cluster file's secrets.\n" +
			"COMPONENT is one of " + logNames() + ".\n\n" +
			"A unit's log comes from the journal. A pod's is the current file of its newest container. --follow goes\n" +
			"on through restarts and rotations of the log, and exits with 1 if the connection is lost.",
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if req.Tail < -1 {
				return command.BadUsagef("--tail is a number of lines, or -1 for all")
			}
			cluster, err := command.LoadCluster(cmd.Context(), o.File, clusterfile.ForLogin|clusterfile.ForHosts)
			if err != nil {
				return err
			}
			if req.Name, req.Pod, err = findLog(args[1], cluster); err != nil {
				return command.BadUsage(err)
			}
			for _, own := range cluster.StaticPods {
				if req.Name == layout.OwnPodPrefix+own.Name {
					req.Namespace, req.Name = own.Identity()
					req.Container = own.Manifest.Decode().Spec.Containers[0].Name
					break
				}
			}
			return printLog(cmd, cluster, args[0], req)
		},
	}
	o.AddFile(cmd)
	cmd.Flags().BoolVar(&req.Follow, "follow", false, "go on printing new lines, until Ctrl-C")
	cmd.Flags().IntVar(&req.Tail, "tail", -1, "begin with this many of the last lines; -1 is all")
	return cmd
}

func logNames() string {
	names := append(slices.Sorted(maps.Keys(restartable)), workloads...)
	return strings.Join(names, ", ") + ", or the name of a service or static pod of the file"
}

func findLog(word string, c *clusterfile.Cluster) (name string, pod bool, _ error) {
	for _, name := range workloads {
		if sameWord(word, name) {
			return name, true, nil
		}
	}
	name, err := findProcess(word, c)
	if errors.As(err, new(ambiguousError)) {
		return "", false, err
	} else if err != nil {
		return "", false, fmt.Errorf("%q is no component: use one of %s", word, logNames())
	}
	return name, slices.Contains(release.StaticPods(), name) || strings.HasPrefix(name, layout.OwnPodPrefix), nil
}

func printLog(cmd *cobra.Command, cluster *clusterfile.Cluster, word string, req agentapi.LogRequest) error {
	ctx, stop := context.WithCancelCause(cmd.Context())
	defer stop(nil)
	dialer := command.NewDialer(cmd)
	defer dialer.Close()
	node, err := findNode(ctx, dialer, cluster, word)
	if err != nil {
		return err
	}
	session := engine.Connect(ctx, dialer, cluster, []clusterfile.Node{node})
	defer session.Close()
	unmaskable := support.Unmaskable(cluster, req.Name)
	if unmaskable != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "Note: the log of "+req.Name+":", ui.Clean(unmaskable.Error()))
	}
	err = session.ReadLog(ctx, node.IP(), req, func(line string) {
		if unmaskable != nil {
			line = support.Outline(line)
		}
		line = ui.Clean(command.SecretsOf(ctx).Text(line)) // cleaning could alter a secret, so masking comes first
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), line); err != nil {
			stop(err)
		}
	})
	if err == nil || req.Follow && cmd.Context().Err() != nil {
		return nil
	}
	return fmt.Errorf("%s on %s: %w", req.Name, word, err)
}
