// Package cli has the commands that work on a cluster, one file each, and joins them with those of package
// local into Slipway's command line. Results go to stdout and progress to stderr.
package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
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
	addCommands(root)
	return root
}
