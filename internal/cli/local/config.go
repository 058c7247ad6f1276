package local

import (
	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
)

// NewConfigCommand returns "slipway config".
func NewConfigCommand() *cobra.Command {
	var o command.Options
	config := &cobra.Command{Use: "config", Short: "Look at a cluster file"}
	config.AddCommand(o.AddFileAndOutput(&cobra.Command{
		Use:   "view",
		Short: "Print the cluster file with all that it includes, without secrets",
		Long: `Print the cluster file with all that it includes, as one file for the same folder.

Secrets are shown as their references, and need not be there. No host is contacted.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, view, err := command.LoadWithView(cmd.Context(), o.File, 0)
			if err != nil {
				return err
			}
			text, err := view.YAML()
			if err != nil {
				return err
			}
			return o.Print(cmd.OutOrStdout(), view.JSON(), string(text))
		},
	}))
	return config
}
