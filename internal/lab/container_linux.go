package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/capability"
)

// consoleFile takes what runc and a host's init print.
const consoleFile = "console.log"

// createContainer makes a host's namespaces and returns its init, which waits
// for `runc start`. Once runc has exited, init is the supervisor's child.
func (l *Lab) createContainer(ctx context.Context, h Host) (*os.Process, error) {
	capabilities, err := hostCapabilities()
	if err != nil {
		return nil, err
	}
	config, err := json.Marshal(l.containerSpec(h, capabilities))
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(l.hostPath(h.Name, "config.json"), config, 0o600); err != nil {
		return nil, err
	}
	console, err := os.Create(l.hostPath(h.Name, consoleFile))
	if err != nil {
		return nil, err
	}
	defer console.Close()

	pidFile := l.hostPath(h.Name, "init.pid")
	create := l.runc(ctx, "create", "--bundle", l.hostPath(h.Name), "--pid-file", pidFile, h.Name)
	create.Stdout, create.Stderr = console, console
	if err := create.Run(); err != nil {
		return nil, fmt.Errorf("runc create: %w%s", err, lastLines(console.Name()))
	}
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return nil, err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", pidFile, err)
	}
	return os.FindProcess(pid)
}

// deleteContainer waits for a killed host's processes to end, and removes its
// cgroups and runc's record of it.
func (l *Lab) deleteContainer(ctx context.Context, h Host) error {
	if err := l.Cgroups.child(h.Name).remove(ctx); err != nil {
		return err
	}
	return removeTree(l.state("runc", h.Name))
}

// hostCapabilities returns the supervisor's own, less the two that would let
// a host set the machine's clock or load modules.
func hostCapabilities() ([]string, error) {
	own, err := capability.NewPid2(0)
	if err == nil {
		err = own.Load()
	}
	if err != nil {
		return nil, fmt.Errorf("read capabilities: %w", err)
	}
	var names []string
	for _, c := range capability.ListKnown() {
		if own.Get(capability.BOUNDING, c) && c != capability.CAP_SYS_TIME && c != capability.CAP_SYS_MODULE {
			names = append(names, "CAP_"+strings.ToUpper(c.String()))
		}
	}
	return names, nil
}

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
