//go:build bench

package main

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// wire carries one direction of a connection to its end. outward is from the workstation.
type wire func(to, from *net.TCPConn, outward bool)

// relay leads from a new port of the loopback to another. It ends with ctx.
func relay(ctx context.Context, to int, carry wire) (port int, _ error) {
	at := func(port int) *net.TCPAddr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port} }
	listener, err := net.ListenTCP("tcp", at(0))
	if err != nil {
		return 0, err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	join := func(client *net.TCPConn) {
		defer client.Close()
		server, err := net.DialTCP("tcp", nil, at(to))
		if err != nil {
			return
		}
		defer server.Close()
		var up sync.WaitGroup
		up.Go(func() { carry(server, client, true) })
		carry(client, server, false)
		up.Wait()
	}
	go func() {
		for client, err := listener.AcceptTCP(); err == nil; client, err = listener.AcceptTCP() {
			go join(client)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// slowLink is shared by all that leaves the workstation.
type slowLink struct {
	limit *rate.Limiter
	sent  atomic.Int64
}

const linkBurst = 128 << 10

func newSlowLink(megabits float64) *slowLink {
	return &slowLink{limit: rate.NewLimiter(rate.Limit(megabits*1e6/8), linkBurst)}
}

func (l *slowLink) carry(to, from *net.TCPConn, outward bool) {
	defer func() { _ = to.CloseWrite() }()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if outward {
			l.sent.Add(int64(n))
			_ = l.limit.WaitN(context.Background(), n) // it fails only for more than a burst
		}
		if _, failed := to.Write(buffer[:n]); failed != nil || err != nil {
			return
		}
	}
}

// delay goes on reading while earlier bytes wait, as a long wire would.
func delay(to, from *net.TCPConn, by time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan packet, 1024)
	go func() {
		defer close(underWay)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if underWay <- (packet{append([]byte(nil), buffer[:n]...), time.Now().Add(by)}); err != nil {
				return
			}
		}
	}()
	for p := range underWay {
		<-time.After(time.Until(p.due))
		_, _ = to.Write(p.data) // a side that has gone ends the other's read
	}
	_ = to.CloseWrite()
}
