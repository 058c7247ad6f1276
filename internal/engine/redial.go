package engine

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

const (
	// dialGrace is how long Redial waits for a login. A slower login is picked up by a later call.
	dialGrace = time.Second
	// refusedBackOff keeps a refused login from locking the account.
	refusedBackOff = 20 * time.Second
)

type dialed struct {
	client *agentapi.Client
	err    error
}

// Redial logs in again to the hosts that have no connection, in the background, so that a dead
// one delays nothing. It is for a session that outlives its hosts' reboots, between two locks.
func (s *Session) Redial(ctx context.Context) {
	grace, cancel := context.WithTimeout(ctx, dialGrace)
	defer cancel()
	if time.Since(s.renewed) > sessionLifetime/4 {
		s.renewed = time.Now()
		s.gateway.close() // its clients get new certificates
	}
	var fresh []*connection
	for _, c := range s.hosts {
		if c.cut() {
			c.err = agentapi.ErrConnectionLost
			s.gateway.close() // its clients dial through the old agent
		}
		if c.err != nil && c.dialing == nil && time.Now().After(c.notBefore) && s.looksAt(c) {
			result := make(chan dialed, 1)
			c.dialing, fresh = result, append(fresh, c)
			go func() {
				var client *agentapi.Client
				err := inSlot(ctx, s.logins, func() (err error) {
					client, err = s.dialer.Dial(ctx, c.node)
					return err
				})
				result <- dialed{client, err}
			}()
		}
	}
	for _, c := range fresh {
		select {
		case result := <-c.dialing:
			s.adopt(c, result)
		case <-grace.Done():
		}
	}
	for _, c := range s.hosts {
		select {
		case result := <-c.dialing:
			s.adopt(c, result)
		default:
		}
	}
}

// LoggedIn says that the last login to a host succeeded, and is not known to have been cut.
func (s *Session) LoggedIn(addr netip.Addr) bool {
	_, err := s.client(addr)
	return err == nil
}

func (s *Session) adopt(c *connection, result dialed) {
	c.client, c.err, c.dialing = result.client, result.err, nil
	if c.err == nil {
		s.gateway.close()
	} else if !errors.Is(c.err, agentapi.ErrUnreachable) {
		c.notBefore = time.Now().Add(refusedBackOff)
	}
}

// abandonDial closes the connection that a login under way may yet make.
func (c *connection) abandonDial() {
	if pending := c.dialing; pending != nil {
		go func() {
			if result := <-pending; result.err == nil {
				_ = result.client.Close() // it was never used
			}
		}()
	}
}
