//go:build e2e

package rig

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
)

// Relay passes connections on to a port on loopback, and can cut them.
type Relay struct {
	Port  int
	conns sync.Map
	sent  tally
}

// Sent counts the bytes that have gone toward the port.
func (relay *Relay) Sent() int64 { return relay.sent.Load() }

type tally struct{ atomic.Int64 }

func (t *tally) Write(p []byte) (int, error) {
	t.Add(int64(len(p)))
	return len(p), nil
}

// StartRelay listens until the test ends.
func (r *Rig) StartRelay(to int) *Relay {
	r.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.NoError(err)
	relay := &Relay{Port: listener.Addr().(*net.TCPAddr).Port}
	r.Cleanup(func() {
		_ = listener.Close()
		relay.Cut()
	})
	pass := func(dst net.Conn, src io.Reader) {
		defer dst.Close()
		_, _ = io.Copy(dst, src)
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			relay.conns.Store(near, nil)
			if far, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", to)); err != nil {
				_ = near.Close()
			} else {
				go pass(near, far)
				go pass(far, io.TeeReader(near, &relay.sent))
			}
		}
	}()
	return relay
}

// Cut ends the connections that there are. New ones still pass.
func (relay *Relay) Cut() {
	for conn := range relay.conns.Range {
		_ = conn.(net.Conn).Close()
	}
}

// CutAt runs a Slipway command, and cuts the relay as soon as it has printed text.
func (r *Rig) CutAt(relay *Relay, text string, args ...string) Result {
	r.Helper()
	var stderr strings.Builder
	stdout := &tripwire{text: text, trip: sync.OnceFunc(relay.Cut)}
	cmd := r.command(r.ctx, programs.slipway, args...)
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	err := cmd.Run()
	return r.remember(r.result(cmd, err, stdout.seen.String(), stderr.String()))
}

type tripwire struct {
	seen strings.Builder
	text string
	trip func()
}

func (w *tripwire) Write(p []byte) (int, error) {
	if w.seen.Write(p); strings.Contains(w.seen.String(), w.text) {
		w.trip()
	}
	return len(p), nil
}
