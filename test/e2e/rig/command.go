//go:build e2e

package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Result is how a command ended.
type Result struct {
	Command        string
	Stdout, Stderr string
	// Code is -1 for a command that a signal ended.
	Code int
	rig  *Rig
}

// Output is both streams.
func (res Result) Output() string { return res.Stdout + res.Stderr }

// Err is nil if the command succeeded.
func (res Result) Err() error {
	if res.Code == 0 {
		return nil
	}
	return fmt.Errorf("%s: exit code %d\n%s", res.Command, res.Code, res.Output())
}

// OK ends the test unless the command succeeded, and returns its stdout.
func (res Result) OK() string {
	res.rig.Helper()
	return res.Exits(0).Stdout
}

// Exits ends the test unless the command had that exit code, and expects each
// of the phrases in its output.
func (res Result) Exits(code int, phrases ...string) Result {
	res.rig.Helper()
	if res.Code != code {
		res.rig.Fatalf("%s: exit code %d, want %d\n%s", res.Command, res.Code, code, res.Output())
	}
	res.rig.Contains("the output of "+res.Command, res.Output(), phrases...)
	return res
}

// Local runs a program on this machine, in the working folder.
func (r *Rig) Local(program string, args ...string) Result {
	r.Helper()
	return r.run(r.ctx, nil, program, args...)
}

func (r *Rig) run(ctx context.Context, stdin io.Reader, program string, args ...string) Result {
	r.Helper()
	var stdout, stderr strings.Builder
	cmd := r.command(ctx, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	err := cmd.Run()
	return r.result(cmd, err, stdout.String(), stderr.String())
}

func (r *Rig) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = r.folder, r.env, 10*time.Second
	// A session of its own keeps it from asking on the terminal of whoever runs the tests.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// result takes the error of cmd's Run or Wait.
func (r *Rig) result(cmd *exec.Cmd, err error, stdout, stderr string) Result {
	r.Helper()
	line := filepath.Base(cmd.Path) + " " + strings.Join(cmd.Args[1:], " ")
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		r.Fatalf("%s: %v\n%s%s", line, err, stdout, stderr)
	}
	return Result{line, stdout, stderr, cmd.ProcessState.ExitCode(), r}
}
