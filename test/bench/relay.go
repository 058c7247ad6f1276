//go:build bench

package main

import (
	"context"
	"net"
	"sync"
	"time"
)

// relay leads from a new port of the loopback to another, and holds each byte for half a
// round trip in either direction. It ends with ctx.
func relay(ctx context.Context, to int, roundTrip time.Duration) (port int, _ error) {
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
		up.Go(func() { delay(server, client, roundTrip/2) })
		delay(client, server, roundTrip/2)
		up.Wait()
	}
	go func() {
		for client, err := listener.AcceptTCP(); err == nil; client, err = listener.AcceptTCP() {
			go join(client)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, nil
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
