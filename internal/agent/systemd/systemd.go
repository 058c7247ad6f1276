// Package systemd starts, stops and inspects the host's units, and finds the drop-ins that change them.
package systemd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/command"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/instance"
	"github.com/slipway-k8s/slipway/internal/agent/logs"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Manager runs the host's units. Client implements it and describes each method, and tests put a fake in its
// place. A parameter called name has no suffix, and one called unit has one, such as ".service".
type Manager interface {
	MainPID(ctx context.Context, name string) uint32
	Inspect(ctx context.Context, name string) instance.Run
	Age(ctx context.Context, name string) time.Duration
	Log(ctx context.Context, name string) ([]string, error)
	Restart(ctx context.Context, name string) error
	Forget(ctx context.Context, name string) error
	Start(ctx context.Context, unit string) error
	Stop(ctx context.Context, unit string) error
	RunOnce(ctx context.Context, unit string, command ...string) error
	Kill(ctx context.Context, unit string) error
	Reload(ctx context.Context) error
	Reboot(ctx context.Context) error
}

// Client talks to PID 1 on its private socket, so hosts need no D-Bus daemon.
type Client struct {
	mu   sync.Mutex
	conn *dbus.Conn
}

func (s *Client) connect(ctx context.Context) (*dbus.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil || !s.conn.Connected() {
		conn, err := dbus.NewSystemdConnectionContext(context.WithoutCancel(ctx))
		if err != nil {
			return nil, fmt.Errorf("connect to systemd: %w", err)
		}
		s.conn = conn
	}
	return s.conn, nil
}

// properties reads single properties of one service, and keeps the first error.
// Asking for all of them costs systemd fifty times as much.
type properties struct {
	conn *dbus.Conn
	unit string
	err  error
}

func property[T any](ctx context.Context, p *properties, ofService bool, name string) (value T) {
	if p.err != nil {
		return value
	}
	get := p.conn.GetUnitPropertyContext
	if ofService {
		get = p.conn.GetServicePropertyContext
	}
	var found *dbus.Property
	if found, p.err = get(ctx, p.unit, name); p.err == nil {
		p.err = found.Value.Store(&value)
	}
	return value
}

func (s *Client) properties(ctx context.Context, name string) *properties {
	conn, err := s.connect(ctx)
	return &properties{conn, name + ".service", err}
}

// Inspect returns the latest run of a service. If systemd cannot be asked, the run's Problem says why.
func (s *Client) Inspect(ctx context.Context, name string) instance.Run {
	p := s.properties(ctx, name)
	phase := property[string](ctx, p, false, "SubState")
	found := instance.Run{
		ID:    fmt.Sprintf("%x", property[[]byte](ctx, p, false, "InvocationID")),
		Ended: int(property[uint32](ctx, p, true, "NRestarts")),
	}
	pid := property[uint32](ctx, p, true, "MainPID")
	switch marked := markOf(name); {
	case p.err != nil:
		found.Problem = p.err.Error()
	case phase == "start-pre":
		found.Problem = "waiting for its start conditions"
	case phase == "dead" && marked.Done:
		found.Running, found.Done, found.Fingerprint, found.ID = true, true, marked.Fingerprint, marked.Run
	case phase != "running":
		found.Problem = "its unit is in state " + phase
	default:
		found.Running, found.Fingerprint = true, cmp.Or(marked.Fingerprint, startedWith(pid))
	}
	return found
}

// startedWith reads the fingerprint from a process's environment.
func startedWith(pid uint32) string {
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) // one that just exited has none
	for pair := range bytes.SplitSeq(environ, []byte{0}) {
		if value, ok := bytes.CutPrefix(pair, []byte(state.FingerprintVariable+"=")); ok {
			return string(value)
		}
	}
	return ""
}

// Restart queues a start or restart, and does not wait for it.
func (s *Client) Restart(ctx context.Context, name string) error {
	p := s.properties(ctx, name)
	// systemd loads a new unit by itself, and a reload takes it a while.
	stale := property[string](ctx, p, false, "LoadState") != "loaded" || property[bool](ctx, p, false, "NeedDaemonReload")
	// It does not notice a unit that has come to hide a package's.
	own := layout.Units + "/" + p.unit
	stale = stale || hostfs.Exists(own) != (property[string](ctx, p, false, "FragmentPath") == own)
	if p.err != nil {
		return p.err
	}
	if stale {
		if err := p.conn.ReloadContext(ctx); err != nil {
			return fmt.Errorf("reload systemd: %w", err)
		}
	}
	if err := hostfs.RemoveDurably(MarkFolder + "/" + name); err != nil {
		return err
	}
	if _, err := p.conn.RestartUnitContext(ctx, p.unit, "replace", nil); err != nil {
		return fmt.Errorf("start %s: %w", p.unit, err)
	}
	return nil
}

