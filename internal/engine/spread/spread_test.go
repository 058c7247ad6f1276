package spread

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

const (
	hosts = 100
	// A copy from the workstation takes sendTime, and one from a host takes fetchTime, as does a failure.
	sendTime, fetchTime = 10 * time.Second, time.Second
	// spreading is five rounds for each of three blobs, which reach 243 hosts.
	spreading = 15 * fetchTime
)

// network numbers its hosts from 0, in the order in which they ask.
type network struct {
	slow    func(host byte) bool
	blocked func(from, to byte) bool
	// full hosts cannot keep a copy.
	full func(host byte) bool
	// lag is added to each copy from the workstation.
	lag time.Duration
}

// play gives three blobs to every host. It returns the copies that the workstation has sent, and when the last host that is not slow had all.
func (n network) play(t *testing.T) (copies int64, took time.Duration) {
	var s Spread
	var sent atomic.Int64
	var all, quick sync.WaitGroup
	began := time.Now()
	for host := range byte(hosts) {
		addr, isSlow := netip.AddrFrom4([4]byte{192, 0, 2, host}), n.slow != nil && n.slow(host)
		group, delay := &quick, time.Duration(0)
		if isSlow {
			group, delay = &all, time.Hour
		}
		group.Go(func() {
			for _, digest := range []string{"a", "b", "c"} {
				turn, offer := s.Await(t.Context(), addr, digest), agentapi.Offer{At: netip.AddrPortFrom(addr, 1)}
				if turn != nil && n.full != nil && n.full(host) {
					s.Decline(turn)
					turn = nil
				}
				fetches := turn != nil && turn.From != nil
				if fetches {
					if time.Sleep(fetchTime + delay); n.blocked != nil && n.blocked(turn.From.At.Addr().As4()[3], host) {
						s.Fail(turn)
						turn, fetches = nil, false
					}
				}
				if !fetches {
					sent.Add(1)
					time.Sleep(sendTime + n.lag + delay)
				}
				if turn != nil {
					s.Succeed(turn, offer)
				}
			}
		})
		synctest.Wait()
	}
	quick.Wait()
	took = time.Since(began)
	all.Wait()
	return sent.Load(), took
}

// The bounds hold in whichever order waiting hosts take their turns.
func TestTheWorkstationsCopiesAndTheTime(t *testing.T) {
	for name, want := range map[string]struct {
		network
		copies int64
		within time.Duration
	}{
		"each blob is sent once":      {network{}, 3, 3*sendTime + spreading},
		"a slow first host is passed": {network{slow: func(host byte) bool { return host == 0 }}, 4, patience + 3*sendTime + spreading},
		// Only the first blob gets a second copy.
		"a slow link is no slow host":           {network{lag: time.Minute}, 4, 3*(sendTime+time.Minute) + spreading},
		"a full host costs only its own copies": {network{full: func(host byte) bool { return host == 1 }}, 3 + 3, 3*sendTime + spreading},
		// Two hosts try it and drop out, and what went to it first is sent again.
		"one host admits no other": {network{blocked: func(from, _ byte) bool { return from == 0 }}, 3 + 2*3 + 3, 6*sendTime + spreading},
		// It drops out, and the host that it has tried is given up too.
		"one host reaches no other":           {network{blocked: func(_, to byte) bool { return to == 50 }}, 3 + 3 + 3, 6*sendTime + spreading},
		"a firewall everywhere is soon known": {network{blocked: func(_, _ byte) bool { return true }}, 3 * hosts, 6*sendTime + spreading},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if copies, took := want.play(t); copies > want.copies || took > want.within {
					t.Errorf("%d copies in %s, want at most %d in %s", copies, took, want.copies, want.within)
				}
			})
		})
	}
}
