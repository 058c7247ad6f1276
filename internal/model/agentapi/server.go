package agentapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/hashicorp/yamux"
)

// Server is the agent's end of a session.
type Server struct {
	// Connect makes the connections of Dial.
	Connect func(ctx context.Context, network, address string) (net.Conn, error)

	locked   func() bool
	handlers map[string]handler
}

type handler func(ctx context.Context, params json.RawMessage, call *Call) (any, error)

// Call gives a handler the parts of a call beyond its request.
type Call struct {
	// Body is empty for a call without one.
	Body     io.Reader
	stream   io.Writer
	attached io.ReadCloser
}

// Progress tells the caller what the handler is waiting for.
func (c *Call) Progress(message string) {
	// A caller that has gone away is noticed through the handler's context.
	_ = writeFrame(c.stream, response{Progress: message})
}

// Milestone tells the caller that the work has passed the point which the method's comment names.
func (c *Call) Milestone() {
	_ = writeFrame(c.stream, response{Milestone: true}) // as for Progress
}

// Attach has the content sent after the handler's result, and then closed.
func (c *Call) Attach(content io.ReadCloser) { c.attached = content }

func (c *Call) sendAttached(failure error) {
	if c.attached == nil {
		return
	}
	defer c.attached.Close()
	if failure == nil {
		_, _ = io.Copy(c.stream, c.attached) // the caller finds it short
	}
}

// NewServer returns a server that runs methods that write only while locked
// says that the agent holds the host's lock.
func NewServer(locked func() bool) *Server {
	return &Server{Connect: new(net.Dialer).DialContext, locked: locked, handlers: map[string]handler{}}
}

// Handle sets the function that answers the method.
func (m Method[Request, Result]) Handle(s *Server, fn func(context.Context, Request) (Result, error)) {
	m.HandleCall(s, func(ctx context.Context, req Request, _ *Call) (Result, error) { return fn(ctx, req) })
}

// HandleCall is Handle for a function that reads a body or reports progress.
func (m Method[Request, Result]) HandleCall(s *Server, fn func(context.Context, Request, *Call) (Result, error)) {
	s.handlers[m.Name] = func(ctx context.Context, params json.RawMessage, call *Call) (any, error) {
		if m.Writes && !s.locked() {
			return nil, fmt.Errorf("%s needs the host's lock", m.Name)
		}
		var req Request
		if err := json.Unmarshal(params, &req); err != nil {
			return nil, fmt.Errorf("bad request for %s: %w", m.Name, err)
		}
		return fn(ctx, req, call)
	}
}

// Serve answers calls until the connection ends. It then cancels those under
// way and waits for them, so that the lock outlives every write.
func (s *Server) Serve(ctx context.Context, conn io.ReadWriteCloser) error {
	session, err := yamux.Server(conn, sessionConfig())
	if err != nil {
		return err
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Closing the session can block on a peer that has gone silent.
	context.AfterFunc(ctx, func() { _ = session.Close() })
	for {
		raw, err := session.AcceptStreamWithContext(ctx)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		calls.Go(func() { s.serveCall(ctx, stream{raw}) })
	}
}

func (s *Server) serveCall(ctx context.Context, conn stream) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var req request
	if err := readFrame(conn, &req); err != nil {
		return
	}
	handle, known := s.handlers[req.Method]
	switch {
	case req.Version != Version:
		answer(conn, nil, fmt.Errorf("slipway speaks protocol %d and slipway-node %d: install both from one release", req.Version, Version))
	case req.Method == Dial.Name:
		s.tunnel(ctx, conn, req.Params)
	case !known:
		answer(conn, nil, fmt.Errorf("slipway-node has no method %q: install it from the same release as slipway", req.Method))
	default:
		if req.BodySize == 0 {
			// Nothing more is sent, so the read ends when the caller gives up.
			go func() {
				_, _ = conn.Read(make([]byte, 1))
				cancel()
			}()
		}
		call := &Call{Body: io.LimitReader(conn, req.BodySize), stream: conn}
		result, err := handle(ctx, req.Params, call)
		answer(conn, result, err)
		call.sendAttached(err)
	}
}

func answer(w io.Writer, result any, err error) {
	var resp response
	if err == nil {
		resp.Result, err = json.Marshal(result)
	}
	if err != nil {
		resp = response{Error: err.Error()}
	}
	_ = writeFrame(w, resp) // nobody is left to tell
}

func (s *Server) tunnel(ctx context.Context, conn stream, params json.RawMessage) {
	var address string
	if err := json.Unmarshal(params, &address); err != nil {
		answer(conn, nil, err)
		return
	}
	target, err := s.Connect(ctx, "tcp", address)
	answer(conn, None{}, err)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(target, conn)
		_ = target.Close()
	}()
	_, _ = io.Copy(conn, target)
}
