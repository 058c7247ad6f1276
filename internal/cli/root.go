// Package cli has the commands that work on a cluster, one file each, and joins them with those of packages
// local and monitor into Slipway's command line. Results go to stdout and progress to stderr.
package cli

import (
	"context"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/local"
	"github.com/slipway-k8s/slipway/internal/cli/monitor"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Main runs a command line and returns its exit code.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return command.Execute(ctx, newRootCommand(), args, stdin, stdout, stderr)
}

// EndOnSignal returns the context for Main, which Ctrl-C and SIGTERM cancel.
func EndOnSignal(stderr io.Writer) context.Context { return command.EndOnSignal(stderr) }

// Commands returns the tree of commands, for what is generated from it.
func Commands() *cobra.Command {
	root := newRootCommand()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	return root
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "slipway",
		Short:         "Turn Linux machines reachable over SSH into a Kubernetes cluster that matches one file",
		Version:       release.Slipway(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// The help lists the commands in groups by task.
	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = id
		}
		root.AddCommand(commands...)
	}
	group("file", "Describe a cluster",
		local.NewInitCommand(), local.NewImportCommand(), newAdoptCommand(), local.NewValidateCommand(),
		local.NewConfigCommand(), newCheckCommand())
	group("change", "Install and change it", newPlanCommand(), newApplyCommand(), newRemoveCommand())
	group("access", "Connect to it", newKubeconfigCommand(), newTunnelCommand(), newSSHCommand())
	group("inspect", "Find out what is wrong",
		monitor.NewStatusCommand(), newLogsCommand(), newHistoryCommand(), newCertsCommand(), newGetCommand(), newSupportBundleCommand())
	group("maintain", "Maintain it",
		newRestartCommand(), newRebootCommand(), newRepairCommand(), newQueueCommand(),
		newRotateCommand(), newEtcdCommand(), monitor.NewServeCommand())
	group("disaster", "Back up and recover", newBackupCommand(), newRestoreCommand(), newRecoverCommand())
	group("leave", "Hand it over or take it down", newReleaseCommand(), newDestroyCommand())
	group("artifacts", "Manage binaries and images", local.NewBundleCommand(), local.NewImagesCommand(), local.NewCacheCommand())
	group("other", "Other commands", local.NewLabCommand(), local.NewVersionCommand())
	root.SetHelpCommandGroupID("other")
	root.SetCompletionCommandGroupID("other")
	return root
}

// LimitMemory has garbage collected sooner as the process nears 1 GiB, which takes
// thousands of hosts. Nothing fails above that. GOMEMLIMIT overrides it.
func LimitMemory() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(940 << 20)
	}
}
