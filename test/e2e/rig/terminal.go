//go:build e2e

package rig

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/test/fakes/outputtest"
)

// Terminal is a Slipway command that runs on a pseudo-terminal.
type Terminal struct {
	rig    *Rig
	cmd    *exec.Cmd
	master *os.File
	// screen is all that was written to the terminal, escape sequences included.
	screen outputtest.Buffer
	// hungUp is closed once all of the command's output is on the screen.
	hungUp chan struct{}
}

// OnTerminal starts a Slipway command. The end of the test kills it.
func (r *Rig) OnTerminal(args ...string) *Terminal {
	r.Helper()
	master, slave := r.openTerminal()
	defer slave.Close()
	cmd := r.WithEnv("TERM=xterm").command(r.ctx, programs.slipway, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr.Setctty = true
	r.NoError(cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Kill() // both fail if Wait has seen it end
		_ = cmd.Wait()
	})
	t := &Terminal{rig: r, cmd: cmd, master: master, hungUp: make(chan struct{})}
	go func() {
		defer close(t.hungUp)
		_, _ = io.Copy(&t.screen, master) // ends with EIO when the command does
	}()
	return t
}

func (r *Rig) openTerminal() (master, slave *os.File) {
	r.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	r.NoError(err)
	r.Cleanup(func() { _ = master.Close() })
	fd := int(master.Fd())
	r.NoError(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	r.NoError(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 120}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	r.NoError(err)
	slave, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	r.NoError(err)
	return master, slave
}

// Await waits until the text has been shown.
func (t *Terminal) Await(text string) {
	t.rig.Helper()
	t.rig.Eventually(fmt.Sprintf("%q on the terminal", text), func() error {
		ended := false
		select {
		case <-t.hungUp:
			ended = true
		default:
		}
		shown := t.screen.String()
		if strings.Contains(shown, text) {
			return nil
		}
		if ended {
			t.rig.Fatalf("the command ended without showing %q:\n%s", text, shown)
		}
		return fmt.Errorf("it shows:\n%s", shown)
	})
}

// Answer types a line.
func (t *Terminal) Answer(line string) {
	t.rig.Helper()
	_, err := fmt.Fprintln(t.master, line)
	t.rig.NoError(err)
}

// Wait returns when the command has ended. All that it showed is in Stdout.
func (t *Terminal) Wait() Result {
	t.rig.Helper()
	err := t.cmd.Wait()
	<-t.hungUp
	return t.rig.remember(t.rig.result(t.cmd, err, t.screen.String(), ""))
}

// Shown is all that the command has printed so far.
func (t *Terminal) Shown() string { return t.screen.String() }

// Interrupt types Ctrl-C.
func (t *Terminal) Interrupt() {
	t.rig.Helper()
	_, err := t.master.WriteString("\x03")
	t.rig.NoError(err)
}
