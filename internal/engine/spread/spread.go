// Package spread says where each host gets a blob, so that the workstation sends it once.
//
// The first host to ask gets it from the workstation, and the others wait. A host that has it serves two others at a
// time, so their number triples with each round. Hosts that fail at this drop out, and are sent all that they need.
package spread

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

const (
	// fanOut is how many hosts one host serves a blob to at once.
	fanOut = 2
	// patience is how long no transfer of a blob may end before the workstation sends another copy, in case a slow host has
	// the first. It grows on a slow link, where a second copy would only hold up the first.
	patience = 30 * time.Second
	// maxCopies is how many of one blob the workstation has under way.
	maxCopies = 2
	// giveUpAfter is how many hosts may be out of reach, with none reached, before a firewall is taken to be in all their ways.
	giveUpAfter = 3
)

// Spread is the state of one run. The zero value is ready.
type Spread struct {
	mu    sync.Mutex
	blobs map[string]*supply
	// apart has the hosts that have dropped out, and unreached those that could not be fetched from.
	apart, unreached map[netip.Addr]bool
	// works says that some host has fetched from another.
	works bool
	// slowest is the longest that any blob has taken to reach its first host.
	slowest time.Duration
	// changed is closed when a transfer ends.
	changed chan struct{}
}

// supply is what there is of one blob.
type supply struct {
	// free has an offer for each further host that its host can serve.
	free []agentapi.Offer
	// sending and fetching count the transfers from the workstation and from hosts.
	sending, fetching int
	// moved is when the last transfer ended, or the workstation began one.
	moved time.Time
	// arrived says that some host has got it.
	arrived bool
}

// Turn is one host's transfer of one blob.
type Turn struct {
	// From is nil if the workstation sends it.
	From *agentapi.Offer

	host  netip.Addr
	of    *supply
	began time.Time
}

// Includes says that a host still takes part.
func (s *Spread) Includes(host netip.Addr) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.includes(host)
}

func (s *Spread) includes(host netip.Addr) bool {
	return !s.apart[host] && (s.works || len(s.unreached) < giveUpAfter)
}

// Await returns the host's turn, which must be ended. It returns nil if the host has dropped out, or ctx has ended.
func (s *Spread) Await(ctx context.Context, host netip.Addr, digest string) *Turn {
	for {
		turn, changed := s.take(host, digest)
		if changed == nil {
			return turn
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second): // it may have stalled
		case <-changed:
		}
	}
}

// take returns a turn, or what to wait for, or neither for a host that has dropped out.
func (s *Spread) take(host netip.Addr, digest string) (*Turn, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blobs == nil {
		s.blobs, s.changed = map[string]*supply{}, make(chan struct{})
		s.apart, s.unreached = map[netip.Addr]bool{}, map[netip.Addr]bool{}
	}
	if s.blobs[digest] == nil {
		s.blobs[digest] = new(supply)
	}
	blob := s.blobs[digest]
	for len(blob.free) > 0 && s.unreached[blob.free[0].At.Addr()] {
		blob.free = blob.free[1:]
	}
	switch {
	case !s.includes(host):
		return nil, nil
	case len(blob.free) > 0:
		from := blob.free[0]
		blob.free, blob.fetching = blob.free[1:], blob.fetching+1
		return &Turn{&from, host, blob, time.Now()}, nil
	case blob.sending+blob.fetching == 0, time.Since(blob.moved) >= max(patience, 2*s.slowest) && blob.sending < maxCopies:
		blob.sending, blob.moved = blob.sending+1, time.Now()
		return &Turn{nil, host, blob, blob.moved}, nil
	}
	return nil, s.changed
}

// Succeed ends a turn with the host's own offer of the blob.
func (s *Spread) Succeed(turn *Turn, offer agentapi.Offer) {
	s.end(turn, func(blob *supply) {
		if !blob.arrived {
			blob.arrived, s.slowest = true, max(s.slowest, time.Since(turn.began))
		}
		s.works = s.works || turn.From != nil
		for range fanOut {
			blob.free = append(blob.free, offer)
		}
	})
}

// Decline ends the turn of a host that cannot keep a copy, and so drops out.
func (s *Spread) Decline(turn *Turn) {
	s.end(turn, func(*supply) { s.apart[turn.host] = true })
}

// Fail ends a turn whose transfer has failed. Neither of its ends is relied on again.
func (s *Spread) Fail(turn *Turn) {
	s.end(turn, func(*supply) {
		if s.apart[turn.host] = true; turn.From != nil {
			s.unreached[turn.From.At.Addr()] = true
		}
	})
}

// end frees the turn's source, and has the waiting hosts look again once the outcome is noted.
func (s *Spread) end(turn *Turn, note func(*supply)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	blob := turn.of
	if blob.moved = time.Now(); turn.From == nil {
		blob.sending--
	} else {
		blob.free, blob.fetching = append(blob.free, *turn.From), blob.fetching-1
	}
	note(blob)
	close(s.changed)
	s.changed = make(chan struct{})
}
