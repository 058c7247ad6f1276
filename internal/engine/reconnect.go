package engine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

const (
	// reconnectTimeout outlasts an agent that did not hear of the cut, and keeps
	// its lock until its heartbeat fails.
	reconnectTimeout  = time.Minute
	reconnectInterval = 500 * time.Millisecond
)

func (c *connection) cut() bool { return c.err == nil && c.client.Closed() }

// cut lists the connections that were made and have ended.
func (s *Session) cut() []*connection {
	var cut []*connection
	for _, c := range s.hosts {
		if c.cut() {
			cut = append(cut, c)
		}
	}
	slices.SortFunc(cut, func(a, b *connection) int { return a.node.IP().Compare(b.node.IP()) })
	return cut
}

func (s *Session) connected(addr netip.Addr) bool {
	client, err := s.client(addr)
	return err == nil && !client.Closed()
}

// reconnect logs in to hosts again and takes their locks. Nothing may be running.
// A host that does not come back becomes an unknown fact. The error is for one whose
// lock is held.
func (s *Session) reconnect(ctx context.Context, cut []*connection) error {
	s.gateway.close() // its clients dial through the old agents
	bounded(slices.Values(cut), func(c *connection) {
		if err := s.relock(ctx, c); err != nil {
			_ = c.client.Close()
			c.err = fmt.Errorf("the connection was lost, and could not be made again: %w", err)
		}
	})
	for _, c := range cut {
		if errors.Is(c.err, ErrLocked) {
			return c.err
		}
	}
	return context.Cause(ctx)
}

// relock retries only after a network failure, so that a refused password is not sent twice.
func (s *Session) relock(ctx context.Context, c *connection) error {
	var obstacle string
	err := wait.For(ctx, reconnectInterval, reconnectTimeout, func(string) {}, func(ctx context.Context) (string, error) {
		if c.client.Closed() {
			obstacle = ""
			client, err := s.dialer.Dial(ctx, c.node)
			if errors.Is(err, agentapi.ErrUnreachable) {
				return err.Error(), nil
			} else if err != nil {
				return "", err
			}
			c.client = client
		}
		other, err := agentapi.Lock.Call(ctx, c.client, s.holder)
		switch {
		case errors.Is(err, agentapi.ErrConnectionLost):
			return err.Error(), nil
		case other == nil:
			return "", err
		}
		obstacle = c.heldBy(*other)
		return obstacle, nil
	})
	if errors.Is(err, wait.ErrTimeout) && obstacle != "" {
		return fmt.Errorf("%w: %s", ErrLocked, obstacle)
	}
	return err
}

// rollCall ends each connection whose agent does not answer a ping. A host that loses power closes
// nothing, and its Node stays Ready for most of a minute. A ping costs what one heartbeat does, so
// every host can be asked where only a few can be observed.
func (s *Session) rollCall(ctx context.Context) {
	var agents []*agentapi.Client
	for _, c := range s.hosts {
		if c.err == nil {
			agents = append(agents, c.client)
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		bounded(slices.Values(agents), (*agentapi.Client).Probe)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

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
