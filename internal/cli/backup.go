package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/client/backup"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

type backupOptions struct {
	changeOptions
	to, message string
	recipients  []string
	keep        int
}

func newBackupCommand() *cobra.Command {
	var o backupOptions
	cmd := &cobra.Command{
		Use:   "backup [--to DEST --recipient KEY]",
		Short: "Write a verified, encrypted archive of etcd, the keys and the applied spec",
		Long: "Write one archive of etcd's data, the cluster's keys and the applied spec. It is verified on a\n" +
			"control-plane host and then encrypted with age, so only public keys are needed. The flags default to the file's backup.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.add(cmd)
	cmd.Flags().Lookup("yes").Usage = "accepted, although a backup never asks"
	cmd.Flags().StringVar(&o.to, "to", "", "a file, a folder or s3://BUCKET/PREFIX")
	cmd.Flags().StringArrayVarP(&o.recipients, "recipient", "r", nil, "a public key of age or SSH, or a file of them; may be repeated")
	cmd.Flags().IntVar(&o.keep, "keep", 0, "afterwards remove all but the newest `N` verified backups of this cluster there")
	cmd.Flags().StringVarP(&o.message, "message", "m", "", "a note for the history")
	cmd.AddCommand(newBackupListCommand(), newBackupVerifyCommand())
	return cmd
}

// job takes from the file what the flags leave out. The file's keep applies only to the file's own destination.
func (o *backupOptions) job(cmd *cobra.Command, c *clusterfile.Cluster) (job engine.BackupJob, err error) {
	if cmd.Flags().Changed("keep") && o.keep < 1 {
		return job, errors.New("--keep must be at least 1; leave it out to keep all")
	}
	if !cmd.Flags().Changed("to") {
		o.to, o.keep = c.BackupPlace(), cmp.Or(o.keep, int(c.Backup.Keep))
	}
	if len(o.recipients) == 0 {
		o.recipients = c.Backup.Recipients
	}
	switch {
	case o.to == "":
		return job, errors.New("--to is needed: a file, a folder or s3://BUCKET/PREFIX")
	case len(o.recipients) == 0:
		return job, errors.New("--recipient is needed: a backup holds the cluster's keys, and is always encrypted. " +
			"age-keygen makes a key pair")
	}
	return engine.NewBackupJob(o.to, o.recipients, o.keep)
}

func (o *backupOptions) run(cmd *cobra.Command) error {
	cluster, err := command.LoadCluster(cmd.Context(), o.File, toUseAPI)
	if err != nil {
		return err
	}
	job, err := o.job(cmd, cluster)
	if err != nil {
		return command.BadUsage(err)
	}
	if err := job.To.Prepare(cmd.Context()); err != nil {
		return err
	}
	session, done := connect(cmd, cluster, controlPlane(cluster))
	defer done()
	if err := o.lock(cmd, session); err != nil {
		return err
	}
	progress := command.NewProgress(cmd, false) // stdout is for the result, also as JSON
	job.Events = progress.Event
	job.Entry = historyEntry(cmd, o.message, nil)
	saved, retention, err := session.Backup(cmd.Context(), job)
	progress.Close()
	if err != nil {
		return err
	}
	out := command.Exact(cmd.OutOrStdout()) // a restore needs the location as it is
	if o.JSON() {
		return command.PrintJSON(out, struct {
			backup.Entry
			Removed []backup.Entry `json:"removed"`
			Damaged []backup.Entry `json:"damaged"`
		}{saved, command.OrEmpty(retention.Removed), command.OrEmpty(retention.Damaged)})
	}
	return ui.Saved(out, saved, retention)
}
