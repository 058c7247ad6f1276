package virtualip

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

// arena is an etcd, and a clock that only the test moves.
type arena struct {
	now    time.Time
	lease  lease
	writes int
}

// bidder is a candidate with its own API server.
type bidder struct {
	candidate
	*arena
	fault error
	next  time.Time
}

func (b *bidder) ready(context.Context) error { return b.fault }

func (b *bidder) read(context.Context) (lease, error) { return b.lease, b.fault }

func (b *bidder) write(_ context.Context, l lease) (lease, error) {
	if b.fault != nil || l.version != b.lease.version {
		return lease{}, errors.Join(b.fault, errors.New("conflict"))
	}
	b.writes++
	b.lease = lease{l.holder, strconv.Itoa(b.writes)}
	return b.lease, nil
}

func TestOneHostHasTheAddressAndAnotherSoonAfterItsLoss(t *testing.T) {
	const election, promised = 2 * time.Second, 10 * time.Second
	for seed := range uint64(200) {
		random, a := rand.New(rand.NewPCG(seed, 0)), &arena{now: time.Unix(1, 0)}
		bidders := make([]*bidder, 3)
		for i := range bidders {
			b := &bidder{arena: a, next: a.now.Add(time.Duration(random.IntN(1000)) * time.Millisecond)}
			b.candidate = candidate{name: strconv.Itoa(i), store: b, now: func() time.Time { return a.now }}
			bidders[i] = b
		}
		pass := func(d time.Duration) (holder *bidder) {
			for end := a.now.Add(d); a.now.Before(end); a.now = a.now.Add(10 * time.Millisecond) {
				holder = nil
				for _, b := range bidders {
					if !a.now.Before(b.next) {
						// A round that fails has waited for its timeout.
						if b.next = a.now.Add(lookEvery); b.round(t.Context()) != nil {
							b.next = b.next.Add(requestTimeout)
						} else if b.holds() {
							b.next = a.now.Add(renewEvery)
						}
					}
					if b.holds() && holder != nil {
						t.Fatalf("seed %d: %s and %s both have the address", seed, holder.name, b.name)
					} else if b.holds() {
						holder = b
					}
				}
			}
			return holder
		}
		first := pass(2*time.Second + time.Duration(random.IntN(2000))*time.Millisecond)
		// The holder was etcd's leader too, so at first nobody gets an answer.
		for _, b := range bidders {
			b.fault = context.DeadlineExceeded
		}
		pass(election)
		for _, b := range bidders {
			if b != first {
				b.fault = nil
			}
		}
		second := pass(promised - election)
		if second == nil || second == first {
			t.Fatalf("seed %d: the address has not moved in %s", seed, promised)
		}
		if first.fault = nil; pass(promised) != second {
			t.Fatalf("seed %d: the first holder took the address back", seed)
		}
		second.resign(t.Context())
		if second.fault = errUnready; pass(2*lookEvery) == nil {
			t.Fatalf("seed %d: nobody took an address that was handed over", seed)
		}
	}
}
