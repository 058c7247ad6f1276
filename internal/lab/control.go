package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
)

// verb is something that the supervisor does to a host.
type verb string

const (
	verbStart verb = "start"
	verbStop  verb = "stop"
	verbWipe  verb = "wipe"
	verbCut   verb = "cut"
	verbHeal  verb = "heal"
	// verbCheck fails unless the host is running.
	verbCheck verb = "check"
)

// A connection to the control socket carries one request and its response.
type (
	request struct {
		Verb verb   `json:"verb"`
		Host string `json:"host"`
	}
	response struct {
		Error string `json:"error,omitempty"`
	}
)

// Start boots a host unless it is running, and waits until its sshd answers.
func (l *Lab) Start(ctx context.Context, host string) error { return l.ask(ctx, verbStart, host) }

// Stop cuts a host's power.
func (l *Lab) Stop(ctx context.Context, host string) error { return l.ask(ctx, verbStop, host) }

// Wipe brings a host back up blank and connected, with the SSH host key that it had.
func (l *Lab) Wipe(ctx context.Context, host string) error { return l.ask(ctx, verbWipe, host) }

// Cut takes a host off the network until Heal or Wipe. The host keeps running.
func (l *Lab) Cut(ctx context.Context, host string) error { return l.ask(ctx, verbCut, host) }

// Heal undoes Cut.
func (l *Lab) Heal(ctx context.Context, host string) error { return l.ask(ctx, verbHeal, host) }

func (l *Lab) ask(ctx context.Context, v verb, host string) error {
	if _, err := l.Host(host); err != nil {
		return err
	}
	var conn net.Conn
	err := l.withControlAddress(func(address string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", address)
		return err
	})
	if err != nil {
		return cmp.Or(ctx.Err(), l.notRunning())
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var answer response
	if err = json.NewEncoder(conn).Encode(request{v, host}); err == nil {
		err = json.NewDecoder(conn).Decode(&answer)
	}
	switch {
	case err != nil:
		return cmp.Or(ctx.Err(), l.notRunning())
	case answer.Error != "":
		return errors.New(answer.Error)
	}
	return nil
}

func (l *Lab) notRunning() error {
	return fmt.Errorf("the lab in %s is not running: its supervisor has ended%s", l.Dir, lastLines(l.state(logFile)))
}

// withControlAddress calls use with a name of the control socket that fits a
// socket address, however long the folder's path is.
func (l *Lab) withControlAddress(use func(address string) error) error {
	dir, err := os.Open(l.state())
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fdPath(dir) + "/" + controlSocket)
}

// fdPath is a short name of an open file, free of special characters.
func fdPath(f *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", f.Fd()) }
