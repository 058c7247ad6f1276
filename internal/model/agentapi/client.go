package agentapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

// ErrConnectionLost is wrapped by the error of a call that got no answer.
var ErrConnectionLost = errors.New("connection lost")

// ErrUnreachable is wrapped by the error of a login that the network defeated, and
// that may be tried again. One that either side refused may not.
var ErrUnreachable = errors.New("unreachable")

// The error of a login wraps these to say how far it came.
var (
	// ErrJumpHost says that the login ended at a jump host, before the host itself was tried.
	ErrJumpHost = errors.New("the jump host failed")
	// ErrPortClosed comes with ErrUnreachable if the host itself turned the connection away.
	ErrPortClosed = errors.New("the SSH port is closed")
	// ErrHostKey says that the host's key is not trusted.
	ErrHostKey = errors.New("the host key is not trusted")
	// ErrLogin says that no SSH session came about, for this or any other reason.
	ErrLogin = errors.New("the login failed")
	// ErrSudo says that the user could log in, and cannot become root.
	ErrSudo = errors.New("sudo failed")
)

// Client is the CLI's end of a session. Calls may run at once.
type Client struct{ session *yamux.Session }

// NewClient starts a session on a stream that is past the greeting.
func NewClient(conn io.ReadWriteCloser) (*Client, error) {
	session, err := yamux.Client(conn, sessionConfig())
	if err != nil {
		return nil, err
	}
	return &Client{session}, nil
}

// Close ends the session, and with it the agent and its lock.
func (c *Client) Close() error { return c.session.Close() }

// Closed says whether the session has ended.
func (c *Client) Closed() bool { return c.session.IsClosed() }

// Done is closed when the session ends.
func (c *Client) Done() <-chan struct{} { return c.session.CloseChan() }

// Probe ends the session unless the agent answers a ping.
func (c *Client) Probe() {
	if _, err := c.session.Ping(); err != nil {
		_ = c.Close()
	}
}

// Extras are the optional parts of a call.
type Extras struct {
	Body     io.Reader
	BodySize int64
	// Progress receives text for people, and Milestone what a decision may rest on.
	Progress  func(string)
	Milestone func()
}

// Call runs the method on the agent.
func (m Method[Request, Result]) Call(ctx context.Context, c *Client, params Request) (Result, error) {
	return m.CallWith(ctx, c, params, Extras{})
}

// CallWith is Call with a body or a receiver for progress.
func (m Method[Request, Result]) CallWith(ctx context.Context, c *Client, params Request, extras Extras) (result Result, err error) {
	conn, err := c.exchange(ctx, m.Name, params, extras, &result)
	if err == nil {
		_ = conn.Close()
	}
	return result, err
}

// Download is CallWith for a method whose handler attaches something. A failure on
// the way may look like its end, so the result must say how long it is.
func (m Method[Request, Result]) Download(ctx context.Context, c *Client, params Request, extras Extras) (Result, io.ReadCloser, error) {
	var result Result
	conn, err := c.exchange(ctx, m.Name, params, extras, &result)
	if err != nil {
		return result, nil, err
	}
	return result, download{conn, context.AfterFunc(ctx, func() { conn.Close() })}, nil
}

type download struct {
	net.Conn
	stop func() bool
}

func (d download) Close() error {
	d.stop()
	return d.Conn.Close()
}

// DialContext opens a TCP connection from the host.
func (c *Client) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	return c.exchange(ctx, Dial.Name, address, Extras{}, &None{})
}

// exchange makes one call and decodes its answer into result. On success it leaves its stream open.
func (c *Client) exchange(ctx context.Context, method string, params any, extras Extras, result any) (net.Conn, error) {
	encoded, err := json.Marshal(params)
	if err != nil {
		return nil, err
	}
	raw, err := c.session.OpenStream()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConnectionLost, err)
	}
	conn := stream{raw}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	answer, err := converse(conn, request{Version, method, encoded, extras.BodySize}, extras)
	if !keep() {
		err = context.Cause(ctx)
	} else if err == nil {
		err = json.Unmarshal(answer, result)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func converse(conn stream, req request, extras Extras) (json.RawMessage, error) {
	if err := writeFrame(conn, req); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConnectionLost, err)
	}
	// The body goes out beside the wait for the answer, since an agent that
	// fails early stops reading it.
	sendFailed := make(chan error, 1)
	if extras.Body != nil {
		go func() {
			n, err := io.CopyBuffer(conn, io.LimitReader(extras.Body, extras.BodySize), make([]byte, min(256<<10, extras.BodySize+1)))
			if err == nil && n < extras.BodySize {
				err = io.ErrUnexpectedEOF
			}
			if err != nil {
				sendFailed <- err
				_ = conn.Close()
			}
		}()
	}
	for {
		var resp response
		if err := readFrame(conn, &resp); err != nil {
			select {
			case err = <-sendFailed:
				return nil, fmt.Errorf("upload: %w", err)
			default:
				return nil, fmt.Errorf("%w: %w", ErrConnectionLost, err)
			}
		}
		switch {
		case resp.Error != "":
			return nil, errors.New(resp.Error)
		case resp.Result != nil:
			return resp.Result, nil
		case resp.Milestone && extras.Milestone != nil:
			extras.Milestone()
		case !resp.Milestone && extras.Progress != nil:
			extras.Progress(resp.Progress)
		}
	}
}

// stream makes Close end pending reads and writes, as net.Conn promises;
// yamux's own only closes the sending side.
type stream struct{ *yamux.Stream }

func (s stream) Close() error {
	_ = s.SetDeadline(time.Now())
	return s.Stream.Close()
}
