// Package datapath sends real traffic to pods, Services and cluster DNS, from a probe
// that sits on the pod network as a pod does, or from the host.
package datapath

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/wait"
)

const (
	// Timeout is how long a path may stay silent on an idle host.
	Timeout = 3 * time.Second
	// A path is tried on several connections, since one may lose a packet or go to an endpoint that has just left.
	attempts = 8
	stagger  = 300 * time.Millisecond
)

// Source is where traffic starts.
type Source interface {
	Dial(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error)
}

// Host is the host's own network. Without an Address, the routes choose one.
type Host struct{ Address netip.Addr }

// Dial connects from the calling thread's network. Address counts only for UDP.
func (h Host) Dial(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error) {
	var dialer net.Dialer
	if h.Address.IsValid() {
		dialer.LocalAddr = net.UDPAddrFromAddrPort(netip.AddrPortFrom(h.Address, 0))
	}
	return dialer.DialContext(ctx, network, to.String())
}

// ErrSilent is the failure of a path on which nothing comes back.
var ErrSilent = errors.New("no answer")

// ErrTooBig is the failure of a path that carries only small packets.
var ErrTooBig = errors.New("no answer to full-size packets")

// AnswerError is the failure of a path that works, but leads to the wrong thing.
type AnswerError string

func (e AnswerError) Error() string { return string(e) }

// Try succeeds as soon as one attempt does. The next begins when the last has failed or is slow.
// Of several failures it returns the one that came furthest.
func Try(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := wait.Slowdown(wait.OnThisHost).WithTimeout(ctx, Timeout)
	defer cancel()
	results, failure := make(chan error, attempts), ErrSilent
	for begun, ended := 0, 0; ; {
		var slow <-chan time.Time
		if begun < attempts && ctx.Err() == nil {
			begun, slow = begun+1, time.After(stagger)
			go func() { results <- attempt(ctx) }()
		} else if ended == begun {
			return failure
		}
		select {
		case <-slow:
		case err := <-results:
			if ended++; err == nil {
				return nil
			}
			if err = plain(err); progress(err) > progress(failure) {
				failure = err
			}
		}
	}
}

// plain leaves out the local port and other details, which differ from one attempt to the next.
func plain(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if silent(err) {
		return ErrSilent
	}
	return err
}

func silent(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

func progress(err error) int {
	switch {
	case errors.As(err, new(AnswerError)), errors.Is(err, ErrTooBig):
		return 2
	case errors.Is(err, ErrSilent):
		return 0
	}
	return 1
}

// talk runs a conversation on a new connection, which ends with ctx.
func talk(ctx context.Context, from Source, network string, to netip.AddrPort, converse func(net.Conn) error) error {
	conn, err := from.Dial(ctx, network, to)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	return converse(conn)
}

// atFullSize names a silence that followed small packets which had been answered.
func atFullSize(err error) error {
	if silent(err) {
		return ErrTooBig
	}
	return err
}

// maxPacket is the most that IP can carry.
const maxPacket = 1<<16 - 1

// exchange sends a datagram, and returns the answer.
func exchange(conn net.Conn, request []byte, room int) ([]byte, error) {
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	answer := make([]byte, room)
	n, err := conn.Read(answer)
	return answer[:n], err
}
