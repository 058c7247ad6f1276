package podnet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"

	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// The daemon's socket, and what the CNI plugin and the agent ask of it there, in JSON over HTTP.
const (
	socketPath = runDir + "/socket"
	admitCall  = "/admit"
	pathsCall  = "/paths"
)

var errNoDaemon = errors.New(layout.PodNetworkUnit + " does not answer")

func listenOnSocket(ctx context.Context) (net.Listener, error) {
	if err := errors.Join(os.MkdirAll(runDir, 0o700), os.RemoveAll(socketPath)); err != nil {
		return nil, err
	}
	return new(net.ListenConfig).Listen(ctx, "unix", socketPath)
}

func handle[Request, Result any](mux *http.ServeMux, path string, answer func(context.Context, Request) (Result, error)) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var request Request
		var result Result
		err := json.NewDecoder(r.Body).Decode(&request)
		if err == nil {
			result, err = answer(r.Context(), request)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(result) // the caller has gone
	})
}

func askDaemon(ctx context.Context, path string, request, result any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socketPath)
	}}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoDaemon, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		refusal, err := io.ReadAll(resp.Body)
		return errors.Join(errors.New(string(bytes.TrimSpace(refusal))), err)
	}
	return json.NewDecoder(resp.Body).Decode(result)
}
