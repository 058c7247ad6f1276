package remote

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// agentTimeout bounds listing the keys: the socket of a forwarded agent whose
// other end is gone accepts connections and never answers.
const agentTimeout = 3 * time.Second

// agents are the user's, by their sockets. The zero value is ready.
type agents struct{ bySocket sync.Map }

func (a *agents) list(socket string) ([]ssh.Signer, error) {
	one, _ := a.bySocket.LoadOrStore(socket, &sshAgent{socket: socket})
	return one.(*sshAgent).list()
}

func (a *agents) close() {
	for _, one := range a.bySocket.Range {
		one.(*sshAgent).close()
	}
}

// sshAgent is contacted on first use.
type sshAgent struct {
	socket string // empty if there is none

	once    sync.Once
	signers []ssh.Signer
	err     error

	mu     sync.Mutex // covers conn and closed
	conn   net.Conn
	closed bool
}

// list returns the agent's keys as they were at the first call.
func (a *sshAgent) list() ([]ssh.Signer, error) {
	a.once.Do(func() {
		if a.socket == "" {
			return
		}
		if a.signers, a.err = a.connect(); a.err != nil {
			a.err = fmt.Errorf("the agent does not answer: %w", a.err)
		}
	})
	return a.signers, a.err
}

func (a *sshAgent) connect() ([]ssh.Signer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), agentTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", a.socket)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	a.conn = conn
	if a.closed {
		_ = conn.Close()
	}
	a.mu.Unlock()
	return await(ctx, agent.NewClient(conn).Signers)
}

func (a *sshAgent) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	if a.conn != nil {
		_ = a.conn.Close()
	}
}
