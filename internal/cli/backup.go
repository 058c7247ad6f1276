package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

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
		Long: "Write one archive of etcd's data, the cluster's keys, the applied spec and the history. It is verified on a\n" +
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
	cluster, err := command.LoadCluster(cmd.Context(), o.File, command.ToUseAPI)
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
	session := connectToControlPlane(cmd, cluster)
	defer session.Close()
	if err := o.lock(session); err != nil {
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
	return o.Print(out, struct {
		backup.Entry
		Removed []backup.Entry `json:"removed"`
		Damaged []backup.Entry `json:"damaged"`
	}{saved, command.OrEmpty(retention.Removed), command.OrEmpty(retention.Damaged)}, ui.Saved(saved, retention))
}

// sourceOptions are the flags of a command that reads backups. It reads the cluster file only if no source is named.
type sourceOptions struct {
	command.Options
	from string
}

func (o *sourceOptions) add(cmd *cobra.Command) {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().StringVar(&o.from, "from", "", "the source, if it is not given as an argument")
	o.AddFileAndOutput(cmd)
}

const sourceForms = "as an argument or with --from: a file, a folder or s3://BUCKET/PREFIX"

// place returns the source that is named, or else the file's backup.to with the cluster's name.
func (o *sourceOptions) place(cmd *cobra.Command, args []string) (p backup.Place, cluster string, err error) {
	if cmd.Flags().Changed("from") {
		args = append(args, o.from)
	}
	if len(args) == 0 {
		c, err := command.LoadFile(cmd.Context(), o.File, command.NoSecrets)
		if err != nil {
			return p, "", fmt.Errorf("%w\n  To do without the cluster file, name one source, %s", err, sourceForms)
		}
		if c.Backup.To == "" {
			return p, "", command.BadUsagef("%s has no backup.to, so name one source, %s", command.FileName(o.File), sourceForms)
		}
		args, cluster = []string{c.BackupPlace()}, c.Name
	}
	if len(args) > 1 || args[0] == "" {
		return p, "", command.BadUsagef("name one source, %s", sourceForms)
	}
	if p, err = backup.ParsePlace(args[0]); err != nil {
		return p, "", command.BadUsage(err)
	}
	return p, cluster, nil
}

func newBackupVerifyCommand() *cobra.Command {
	var o sourceOptions
	var identityFiles []string
	cmd := &cobra.Command{
		Use:   "verify [SOURCE] --identity FILE",
		Short: "Prove, without the cluster, that a backup's snapshot opens and its Secrets decrypt",
		Long: "Prove, without the cluster, that a backup is whole, that its snapshot opens and that its Secrets decrypt.\n" +
			"SOURCE defaults to the file's backup.to. Of a folder or a prefix it takes the newest backup.\n" +
			"$TMPDIR needs room for the database.\n\n" +
			"If the identity is an encrypted SSH key, its passphrase is asked for on the terminal.",
		RunE: func(cmd *cobra.Command, args []string) error {
			place, cluster, err := o.place(cmd, args)
			if err != nil {
				return err
			}
			identities, err := backup.LoadIdentities(identityFiles, command.PassphrasePrompt(cmd))
			if err != nil {
				return command.BadUsage(err)
			}
			command.ExpectCleanup(cmd)
			v, err := place.Open(cmd.Context(), identities, cluster)
			if err != nil {
				return err
			}
			defer v.Close()
			return o.Print(cmd.OutOrStdout(), struct {
				Location     string    `json:"location"`
				Cluster      string    `json:"cluster"`
				ClusterID    string    `json:"clusterID"`
				Taken        time.Time `json:"taken"`
				Node         string    `json:"node"`
				Kubernetes   string    `json:"kubernetes"`
				Revision     int64     `json:"revision"`
				Secrets      int       `json:"secrets"`
				DatabaseSize int64     `json:"databaseSize"`
			}{
				v.Location, v.Identity.Cluster, v.Identity.ClusterID, v.Taken, v.Identity.Node, v.Kubernetes(),
				v.Snapshot.Revision, v.Snapshot.Secrets, v.Snapshot.Size,
			}, ui.Verified(v))
		},
	}
	o.add(cmd)
	cmd.Flags().StringArrayVarP(&identityFiles, "identity", "i", nil, "a file with a private key of age or SSH; may be repeated")
	return cmd
}
