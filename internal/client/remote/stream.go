package remote

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// exitGrace is how long the exit status may lag behind the end of the output.
const exitGrace = 5 * time.Second

// stream is the node agent's stdin and stdout. It owns the connection.
type stream struct {
	*process
	client *ssh.Client
	closed atomic.Bool
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.stdout.Read(p)
	if err != nil {
		err = s.explain(io.EOF)
	}
	return n, err
}

func (s *stream) Write(p []byte) (int, error) {
	n, err := s.stdin.Write(p)
	if err != nil {
		err = s.explain(io.ErrClosedPipe)
	}
	return n, err
}

// Close closes the socket and sends nothing. sshd then closes the node agent's stdin.
func (s *stream) Close() error {
	s.closed.Store(true)
	if err := s.client.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

// explain says why the stream ended, or returns clean if the node agent exited with 0.
func (s *stream) explain(clean error) error {
	select {
	case <-s.done:
	case <-time.After(exitGrace):
		return errors.New("the node agent closed its output" + quoted(s.lastWords()))
	}
	if s.closed.Load() {
		return net.ErrClosed
	}
	err := s.wait()
	if _, ok := errors.AsType[*exitError](err); ok {
		return fmt.Errorf("the node agent stopped: %w", err)
	}
	return cmp.Or(err, clean)
}
