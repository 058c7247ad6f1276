package remote

import (
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	keepaliveRequest = "keepalive@openssh.com"
	defaultKeepalive = 10 * time.Second
	// maxSilences is how many keepalives in a row may go unanswered.
	maxSilences = 3
)

// watchedConn notes that something has arrived. Any byte is a sign of life: on a
// slow link, the answer to a keepalive queues behind an upload.
type watchedConn struct {
	net.Conn
	heard atomic.Bool
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.heard.Store(true)
	return n, err
}

// keepAlive keeps a quiet connection known to firewalls, and closes one whose
// peer has gone silent. It returns when the connection ends.
func keepAlive(client *ssh.Client, conn *watchedConn, interval time.Duration) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = client.Wait()
	}()
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for silences := 0; ; {
		select {
		case <-ended:
			return
		case <-tick.C:
		}
		switch {
		case conn.heard.Swap(false):
			silences = 0
		case silences == maxSilences:
			_ = client.Close()
		default:
			silences++
			go func() { _, _, _ = client.SendRequest(keepaliveRequest, true, nil) }()
		}
	}
}
