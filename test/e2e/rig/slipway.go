//go:build e2e

package rig

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Slipway's exit codes.
const (
	Done      = 0
	Failed    = 1
	Attention = 2
	BadUsage  = 3
	Refused   = 4
	Locked    = 5
)

// Slipway runs a command in the working folder, without a terminal.
func (r *Rig) Slipway(args ...string) Result {
	r.Helper()
	return r.remember(r.Local(cmp.Or(r.installed, programs.slipway), args...))
}

// Apply runs apply --yes.
func (r *Rig) Apply(args ...string) Result {
	r.Helper()
	return r.Slipway(append([]string{"apply", "--yes"}, args...)...)
}

// Shell runs commands as someone would who has slipway and kubectl on their PATH, up to the first that fails.
func (r *Rig) Shell(commands string) Result {
	r.Helper()
	path := strings.Join([]string{filepath.Dir(programs.slipway), filepath.Dir(programs.kubectl), os.Getenv("PATH")}, ":")
	return r.WithEnv("PATH="+path).Local("sh", "-ec", commands)
}

// Runs lists every Slipway command that has run on this lab so far.
func (r *Rig) Runs() []Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.runs)
}

func (r *Rig) remember(res Result) Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.runs = append(r.runs, res)
	return res
}

// Event is a line of apply --output json.
type Event struct {
	Time      time.Time `json:"time"`
	Kind      string    `json:"kind"`
	Step      int       `json:"step"`
	Node      string    `json:"node"`
	Component string    `json:"component"`
	Message   string    `json:"message"`
	Bytes     int64     `json:"bytes"`
	Total     int64     `json:"total"`
}

// KillApply is Kill for apply.
func (r *Rig) KillApply(at func(Event) bool, args ...string) Event {
	r.Helper()
	return r.Kill(at, append([]string{"apply"}, args...)...)
}

// Kill runs a command, sends it SIGKILL at the first event that at accepts,
// and returns that event. It is a failure if the command ends in any other way.
func (r *Rig) Kill(at func(Event) bool, args ...string) Event {
	r.Helper()
	var last Event
	reached := false
	res := r.follow(args, func(e Event) bool {
		last, reached = e, at(e)
		return reached
	})
	if !reached || res.Code != -1 {
		r.Fatalf("%s was not killed at the chosen event (exit code %d)\n%s", args[0], res.Code, res.Output())
	}
	return last
}

// WatchApply runs apply, and shows see each event as it comes.
func (r *Rig) WatchApply(see func(Event), args ...string) Result {
	r.Helper()
	return r.follow(append([]string{"apply"}, args...), func(e Event) bool {
		see(e)
		return false
	})
}

// follow runs a command to its end, or kills it at the first event that kills accepts.
func (r *Rig) follow(args []string, kills func(Event) bool) Result {
	r.Helper()
	var stdout, stderr strings.Builder
	cmd := r.command(r.ctx, cmp.Or(r.installed, programs.slipway), slices.Concat(args, []string{"--yes", "--output=json"})...)
	cmd.Stderr = &stderr
	pipe, err := cmd.StdoutPipe()
	r.NoError(err)
	r.NoError(cmd.Start())

	for events := json.NewDecoder(bufio.NewReader(io.TeeReader(pipe, &stdout))); ; {
		var e Event
		if events.Decode(&e) != nil {
			break
		}
		if kills(e) {
			_ = cmd.Process.Kill() // the exit code shows whether it had ended before
			break
		}
	}
	_, _ = io.Copy(&stdout, pipe)
	waited := cmd.Wait()
	return r.remember(r.result(cmd, waited, stdout.String(), stderr.String()))
}

// StartAgent starts an ssh-agent that holds the lab's key until the test ends,
// and returns a rig whose programs use it.
func (r *Rig) StartAgent() *Rig {
	r.Helper()
	socket := r.newFolder("agent") + "/socket"
	agent := r.command(r.Context(), "ssh-agent", "-D", "-a", socket)
	r.NoError(agent.Start())
	r.Cleanup(func() { _ = agent.Wait() }) // the end of the test's context kills it
	other := r.WithEnv("SSH_AUTH_SOCK=" + socket)
	r.Eventually("the agent to take the key", func() error { return other.Local("ssh-add", r.LabFile().SSH.IdentityFile).Err() })
	return other
}