// RunOnce starts a transient unit, unless it is running already. systemd starts
// it again if it dies, and forgets it once it has succeeded.
func (s *Client) RunOnce(ctx context.Context, unit string, command ...string) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	_, err = conn.StartTransientUnitContext(ctx, unit, "fail", []dbus.Property{
		dbus.PropExecStart(command, true),
		{Name: "Restart", Value: godbus.MakeVariant("on-failure")},
		{Name: "CollectMode", Value: godbus.MakeVariant("inactive-or-failed")},
	}, nil)
	if refusedAs(err, "UnitExists") {
		return nil
	}
	return err
}

func refusedAs(err error, name string) bool {
	refusal, ok := errors.AsType[godbus.Error](err)
	return ok && refusal.Name == "org.freedesktop.systemd1."+name
}

// Reload makes systemd read its unit files again.
func (s *Client) Reload(ctx context.Context) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	return conn.ReloadContext(ctx)
}

func (s *Client) close() {
	if s.conn != nil {
		s.conn.Close()
	}
}

// Forget makes systemd drop a service whose file is gone, even if the service has failed.
func (s *Client) Forget(ctx context.Context, name string) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	_ = conn.ResetFailedUnitContext(ctx, name+".service") // fails if it is already unloaded
	return conn.ReloadContext(ctx)
}

// Age is how long a unit's process has run.
func (s *Client) Age(ctx context.Context, name string) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every kernel has this clock
	started := property[uint64](ctx, s.properties(ctx, name), true, "ExecMainStartTimestampMonotonic")
	return time.Duration(now.Nano()) - time.Duration(started)*time.Microsecond //nolint:gosec // no host is up for 2^63 ns
}

// job runs a start or stop to its end. A unit that does not exist is no error.
func (s *Client) job(
	ctx context.Context, unit string, queue func(*dbus.Conn, context.Context, string, string, chan<- string) (int, error),
) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	result := make(chan string, 1)
	if _, err := queue(conn, ctx, unit, "replace", result); err != nil {
		if refusedAs(err, "NoSuchUnit") {
			return nil
		}
		return fmt.Errorf("%s: %w", unit, err)
	}
	select {
	case outcome := <-result:
		if outcome != "done" {
			return fmt.Errorf("%s: systemd's job ended as %q", unit, outcome)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s: %w", unit, context.Cause(ctx))
	}
}

// Start starts a unit and waits until it has started. A unit that does not exist is no error.
func (s *Client) Start(ctx context.Context, unit string) error {
	return s.job(ctx, unit, (*dbus.Conn).StartUnitContext)
}

// Stop stops a unit and waits until it has stopped. A unit that does not exist is no error.
func (s *Client) Stop(ctx context.Context, unit string) error {
	return s.job(ctx, unit, (*dbus.Conn).StopUnitContext)
}

// Kill stops a unit after it has killed all of the unit's processes, also those that a plain stop would spare.
func (s *Client) Kill(ctx context.Context, unit string) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	_ = conn.KillUnitWithTarget(ctx, unit, dbus.All, int32(syscall.SIGKILL)) // fails if nothing runs
	if err := s.Stop(ctx, unit); err != nil {
		return err
	}
	_ = conn.ResetFailedUnitContext(ctx, unit) // fails if it is already unloaded
	return nil
}

// MainPID returns the ID of a service's process, or 0 if it has none or systemd does not answer.
func (s *Client) MainPID(ctx context.Context, name string) uint32 {
	return property[uint32](ctx, s.properties(ctx, name), true, "MainPID")
}

// Reboot queues a reboot of the host, and does not wait for it.
func (s *Client) Reboot(ctx context.Context) error {
	conn, err := s.connect(ctx)
	if err == nil {
		_, err = conn.StartUnitContext(ctx, "reboot.target", "replace-irreversibly", nil)
	}
	return err
}

// Log returns the end of a unit's journal.
func (*Client) Log(ctx context.Context, name string) ([]string, error) {
	out, err := command.Run(ctx, nil, "journalctl", "--unit", name+".service", "--lines", "400", "--output", "cat", "--no-pager", "--quiet")
	if err != nil {
		return nil, err
	}
	return logs.Excerpt(strings.Split(out, "\n")), nil
}

// MarkFolder is the folder with a mark for each of the user's units.
const MarkFolder = "/run/slipway-marks"

// mark is what is known of the latest run of one of the user's units.
type mark struct {
	Fingerprint string `json:"fingerprint"`
	Run         string `json:"run"`
	// Done says that its program has ended by itself, and succeeded.
	Done bool `json:"done"`
}

// Mark records the latest run of one of the user's units. systemd calls it after the unit's start and after its
// end, and describes the run in the environment.
func Mark(name string) error {
	done := os.Getenv("EXIT_CODE") == "exited" && os.Getenv("EXIT_STATUS") == "0"
	return hostfs.WriteRecord(MarkFolder, name, mark{os.Getenv(state.FingerprintVariable), os.Getenv("INVOCATION_ID"), done})
}

// markOf returns the zero value for a unit that has not run since the boot, or is not the user's.
func markOf(name string) mark {
	if found, _ := hostfs.ReadRecord[mark](MarkFolder, name); found != nil {
		return *found
	}
	return mark{}
}
