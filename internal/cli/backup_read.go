package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/client/backup"
)

// sourceOptions are the flags of a command that reads backups, and no cluster file.
type sourceOptions struct {
	command.Options
	from string
}

func (o *sourceOptions) add(cmd *cobra.Command) {
	o.AddOutput(cmd)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().StringVar(&o.from, "from", "", "the source, if it is not given as an argument")
	// So that a script can pass every command the same -f.
	o.AddFile(cmd)
	cmd.Flags().Lookup("file").Hidden = true
}

func (o *sourceOptions) place(args []string) (backup.Place, error) {
	if (len(args) == 0) == (o.from == "") {
		const reason = "name one source, as an argument or with --from: a file, a folder or s3://BUCKET/PREFIX"
		return backup.Place{}, command.BadUsage(errors.New(reason))
	}
	p, err := backup.ParsePlace(append(args, o.from)[0])
	if err != nil {
		return p, command.BadUsage(err)
	}
	return p, nil
}

func newBackupListCommand() *cobra.Command {
	var o sourceOptions
	cmd := &cobra.Command{
		Use:   "list SOURCE",
		Short: "List the backups in a folder or under an S3 prefix; it needs no key and no host",
		RunE: func(cmd *cobra.Command, args []string) error {
			place, err := o.place(args)
			if err != nil {
				return err
			}
			entries, err := backup.ListChecked(cmd.Context(), place)
			switch {
			case err != nil:
				return err
			case o.JSON():
				return command.PrintJSON(cmd.OutOrStdout(), struct {
					Backups []backup.Entry `json:"backups"`
				}{command.OrEmpty(entries)})
			}
			return ui.Backups(cmd.OutOrStdout(), place.String(), entries)
		},
	}
	o.add(cmd)
	return cmd
}

func newBackupVerifyCommand() *cobra.Command {
	var o sourceOptions
	var identityFiles []string
	cmd := &cobra.Command{
		Use:   "verify SOURCE --identity FILE",
		Short: "Prove, without the cluster, that a backup's snapshot opens and its Secrets decrypt",
		Long: "Prove, without the cluster, that a backup is whole, that its snapshot opens and that its Secrets decrypt.\n" +
			"Of a folder or a prefix it takes the newest backup. $TMPDIR needs room for the database.\n\n" +
			"If the identity is an encrypted SSH key, its passphrase is asked for on the terminal.",
		RunE: func(cmd *cobra.Command, args []string) error {
			place, err := o.place(args)
			if err != nil {
				return err
			}
			identities, err := backup.LoadIdentities(identityFiles, command.PassphrasePrompt(cmd))
			if err != nil {
				return command.BadUsage(err)
			}
			command.ExpectCleanup(cmd)
			v, err := place.Open(cmd.Context(), identities, "")
			if err != nil {
				return err
			}
			defer v.Close()
			if !o.JSON() {
				return ui.Verified(cmd.OutOrStdout(), v)
			}
			return command.PrintJSON(cmd.OutOrStdout(), struct {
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
			})
		},
	}
	o.add(cmd)
	cmd.Flags().StringArrayVarP(&identityFiles, "identity", "i", nil, "a file with a private key of age or SSH; may be repeated")
	return cmd
}
