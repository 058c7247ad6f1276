package remote

import (
	"context"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/client/remote/sshconfig"
	"github.com/slipway-k8s/slipway/internal/lib/output"
)

// proxyGrace is how long a ProxyCommand has to end after SIGHUP, and its children to let go of its output.
const proxyGrace = time.Second

// proxyConn is the stdin and stdout of a ProxyCommand, which ends with it.
type proxyConn struct {
	net.Conn
	command string
	stderr  output.Tail
	hangUp  context.CancelFunc
}

func startProxy(command string) (*proxyConn, error) {
	ctx, hangUp := context.WithCancel(context.Background())
	near, far := net.Pipe()
	p := &proxyConn{Conn: near, command: command, hangUp: hangUp}
	// With exec, the signal reaches the command and not a shell that waits for it.
	cmd := sshconfig.Command(ctx, "exec "+command)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = far, &p.stderr, proxyGrace
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGHUP) }
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		hangUp()
		return nil, fmt.Errorf("start the ProxyCommand: %w", err)
	}
	go func() {
		_, _ = io.Copy(stdin, far)
		_ = stdin.Close()
		_, _ = io.Copy(io.Discard, far) // a writer must not wait for a command that reads no more
	}()
	go func() {
		_ = cmd.Wait() // its stderr says more than its status
		_ = far.Close()
	}()
	return p, nil
}

func (p *proxyConn) Close() error {
	p.hangUp()
	return p.Conn.Close()
}

// explain adds the command and its last words to err.
func (p *proxyConn) explain(err error) error {
	return fmt.Errorf("%w, through the ProxyCommand %q%s", err, p.command, quoted(lastLines(&p.stderr)))
}
