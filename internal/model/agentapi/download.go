package agentapi

import (
	"context"
	"encoding/json"
	"io"
	"net"
)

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

// Download is CallWith for a method whose handler attaches something. A failure on
// the way may look like its end, so the result must say how long it is.
func (m Method[Request, Result]) Download(ctx context.Context, c *Client, params Request, extras Extras) (Result, io.ReadCloser, error) {
	var result Result
	conn, raw, err := c.exchange(ctx, m.Name, params, extras)
	if err != nil {
		return result, nil, err
	}
	if err := json.Unmarshal(raw, &result); err != nil {
		conn.Close()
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
