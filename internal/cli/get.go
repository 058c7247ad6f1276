package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/redact"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// getter reads one live object, as YAML or JSON.
type getter func(ctx context.Context, q query) ([]byte, error)

type query struct {
	*kube.Client
	cluster *clusterfile.Cluster
	args    []string
}

func newGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get",
		Short: "Print a live object of the cluster",
		Long: "Print a live object from the API, also of a cluster that has yet to be adopted.\n" +
			"A static pod has the file's secrets masked, and can take a minute or two to appear after an install.",
	}
	cmd.AddCommand(
		getCommand("static-pod NODE COMPONENT", "Print a control-plane pod as its kubelet reports it",
			cobra.MatchAll(cobra.ExactArgs(2), namesStaticPod), command.ToCompare, getStaticPod),
		getCommand("kubeadm-config", "Print kubeadm's ClusterConfiguration", cobra.NoArgs, command.ToUseAPI, getKubeadmConfig),
		getCommand("kubelet-config [NODE]", "Print the kubelets' shared configuration, or the one that a node runs with",
			cobra.MaximumNArgs(1), command.ToUseAPI, getKubeletConfig),
		getCommand("node ADDRESS", "Print the Node with an address or a name", cobra.ExactArgs(1), command.ToUseAPI, getNode),
	)
	return cmd
}

func getCommand(use, short string, args cobra.PositionalArgs, uses clusterfile.Use, get getter) *cobra.Command {
	var o command.Options
	var output string
	cmd := &cobra.Command{
		Use: use, Short: short, Args: args,
		RunE: func(cmd *cobra.Command, args []string) error {
			if output != "yaml" && output != "json" {
				return command.BadUsagef("--output: use yaml or json")
			}
			s, err := openSession(cmd, o.File, uses, command.ControlPlane)
			if err != nil {
				return err
			}
			defer s.Close()
			ctx := cmd.Context()
			var object []byte
			if err := s.ReadAPI(ctx, s.ObserveHosts(ctx), func(c *kube.Client) (err error) {
				object, err = get(ctx, query{c, s.cluster, args})
				return err
			}); err != nil {
				return err
			}
			if object, err = yaml.YAMLToJSON(object); err != nil {
				return fmt.Errorf("what the cluster holds is not YAML: %w", err)
			}
			// Masking by value would break an object that shares a line such as "apiVersion: v1" with a secret file.
			out := command.Exact(cmd.OutOrStdout())
			if output == "json" {
				return command.PrintJSON(out, json.RawMessage(object))
			}
			if object, err = yaml.JSONToYAML(object); err == nil {
				_, err = out.Write(object)
			}
			return err
		},
	}
	o.AddFile(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "yaml", "yaml or json")
	command.Offer(cmd, "output", "yaml", "json")
	return cmd
}

// node finds one by its name, any address that it reports, or its ssh.host.
func (q query) node(ctx context.Context) (corev1.Node, error) {
	nodes, err := q.Nodes(ctx)
	if err != nil {
		return corev1.Node{}, err
	}
	word := q.args[0]
	has := func(n corev1.Node, address string) bool {
		return slices.ContainsFunc(n.Status.Addresses, func(a corev1.NodeAddress) bool { return strings.EqualFold(a.Address, address) })
	}
	for _, matches := range []func(corev1.Node) bool{
		func(n corev1.Node) bool { return strings.EqualFold(n.Name, word) },
		func(n corev1.Node) bool { return has(n, word) },
		func(n corev1.Node) bool {
			return slices.ContainsFunc(q.cluster.Nodes, func(listed clusterfile.Node) bool {
				return strings.EqualFold(listed.SSH.Host, word) && has(n, listed.IP().String())
			})
		},
	} {
		switch found := lists.Filter(nodes, matches); len(found) {
		case 0:
		case 1:
			return found[0], nil
		default:
			return corev1.Node{}, fmt.Errorf("%q could be %s or %s: use the node's name", word, found[0].Name, found[1].Name)
		}
	}
	return corev1.Node{}, fmt.Errorf("no Node has the name or address %q", word)
}

func getNode(ctx context.Context, q query) ([]byte, error) {
	node, err := q.node(ctx)
	if err != nil {
		return nil, err
	}
	node.ManagedFields = nil
	return json.Marshal(node)
}

// namesStaticPod also replaces a short name by the pod's.
func namesStaticPod(_ *cobra.Command, args []string) error {
	name, err := findProcess(args[1], &clusterfile.Cluster{})
	if err != nil || !slices.Contains(release.StaticPods(), name) {
		return fmt.Errorf("%q is no static pod: use one of %s", args[1], strings.Join(release.StaticPods(), ", "))
	}
	args[1] = name
	return nil
}

func getStaticPod(ctx context.Context, q query) ([]byte, error) {
	node, err := q.node(ctx)
	if err != nil {
		return nil, err
	}
	pod, err := q.MirrorPod(ctx, node.Name, q.args[1])
	if err != nil {
		return nil, fmt.Errorf("read %s on %s: %w", q.args[1], node.Name, err)
	}
	secrets := q.cluster.SecretValues()
	for _, c := range pod.Spec.Containers {
		for i, v := range c.Env {
			if slices.Contains(secrets, strings.ReplaceAll(v.Value, "$$", "$")) {
				c.Env[i].Value = redact.Mask
			}
		}
	}
	pod.ManagedFields = nil
	return json.Marshal(pod)
}

func getKubeadmConfig(ctx context.Context, q query) ([]byte, error) {
	config, err := q.ClusterConfiguration(ctx)
	if err == nil && config == "" {
		err = errors.New("the cluster has no ConfigMap kubeadm-config")
	}
	return []byte(config), err
}

func getKubeletConfig(ctx context.Context, q query) ([]byte, error) {
	if len(q.args) == 0 {
		config, err := q.KubeletConfig(ctx)
		if err == nil && config == "" {
			err = errors.New("the cluster has no ConfigMap kubelet-config")
		}
		return []byte(config), err
	}
	node, err := q.node(ctx)
	if err != nil {
		return nil, err
	}
	config, err := q.RunningKubeletConfig(ctx, node.Name)
	if err != nil {
		return nil, fmt.Errorf("ask the kubelet of %s: %w", node.Name, err)
	}
	return config, nil
}
