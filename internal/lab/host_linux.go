package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

const sshPort = 22

// hostRunner is the supervisor's side of one host: its power and its cable.
type hostRunner struct {
	Host
	lab  *Lab
	log  *slog.Logger
	wire wire

	// mu is held for the whole of a change, and covers the fields below.
	mu        sync.Mutex
	installed bool
	cut       bool
	// boot is nil while the host is off.
	boot *boot
}

// boot is one run of a host's init.
type boot struct {
	init *os.Process
	// reaped is closed when the host has no process left.
	reaped chan struct{}
}

func (h *hostRunner) backend(port uint16) backend {
	return backend{netip.AddrPortFrom(h.Address, port), &h.wire}
}

func (h *hostRunner) check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.boot == nil {
		return fmt.Errorf("%s is stopped; start it with: slipway lab start --dir %q %s", h.Name, h.lab.Dir, h.Name)
	}
	return nil
}

func (h *hostRunner) start(ctx context.Context) error {
	h.mu.Lock()
	err := h.powerOn(ctx)
	h.mu.Unlock()
	if err != nil {
		return err
	}
	return h.awaitSSH(ctx)
}

func (h *hostRunner) stop(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.powerOff(ctx)
}

func (h *hostRunner) wipe(ctx context.Context) error {
	h.mu.Lock()
	err := h.powerOff(ctx)
	if err == nil {
		h.installed, h.cut = false, false
		err = h.powerOn(ctx)
	}
	h.mu.Unlock()
	if err != nil {
		return err
	}
	return h.awaitSSH(ctx)
}

func (h *hostRunner) setCut(cut bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cut = cut
	if h.boot == nil {
		return nil
	}
	return h.applyCut()
}

// applyCut makes the network agree with h.cut. The caller holds mu.
func (h *hostRunner) applyCut() error {
	if err := setPlugged(h.Host, !h.cut); err != nil {
		return err
	}
	h.wire.set(!h.cut)
	return nil
}

// powerOn boots the host unless it is on. The caller holds mu.
func (h *hostRunner) powerOn(ctx context.Context) error {
	if h.boot != nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if !h.installed {
		if err := h.lab.installDisk(ctx, h.Host); err != nil {
			return fmt.Errorf("install its disk: %w", err)
		}
		h.installed = true
	}
	init, err := h.lab.createContainer(ctx, h.Host)
	if err != nil {
		return errors.Join(err, h.lab.deleteContainer(ctx, h.Host))
	}
	b := &boot{init: init, reaped: make(chan struct{})}
	h.boot = b
	go func() {
		state, err := init.Wait()
		close(b.reaped)
		h.afterExit(ctx, b, err == nil && asksForReboot(state))
	}()

	if err := h.release(ctx, init.Pid); err != nil {
		return errors.Join(err, h.powerOff(ctx))
	}
	h.log.Info("booting")
	return nil
}

// release fits out a created container and lets its init run.
func (h *hostRunner) release(ctx context.Context, pid int) error {
	if err := makeCable(h.Host, pid); err != nil {
		return fmt.Errorf("make its network: %w", err)
	}
	if err := inNamespaces(pid, []string{"net", "mnt"}, shieldKernel); err != nil {
		return fmt.Errorf("shield the kernel's settings: %w", err)
	}
	if err := h.applyCut(); err != nil {
		return err
	}
	return run(h.lab.runc(ctx, "start", h.Name))
}

// powerOff kills the host unless it is off. The caller holds mu.
func (h *hostRunner) powerOff(ctx context.Context) error {
	if h.boot == nil {
		return nil
	}
	// The cable goes first: a host that loses power says goodbye to nobody.
	h.wire.set(false)
	if err := removeCable(h.Host); err != nil {
		return err
	}
	if err := h.boot.init.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	if err := h.lab.deleteContainer(ctx, h.Host); err != nil {
		return err
	}
	<-h.boot.reaped
	h.boot = nil
	h.log.Info("off")
	return nil
}

// asksForReboot reads how the kernel reports reboot(2) in a PID namespace: as
// init's death by SIGHUP. Halting and powering off show as SIGINT.
func asksForReboot(state *os.ProcessState) bool {
	status, ok := state.Sys().(syscall.WaitStatus)
	return ok && status.Signaled() && status.Signal() == syscall.SIGHUP
}

// afterExit deals with a host that went down by itself.
func (h *hostRunner) afterExit(ctx context.Context, b *boot, reboot bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.boot != b {
		return // powerOff ended it
	}
	err := h.powerOff(ctx)
	if err == nil && reboot {
		err = h.powerOn(ctx)
	}
	if err != nil {
		h.log.Error("failed after going down by itself", "reboot", reboot, "error", err)
	}
}

// awaitSSH waits for sshd's greeting, through any reboot. It leaves mu free,
// so that a host that hangs can still be stopped.
func (h *hostRunner) awaitSSH(ctx context.Context) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	greet := func() error { return readGreeting(ctx, netip.AddrPortFrom(h.Address, sshPort)) }
	err := await(ctx, "sshd", func() error {
		h.mu.Lock()
		b, cut := h.boot, h.cut
		h.mu.Unlock()
		switch {
		case b == nil:
			giveUp(errors.New("the host went down"))
			return errors.New("no answer")
		case cut:
			return inNamespaces(b.init.Pid, []string{"net"}, greet)
		}
		return greet()
	})
	if err != nil {
		return fmt.Errorf("%w%s", err, lastLines(h.lab.hostPath(h.Name, consoleFile)))
	}
	return nil
}

func readGreeting(ctx context.Context, address netip.AddrPort) error {
	// A new attempt is quicker than TCP's own repeat of a lost one.
	dialer := net.Dialer{Timeout: 250 * time.Millisecond}
	conn, err := dialer.DialContext(ctx, "tcp", address.String())
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetReadDeadline(time.Now().Add(10 * time.Second)); err != nil {
		return err
	}
	var greeting [4]byte
	if _, err := io.ReadFull(conn, greeting[:]); err != nil {
		return err
	}
	if string(greeting[:]) != "SSH-" {
		return fmt.Errorf("%s greets with %q", address, greeting)
	}
	return nil
}
