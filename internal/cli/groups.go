package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/local"
)

// addCommands gives root its commands, in groups by task.
func addCommands(root *cobra.Command) {
	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = id
		}
		root.AddCommand(commands...)
	}
	group("file", "Describe a cluster",
		local.NewInitCommand(), local.NewImportCommand(), newAdoptCommand(), local.NewValidateCommand(), newCheckCommand())
	group("change", "Install and change it", newPlanCommand(), newApplyCommand(), newRemoveCommand())
	group("access", "Connect to it", newKubeconfigCommand(), newTunnelCommand(), newSSHCommand())
	group("inspect", "Find out what is wrong",
		newStatusCommand(), newLogsCommand(), newHistoryCommand(), newCertsCommand(), newGetCommand(), newSupportBundleCommand())
	group("maintain", "Maintain it",
		newRestartCommand(), newRebootCommand(), newRepairCommand(), newQueueCommand(),
		newRotateCommand(), newEtcdCommand(), newServeCommand())
	group("disaster", "Back up and recover", newBackupCommand(), newRestoreCommand(), newRecoverCommand())
	group("leave", "Hand it over or take it down", newReleaseCommand(), newDestroyCommand())
	group("artifacts", "Manage binaries and images", local.NewBundleCommand(), local.NewImagesCommand(), local.NewCacheCommand())
	group("other", "Other commands", local.NewLabCommand(), local.NewVersionCommand())
	root.SetHelpCommandGroupID("other")
	root.SetCompletionCommandGroupID("other")
}
