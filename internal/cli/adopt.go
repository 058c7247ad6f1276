package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/survey"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/lib/userfile"
	"github.com/slipway-k8s/slipway/internal/migrate/adopt"
	"github.com/slipway-k8s/slipway/internal/migrate/kubeadm"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/draft"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// adopted is what adopt reports.
type adopted struct {
	File string `json:"file"`
	// From is kubeadm or slipway.
	From string `json:"from"`
	adopt.Result
}

type adoptOptions struct {
	command.Options
	ssh        survey.Flags
	host, name string
	bundles    []string
}

func newAdoptCommand() *cobra.Command {
	var o adoptOptions
	cmd := &cobra.Command{
		Use:   "adopt --host ADDRESS",
		Short: "Write a cluster file that describes a running cluster",
		Long: `Read a running kubeadm cluster through one control-plane host, and write a cluster
file that describes it. Whatever a file cannot express is listed. On a cluster of
Slipway's, it rebuilds the file that was last applied.

The cluster is not changed: slipway apply --adopt takes it over. An existing file
is never overwritten.`,
		Example: "  slipway adopt --host ops@192.0.2.11 --bundle k8s-1.34.3",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.host, "host", "", "a control-plane host, as `[user@]host[:port]`")
	flags.StringVar(&o.name, "name", "", "the cluster's name (default: kubeadm's clusterName)")
	flags.StringArrayVar(&o.bundles, "bundle", nil, "the `path` of a bundle of binaries and images")
	o.ssh.Add(flags)
	o.AddDraftFile(cmd)
	o.AddOutput(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("host"))
	return cmd
}

func (o *adoptOptions) run(cmd *cobra.Command) error {
	if err := command.RefuseExisting(o.File); err != nil {
		return err
	}
	dir := filepath.Dir(o.File)
	written, taken, err := o.ssh.Routes(o.host, dir)
	if err != nil {
		return err
	}
	dialer := command.NewDialer(cmd)
	defer dialer.Close()
	s := &survey.Surveyor{Dialer: dialer, Route: taken}
	found, err := readCluster(cmd.Context(), s, o.name)
	if err != nil {
		return err
	}
	c := found.Cluster
	for i := range c.Nodes {
		c.Nodes[i].SSH = s.Login(written, c.Nodes[i].IP())
	}
	for _, path := range o.bundles {
		if path, err = command.PathFrom(dir, path); err != nil {
			return err
		}
		c.Bundles = append(c.Bundles, path)
	}
	if slices.ContainsFunc(c.Nodes, func(n clusterfile.Node) bool { return len(n.SSH.Jump) == len(written) }) {
		found.Notes = append(found.Notes, "Other nodes are reached through "+taken.Named().Host+
			". Give each an ssh.host or a bastion, or they cannot be reached while that host is down")
	}
	for _, key := range c.DropPodSecrets() {
		found.Notes = append(found.Notes, "The secret "+key+" is left out: "+clusterfile.AdvicePodSecret)
	}
	sources := c.DetachFiles()
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		path := filepath.Join(dir, name)
		if present, _ := userfile.Read(path, userfile.Config); !bytes.Equal(present, sources[name]) {
			if err := command.WriteNewFile(path, sources[name], 0o600); err != nil {
				return err
			}
		}
		found.Notes = append(found.Notes,
			"A private key, or a file that is not text, was written to "+name+", which must stay beside the cluster file")
	}
	found.File = o.File
	return o.write(cmd, found)
}

func (o *adoptOptions) write(cmd *cobra.Command, found adopted) error {
	text, err := draft.Format(found.Cluster)
	if err != nil {
		return err
	}
	if _, err := clusterfile.Parse(text); err != nil {
		return cannotAdopt("no valid cluster file describes this cluster", command.ProblemTexts(err)...)
	}
	remarks := command.Section("Not carried over", found.NotCarried) + command.Section("Notes", found.Notes)
	var head strings.Builder
	for line := range strings.Lines("Written by slipway adopt.\n\n" + ui.Clean(remarks)) {
		head.WriteString(strings.TrimSpace("# "+line) + "\n")
	}
	text = append([]byte(head.String()), text...)
	return o.WriteDraft(cmd, command.Draft{
		Text:    text,
		Private: certs.HoldsPrivateKey(string(text)), // a key can stand where no reference can, as in a chart's values
		Report:  found,
		Remarks: remarks,
		Next:    map[string]string{"kubeadm": "slipway plan --adopt", "slipway": "slipway plan"}[found.From],
	})
}

