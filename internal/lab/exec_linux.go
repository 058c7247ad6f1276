package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"
)

// Exec runs a command as root on a host and returns its exit status. It does
// not use the network, so it works on a host that is cut off. Streams may be nil.
func (l *Lab) Exec(ctx context.Context, host string, argv []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	if len(argv) == 0 {
		return 0, errors.New("no command to run")
	}
	if err := l.ask(ctx, verbCheck, host); err != nil {
		return 0, err
	}
	pid, err := l.supervisorPID()
	if pid == 0 {
		return 0, cmp.Or(err, l.notRunning())
	}
	// env gives a missing command the status 127, as a shell would.
	cmd := l.runc(ctx, append([]string{"exec", host, "/usr/bin/env", "--"}, argv...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // runc passes it on
	cmd.WaitDelay = 5 * time.Second
	err = inNamespaces(pid, []string{"pid", "mnt"}, cmd.Run)

	var exit *exec.ExitError
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case errors.As(err, &exit) && exit.Exited():
		return exit.ExitCode(), nil
	case err != nil:
		return 0, fmt.Errorf("run %s on %s: %w", argv[0], host, err)
	}
	return 0, nil
}

// runc returns a command that must run in the supervisor's PID and mount namespaces.
func (l *Lab) runc(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, l.Runc, append([]string{"--root", l.state("runc")}, args...)...)
	cmd.Env = []string{searchPath}
	return cmd
}
