package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/client/backup"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

func newBackupListCommand() *cobra.Command {
	var o sourceOptions
	cmd := &cobra.Command{
		Use:   "list [SOURCE]",
		Short: "List the backups, and the snapshots on the control-plane hosts",
		Long: "List the backups in a folder or under an S3 prefix. That needs no key and no host.\n\n" +
			"Without SOURCE, list those at the file's backup.to, and the snapshots on the control-plane hosts.",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !cmd.Flags().Changed("from") {
				return o.listAll(cmd)
			}
			place, _, err := o.place(cmd, args)
			if err != nil {
				return err
			}
			entries, err := backup.ListChecked(cmd.Context(), place)
			if err != nil {
				return err
			}
			return o.Print(cmd.OutOrStdout(), command.List("backups", entries), ui.Backups(place.String(), entries))
		},
	}
	o.add(cmd)
	return cmd
}

// listAll shows what it can of both, since it is needed most when one of them is lost.
func (o *sourceOptions) listAll(cmd *cobra.Command) error {
	c, err := command.LoadCluster(cmd.Context(), o.File, command.NoSecrets)
	if err != nil {
		return fmt.Errorf("%w\n  To do without the cluster file, name one source, %s", err, sourceForms)
	}
	entries, text, placeErr := listFilesBackups(cmd.Context(), c)
	snapshots, unreachable := o.listSnapshots(cmd)
	err = o.Print(cmd.OutOrStdout(), struct {
		Backups     []backup.Entry    `json:"backups"`
		Snapshots   []ui.HostSnapshot `json:"snapshots"`
		Unreachable []string          `json:"unreachable"`
	}{command.OrEmpty(entries), command.OrEmpty(snapshots), command.OrEmpty(unreachable)}, text+ui.Snapshots(snapshots, unreachable))
	if foundNothing := c.Backup.To == "" && len(snapshots) == 0 && len(unreachable) > 0; foundNothing {
		const format = "not every control-plane host can be asked, and %s has no backup.to. To list backups, name one source, %s"
		placeErr = fmt.Errorf(format, command.FileName(o.File), sourceForms)
	}
	return errors.Join(err, placeErr)
}

func (o *sourceOptions) listSnapshots(cmd *cobra.Command) (_ []ui.HostSnapshot, unreachable []string) {
	s, err := openSession(cmd, o.File, clusterfile.ForLogin, command.ControlPlane)
	if err != nil {
		return nil, []string{"the hosts: " + err.Error()}
	}
	defer s.Close()
	return hostSnapshots(s.cluster, s.ObserveHosts(cmd.Context()))
}

func listFilesBackups(ctx context.Context, c *clusterfile.Cluster) (_ []backup.Entry, text string, _ error) {
	if c.Backup.To == "" {
		return nil, "", nil
	}
	place, err := backup.ParsePlace(c.BackupPlace())
	if err != nil {
		return nil, "", command.BadUsage(err)
	}
	entries, err := backup.ListChecked(ctx, place)
	if err != nil {
		return nil, "", err
	}
	return entries, ui.Backups(place.String(), entries) + "\n", nil
}

// hostSnapshots lists those of upgrades too, oldest first. It also has a line for each host that does not answer.
func hostSnapshots(c *clusterfile.Cluster, observed state.Cluster) (all []ui.HostSnapshot, unreachable []string) {
	for _, node := range command.ControlPlane(c) {
		fact := observed.Hosts[node.IP()]
		h, name := fact.Get(), snapshot.NodeName(node, fact.Get(), nil)
		if h == nil {
			unreachable = append(unreachable, fmt.Sprintf("%s: %v", name, fact.Cause()))
			continue
		}
		for _, s := range h.Scheduled {
			all = append(all, ui.HostSnapshot{Name: s.Name, Node: name, Taken: s.Taken, Kubernetes: s.Kubernetes.String(), Size: s.Size})
		}
		for upgrade, taken := range h.Snapshots {
			version, _, _ := strings.Cut(upgrade, "-")
			all = append(all, ui.HostSnapshot{Name: upgrade, Node: name, Taken: taken, Kubernetes: version})
		}
	}
	slices.SortFunc(all, func(a, b ui.HostSnapshot) int { return a.Taken.Compare(b.Taken) })
	return all, unreachable
}
