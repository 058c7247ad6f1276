package cli

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/client/remote"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func newSSHCommand() *cobra.Command {
	var (
		o   command.Options
		tty bool
	)
	cmd := &cobra.Command{
		Use:   "ssh NODE [-- COMMAND...]",
		Short: "Open a shell on a node, or run a command there",
		Long: "Log in to a node as the cluster file says, and open a shell or run a command, whose exit status becomes Slipway's.\n" +
			"A COMMAND of one word is a line for the login shell. Several words each arrive as they are.\n\n" +
			"It runs as the login user, without sudo.",
		Args: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			if onlyNode := dash == -1 && len(args) == 1; dash != 1 && !onlyNode {
				return errors.New("name one node, and put a command after --")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			fd, onTerminal := command.Terminal(cmd.InOrStdin())
			if tty && !onTerminal {
				return command.BadUsagef("--tty: the input is not a terminal")
			}
			line := shellLine(args[1:])
			if line == "" && len(args) > 1 {
				return command.BadUsagef("the command is empty; leave it out for a shell")
			}
			if line == "" && o.File == command.Stdin {
				return command.BadUsagef("standard input has the cluster file, so a shell would get no input: put a command after --")
			}
			cluster, err := command.LoadCluster(cmd.Context(), o.File, clusterfile.ForLogin)
			if err != nil {
				return err
			}
			dialer := command.NewDialer(cmd)
			defer dialer.Close()
			node, err := findNode(cmd.Context(), dialer, cluster, args[0])
			if err != nil {
				return err
			}
			session, err := dialer.Open(cmd.Context(), node.SSH)
			if err != nil {
				return err
			}
			if tty || onTerminal && line == "" {
				restore, err := lendTerminal(fd, session)
				if err != nil {
					return err
				}
				defer restore()
			}
			stdout, stderr := command.Exact(cmd.OutOrStdout()), command.Exact(cmd.ErrOrStderr())
			status, err := session.Run(cmd.Context(), line, cmd.InOrStdin(), stdout, stderr)
			if err == nil && status != 0 {
				return command.ExitStatus(status)
			}
			return err
		},
	}
	o.AddFile(cmd)
	cmd.Flags().BoolVarP(&tty, "tty", "t", false, "give the command a terminal, as a shell has")
	return cmd
}

func shellLine(words []string) string {
	if len(words) == 1 {
		return words[0]
	}
	return shellquote.Join(words...)
}

// lendTerminal passes every key and each new size on to the session, until restore is called.
func lendTerminal(fd int, session *remote.Session) (restore func(), _ error) {
	width, height := command.TerminalSize(fd)
	if err := session.RequestTerminal(cmp.Or(os.Getenv("TERM"), "dumb"), width, height); err != nil {
		return nil, err
	}
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			session.Resize(command.TerminalSize(fd))
		}
	}()
	return func() {
		signal.Stop(resized)
		close(resized)
		_ = term.Restore(fd, before) // fails only if the terminal is gone
	}, nil
}
