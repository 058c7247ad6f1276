package cli

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/restart"
)

// restartable maps the short name of each process to its own.
var restartable = component.ShortNames()

func sameWord(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, "-", ""), strings.ReplaceAll(b, "-", ""))
}

type ambiguousError string

func (e ambiguousError) Error() string { return string(e) }

// findProcess also takes the cluster file's spelling, and the process's own name.
func findProcess(word string, c *clusterfile.Cluster) (string, error) {
	var found []string
	for short, name := range restartable {
		if sameWord(word, short) || sameWord(word, name) {
			found = append(found, name)
		}
	}
	for name, short := range ownProcesses(c) {
		if word == name || word == short {
			found = append(found, name)
		}
	}
	slices.Sort(found)
	switch {
	case slices.Contains(found, word):
		return word, nil
	case len(found) > 1:
		return "", ambiguousError(fmt.Sprintf("%q could be %s: use the full name", word, strings.Join(found, " or ")))
	case len(found) == 1:
		return found[0], nil
	case slices.ContainsFunc(workloads, func(name string) bool { return sameWord(word, name) }):
		return "", fmt.Errorf("%s is run by Kubernetes: use kubectl -n kube-system rollout restart", word)
	}
	known := strings.Join(slices.Sorted(maps.Keys(restartable)), ", ")
	return "", fmt.Errorf("cannot restart %q: use one of %s, or the name of a service or static pod of the file", word, known)
}

// ownProcesses has the file's name for each of its services and static pods, by the process's own.
func ownProcesses(c *clusterfile.Cluster) map[string]string {
	names := map[string]string{}
	for _, s := range c.Services {
		names[layout.OwnServicePrefix+s.Name] = s.Name
	}
	for _, p := range c.StaticPods {
		names[layout.OwnPodPrefix+p.Name] = p.Name
	}
	return names
}

func newRestartCommand() *cobra.Command {
	var (
		o     runOptions
		allow command.Allowances
		wish  restart.Wish
		nodes []string
	)
	cmd := &cobra.Command{
		Use:   "restart COMPONENT",
		Short: "Restart a component, host by host, through the same gate as apply",
		Long: "Restart a component, host by host, with its files written anew from the cluster file.\n" +
			"If it is interrupted, the same command or a plain apply finishes it.\n\n" +
			"COMPONENT is etcd, apiserver, controller-manager, scheduler, kubelet, containerd, balancer, pod-network,\n" +
			"virtual-ip, listener, upkeep, or a service or static pod of the file. Spellings such as apiServer and\n" +
			"kube-apiserver work too. Certificates are renewed if they are due. A --reissue that was reverted is tried\n" +
			"again by the next apply.",
		Args:      cobra.ExactArgs(1),
		ValidArgs: slices.Sorted(maps.Keys(restartable)),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if cmd.Flags().Changed("nodes") && len(nodes) == 0 {
				return command.BadUsagef("--nodes is empty; leave it out to restart %s everywhere", args[0])
			}
			cluster, err := command.LoadCluster(cmd.Context(), o.File, command.ToCompare)
			if err != nil {
				return err
			}
			if wish.Process, err = findProcess(args[0], cluster); err != nil {
				return command.BadUsage(err)
			}
			return o.run(cmd, change{
				cluster: cluster, title: "Restart " + wish.Process + " in " + cluster.Name,
				question: "Restart " + wish.Process + " as planned?", idle: "Nothing to restart.",
				done: func(took time.Duration) string { return fmt.Sprintf("Restarted %s in %s.", wish.Process, took) },
				settle: func(_ *session, observed *state.Cluster) (intent, error) {
					goal, err := command.RecordedGoal(cluster, *observed)
					if err != nil {
						return intent{}, err
					}
					for _, word := range nodes {
						node, err := listedNode(cluster, *observed, word)
						if err == nil {
							err = wish.Add(node)
						}
						if err != nil {
							return intent{}, fmt.Errorf("--nodes: %w", err)
						}
					}
					request := wish.Settle(cluster, *observed, rand.Text())
					return intent{goal, catalog.ForRestart(request, plan.Allow{Outage: allow.Granted().Outage})}, nil
				},
			})
		},
	}
	o.add(cmd)
	allow.Add(cmd)
	cmd.Flags().StringSliceVar(&nodes, "nodes", nil, "only on these nodes, by name, host name or address")
	cmd.Flags().BoolVar(&wish.Unhealthy, "unhealthy", false, "only where it fails its health check")
	cmd.Flags().BoolVar(&wish.Reissue, "reissue", false, "give it new certificates too")
	return cmd
}
