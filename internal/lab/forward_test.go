package lab

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/slipway-k8s/slipway/test/fakes/porttest"
)

// serveLoopback returns a backend that handles each connection, and its listener.
func serveLoopback(t *testing.T, handle func(*net.TCPConn)) (backend, io.Closer) {
	listener := porttest.Listen(t)
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go handle(conn)
		}
	}()
	b := backend{listener.Addr().(*net.TCPAddr).AddrPort(), new(wire)}
	b.wire.set(true)
	return b, listener
}

// echo says its name, and repeats its input only once that has ended.
func echo(name string) func(*net.TCPConn) {
	return func(conn *net.TCPConn) {
		defer conn.Close()
		_, _ = io.WriteString(conn, name)
		input, _ := io.ReadAll(conn)
		_, _ = conn.Write(input)
	}
}

func dialThrough(t *testing.T, backends ...backend) (*net.TCPConn, error) {
	front, _ := serveLoopback(t, func(conn *net.TCPConn) { forward(conn, backends...) })
	conn, err := net.DialTCP("tcp4", nil, net.TCPAddrFromAddrPort(front.address))
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func TestForwardTakesTheFirstThatAccepts(t *testing.T) {
	down, _ := serveLoopback(t, echo("down"))
	down.wire.set(false)
	first, _ := serveLoopback(t, echo("first"))
	second, _ := serveLoopback(t, echo("second"))
	refusing, listener := serveLoopback(t, echo("refusing"))
	must(t, listener.Close())

	conn, err := dialThrough(t, down, refusing, first, second)
	must(t, err)
	_, err = io.WriteString(conn, " hello")
	must(t, errors.Join(err, conn.CloseWrite()))
	if got, err := io.ReadAll(conn); string(got) != "first hello" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestForwardResetsWhenTheWireGoesDown(t *testing.T) {
	b, _ := serveLoopback(t, echo("x"))
	conn, err := dialThrough(t, b)
	must(t, err)
	_, err = conn.Read(make([]byte, 1))
	must(t, err)

	b.wire.set(false)
	if _, err := io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("an open connection ended with %v", err)
	}
	if conn, err = dialThrough(t, b); err == nil {
		_, err = io.ReadAll(conn)
	}
	if !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a new connection ended with %v", err)
	}
}
