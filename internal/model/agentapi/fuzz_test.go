package agentapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/hashicorp/yamux"
)

func frames(values ...any) []byte {
	var out bytes.Buffer
	for _, v := range values {
		must(0, writeFrame(&out, v))
	}
	return out.Bytes()
}

// FuzzRequest has an agent without the lock read anything as a call, and then answer the next.
func FuzzRequest(f *testing.F) {
	for _, method := range []string{read.Name, write.Name, "other"} {
		f.Add(append(frames(request{Version, method, json.RawMessage(`"a"`), 4}), "body"...))
	}
	f.Add(frames(request{Version + 1, read.Name, json.RawMessage(`{}`), -1}))
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var req request
		malformed := readFrame(bytes.NewReader(data), &req) != nil
		if req.Method == Dial.Name {
			return // it would connect to any address
		}
		r := connect(t, func(_ context.Context, text string, call *Call) (string, error) {
			_, err := io.Copy(io.Discard, call.Body)
			return text, err
		})
		conn := must(r.client.session.OpenStream())
		must(0, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, _ = conn.Write(data) // the agent may hang up first
		must(0, conn.Close())
		var resp response
		switch err := readFrame(conn, &resp); {
		case errors.Is(err, yamux.ErrTimeout):
			t.Fatal("the helper neither answered nor hung up")
		case malformed == (err == nil):
			t.Errorf("malformed: %t, and the answer's error: %v", malformed, err)
		case resp.Result != nil && (req.Version != Version || req.Method != read.Name):
			t.Errorf("the helper ran %+v", req)
		}
		if got, err := read.Call(t.Context(), r.client, "next"); got != "next" {
			t.Errorf("the next call gave %q, %v", got, err)
		}
	})
}

// FuzzResponse has the CLI read anything as the answer to an observation.
func FuzzResponse(f *testing.F) {
	f.Add(frames(response{Progress: "a"}, response{Result: json.RawMessage(`{"system":{"addresses":["::1"]},"applied":{"kubernetes":"v1.34.3"}}`)}))
	f.Add(frames(response{Error: "no"}))
	f.Add([]byte("\x00\x00\x00\x09{}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		near, far := net.Pipe()
		client, agent := must(NewClient(near)), must(yamux.Server(far, sessionConfig()))
		defer client.Close()
		defer agent.Close()
		go func() {
			if conn, err := agent.AcceptStream(); err == nil && readFrame(conn, new(request)) == nil {
				_, _ = conn.Write(data) // the CLI may hang up first
				conn.Close()
			}
		}()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := Observe.CallWith(ctx, client, ObserveRequest{}, Extras{Progress: func(string) {}})
		if ctx.Err() != nil {
			t.Fatal("the call outlived its stream")
		}
		if readFrame(bytes.NewReader(data), new(response)) != nil && !errors.Is(err, ErrConnectionLost) {
			t.Errorf("a malformed frame gave %v", err)
		}
	})
}
