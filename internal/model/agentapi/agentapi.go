// Package agentapi is the protocol between the CLI and slipway-node.
//
// After the agent's greeting, the SSH channel carries a yamux session with one
// stream for each call. The caller sends one frame and then the call's body, if
// it has one. The agent answers with any number of progress frames and one
// final frame, and then what it attaches, if anything. A frame is JSON behind its
// length as four big-endian bytes, and has at most 64 MiB.
//
// Observe returns all of a host's facts in one round trip. The host's lock is a
// flock that ends with the agent, and the session's keep-alive ends an agent whose
// CLI has gone.
package agentapi

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

// Greeting is the agent's first output. What comes before it is the noise of
// a login.
const Greeting = "slipway-node ready\n"

// Version is the protocol's version. Each call carries it.
const Version = 1

const maxFrame = 64 << 20

// Method ties a call's name to the types of its request and result.
type Method[Request, Result any] struct {
	Name string
	// Writes says that the agent refuses the call unless it holds the lock.
	Writes bool
}

type request struct {
	Version  int             `json:"version"`
	Method   string          `json:"method"`
	Params   json.RawMessage `json:"params"`
	BodySize int64           `json:"bodySize,omitempty"`
}

type response struct {
	Progress  string          `json:"progress,omitempty"`
	Milestone bool            `json:"milestone,omitempty"`
	Error     string          `json:"error,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
}

func writeFrame(w io.Writer, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if len(data) > maxFrame {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", len(data), maxFrame)
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	return err
}

func readFrame(r io.Reader, v any) error {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > maxFrame {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", size, maxFrame)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}

// sessionConfig serves both ends. Its keep-alive is the lock's heartbeat: a
// agent whose CLI stops answering exits, and its lock goes with it.
func sessionConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval = 5 * time.Second
	config.ConnectionWriteTimeout = 30 * time.Second
	config.MaxStreamWindowSize = 2 << 20
	config.LogOutput = io.Discard
	return config
}