func readCluster(ctx context.Context, s *survey.Surveyor, name string) (adopted, error) {
	fact, host := s.Greet(ctx), s.Route.Named().Host
	switch h := fact.Get(); {
	case h == nil:
		return adopted{}, fmt.Errorf("%s: %w", host, fact.Cause())
	case h.Identity != nil && h.Identity.ControlPlane:
		return rebuildFile(ctx, s, h, name)
	case h.Kubeadm != nil && h.Kubeadm.Pods[component.APIServer] != nil:
		return describeKubeadm(ctx, s, h.Kubeadm, name)
	}
	reason := host + " is no control-plane host of kubeadm's or Slipway's"
	return adopted{}, plan.Refuse(plan.CodeCannotAdopt, "", reason, "Name one that runs an API server").Err()
}

const notAdoptable = "this cluster cannot be adopted"

func cannotAdopt(reason string, obstacles ...string) error {
	reason += "\n  " + strings.Join(obstacles, "\n  ")
	return plan.Refuse(plan.CodeCannotAdopt, "", reason, "Nothing was written").Err()
}

func describeKubeadm(ctx context.Context, s *survey.Surveyor, k *state.Kubeadm, name string) (found adopted, err error) {
	if obstacles := adopt.Hindrances(k); len(obstacles) > 0 {
		return found, cannotAdopt(notAdoptable, obstacles...)
	}
	server, err := kubeadm.ParsePod(component.APIServer, k.Pods[component.APIServer])
	var address netip.Addr
	if err == nil {
		address, err = netip.ParseAddr(server.Flags.Last("advertise-address"))
	}
	if err != nil {
		return found, cannotAdopt(notAdoptable, "the API server's --advertise-address cannot be told: "+err.Error())
	}
	if p := k.Claimed.Processes[component.APIServer]; !p.Healthy {
		return found, cannotAdopt(notAdoptable, "the API server on "+k.Node+" is not healthy: "+p.Problem)
	}
	s.Locate(ctx, address)
	session := s.Connect(ctx)
	defer session.Close()
	var api adopt.API
	if err := session.ReadAPI(ctx, session.ObserveHosts(ctx), func(c *kube.Client) (err error) {
		api, err = c.Inventory(ctx)
		return err
	}); err != nil {
		return found, fmt.Errorf("read the API: %w", err)
	}
	var nodes []clusterfile.Node
	for _, n := range api.Nodes {
		if addr := adopt.Address(n); addr.IsValid() {
			nodes = append(nodes, s.Node(addr))
		}
	}
	session.Add(ctx, nodes...)
	found = adopted{From: "kubeadm", Result: adopt.Describe(name, k, api, session.ObserveHosts(ctx).Hosts)}
	if len(found.Obstacles) > 0 {
		return found, cannotAdopt(notAdoptable, lists.Map(found.Obstacles, adopt.Finding.String)...)
	}
	return found, nil
}

// rebuildFile takes the newest applied spec that any control-plane host has.
func rebuildFile(ctx context.Context, s *survey.Surveyor, h *state.Host, name string) (found adopted, err error) {
	if name != "" && name != h.Identity.Cluster {
		return found, command.BadUsagef("this is Slipway's cluster %s, which cannot be renamed: leave out --name", h.Identity.Cluster)
	}
	s.Orient(ctx, h)
	session := s.Connect(ctx)
	defer session.Close()
	session.Add(ctx, s.Voters(h.Membership)...)
	observed := session.ObserveHosts(ctx)
	found = adopted{From: "slipway", Result: adopt.Result{NotCarried: []adopt.Finding{}}}
	found.Notes = []string{"The file has the settings that were last applied. " +
		"Its groups are new, and its ssh is what adopt was given. Hosts keep no record of artifacts"}
	for addr, fact := range observed.Hosts {
		if fact.Get() == nil {
			found.Notes = append(found.Notes, fmt.Sprintf("%s may have a newer record, and cannot be reached: %v", addr, fact.Cause()))
		}
	}
	source := cmp.Or(observed.AppliedOn(h.Identity.Cluster), h.Identity.Address)
	if found.Cluster, err = session.ReadApplied(ctx, source); err != nil {
		return found, fmt.Errorf("%s: %w", source, err)
	}
	return found, nil
}
