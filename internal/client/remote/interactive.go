package remote

import (
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// Session is a login of a person's own: as the user, with neither sudo nor the node agent.
type Session struct {
	client  *ssh.Client
	session *ssh.Session
	host    hop
}

// Open logs in to target. Every question has been asked when it returns.
func (d *Dialer) Open(ctx context.Context, target clusterfile.SSH) (*Session, error) {
	return reach(ctx, d, target, func(client *ssh.Client, host hop) (*Session, error) {
		session, err := await(ctx, client.NewSession)
		if err != nil {
			return nil, fmt.Errorf("open a session: %w", err)
		}
		return &Session{client, session, host}, nil
	})
}

// RequestTerminal must come before Run.
func (s *Session) RequestTerminal(kind string, width, height int) error {
	if err := s.session.RequestPty(kind, height, width, nil); err != nil {
		return s.host.blame(fmt.Errorf("the server gives no terminal: %w", err))
	}
	return nil
}

// Resize tells the terminal its new size.
func (s *Session) Resize(width, height int) {
	_ = s.session.WindowChange(height, width) // Run reports a lost connection
}

// Run gives command to the login shell, or starts that if it is empty, and returns
// its exit status. The session ends with it.
func (s *Session) Run(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) (status int, err error) {
	defer s.client.Close()
	s.session.Stdout, s.session.Stderr = stdout, stderr
	input, err := s.session.StdinPipe()
	switch {
	case err != nil:
	case command == "":
		err = s.session.Shell()
	default:
		err = s.session.Start(command)
	}
	if err != nil {
		return 0, s.host.blame(fmt.Errorf("start the command: %w", err))
	}
	go func() {
		_, _ = io.Copy(input, stdin) // a command need not read all of it
		_ = input.Close()
	}()
	_, err = await(ctx, func() (struct{}, error) { return struct{}{}, s.session.Wait() })
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	if _, ok := errors.AsType[*ssh.ExitMissingError](err); ok {
		err = errors.New("the connection was lost")
	}
	if err != nil {
		return 0, s.host.blame(err)
	}
	return 0, nil
}
