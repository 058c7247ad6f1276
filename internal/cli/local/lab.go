package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// NewLabCommand returns "slipway lab".
func NewLabCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lab",
		Short: "Run blank Linux hosts on this machine",
		Long: "Run blank hosts with systemd and OpenSSH on this machine, each in its own namespaces,\n" +
			"on a network with no route out. The lab needs Linux and root.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },

		PersistentPreRun: func(cmd *cobra.Command, _ []string) { command.ExpectCleanup(cmd) },
	}
	dir := cmd.PersistentFlags().String("dir", ".lab", "the lab's `folder`")
	cmd.AddCommand(
		newLabUpCommand(dir),
		newLabDownCommand(dir),
		newLabExecCommand(dir),
		newLabHostCommand(dir, "stop", "Cut a host's power", "is stopped", (*lab.Lab).Stop),
		newLabHostCommand(dir, "start", "Boot a stopped host", "is up", (*lab.Lab).Start),
		newLabHostCommand(dir, "wipe", "Bring a host back up blank", "is up and blank", (*lab.Lab).Wipe),
		newLabHostCommand(dir, "cut", "Take a host off the network", "is cut off", (*lab.Lab).Cut),
		newLabHostCommand(dir, "heal", "Put a host back on the network", "is connected", (*lab.Lab).Heal),
		newLabPrepareCommand(),
		newLabSuperviseCommand(),
	)
	return cmd
}

func newLabUpCommand(dir *string) *cobra.Command {
	var options lab.Options
	var version string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start blank hosts and write a cluster file for them",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			options.Dir, options.Progress = *dir, command.Exact(cmd.ErrOrStderr())
			if err := options.Validate(); err != nil {
				return command.BadUsage(err)
			}
			if version != "" {
				if options.Kubernetes, err = release.ParseVersion(version); err != nil {
					return command.BadUsagef("--kubernetes: %w", err)
				}
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			options.Supervisor = []string{self, "lab", "supervise"}
			l, err := lab.Up(cmd.Context(), options)
			if err != nil {
				return err
			}
			return printLab(cmd.OutOrStdout(), l, *dir)
		},
	}
	cmd.Flags().IntVar(&options.ControlPlanes, "control-planes", 3, "number of control-plane hosts")
	cmd.Flags().IntVar(&options.Workers, "workers", 2, "number of workers")
	cmd.Flags().IntVar(&options.Spares, "spares", 0, "number of further hosts, left out of the cluster file")
	cmd.Flags().StringVar(&options.Debian, "debian", "", "code `name` of the hosts' Debian release (default: this machine's)")
	cmd.Flags().StringVar(&version, "kubernetes", "", "Kubernetes `version` for the cluster file (default: a cached one)")
	return cmd
}

func printLab(out io.Writer, l *lab.Lab, dir string) error {
	path := func(name string) string {
		p := filepath.Join(dir, name)
		if strings.ContainsAny(p, " \"'\\$&;|<>()*?#`") {
			return "'" + strings.ReplaceAll(p, "'", `'\''`) + "'"
		}
		return p
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tROLE\tADDRESS\tSSH")
	for _, h := range l.Hosts {
		fmt.Fprintf(table, "%s\t%s\t%s\t127.0.0.1:%d\n", h.Name, h.Role, h.Address, h.SSHPort)
	}
	fmt.Fprintf(table, "\nLog in:\tssh -F %s %s\n", path(lab.SSHConfigFile), l.Hosts[0].Name)
	fmt.Fprintf(table, "Remove the lab:\tslipway lab down --dir %s\n", path(""))
	fmt.Fprintf(table, "Install Kubernetes:\tslipway apply -f %s\n", path(lab.ClusterFile))
	return table.Flush()
}

func newLabDownCommand(dir *string) *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Remove the lab, or what a crash has left of it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := lab.Down(cmd.Context(), *dir); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "No lab is left in %s\n", *dir)
			return nil
		},
	}
}

func newLabExecCommand(dir *string) *cobra.Command {
	return &cobra.Command{
		Use:   "exec NODE -- COMMAND [ARG...]",
		Short: "Run a command as root on a host, passing stdin and the exit status",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("give a host, then --, then a command, as in: slipway lab exec cp1 -- uptime")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			l, err := openLabWithHost(*dir, args[0])
			if err != nil {
				return err
			}
			stdout, stderr := command.Exact(cmd.OutOrStdout()), command.Exact(cmd.ErrOrStderr())
			status, err := l.Exec(cmd.Context(), args[0], args[1:], cmd.InOrStdin(), stdout, stderr)
			if err == nil && status != 0 {
				return command.ExitStatus(status)
			}
			return err
		},
	}
}

func newLabHostCommand(dir *string, verb, short, outcome string, act func(*lab.Lab, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use:   verb + " NODE",
		Short: short,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("give one host, as in: slipway lab %s cp1", verb)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			l, err := openLabWithHost(*dir, args[0])
			if err != nil {
				return err
			}
			if err := act(l, cmd.Context(), args[0]); err != nil {
				return err
			}
			fmt.Fprintln(cmd.ErrOrStderr(), args[0], outcome)
			return nil
		},
	}
}

func newLabPrepareCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "prepare",
		Short: "Build the hosts' root filesystem unless it is cached, and print its path",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := lab.Prepare(cmd.Context(), command.Exact(cmd.ErrOrStderr()))
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), path)
			return nil
		},
	}
}

func newLabSuperviseCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "supervise FOLDER",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return lab.Supervise(cmd.Context(), args[0], command.Exact(cmd.ErrOrStderr()))
		},
	}
}

func openLabWithHost(dir, host string) (*lab.Lab, error) {
	l, err := lab.Open(dir)
	if err != nil {
		return nil, err
	}
	if _, err := l.Host(host); err != nil {
		return nil, command.BadUsage(err)
	}
	return l, nil
}
