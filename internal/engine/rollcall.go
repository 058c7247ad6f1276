package engine

import (
	"context"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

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

// focusOnAbsent adds the hosts that have no connection to those that are looked at.
func (s *Session) focusOnAbsent() {
	for addr, c := range s.hosts {
		if !s.connected(addr) && !s.looksAt(c) {
			s.focus = append(s.focus, addr)
		}
	}
}
