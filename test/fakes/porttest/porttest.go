// Package porttest keeps loopback ports for tests. A port that a test only finds free, or has
// closed, may at any moment go to another listener, of its own or of another package's tests.
package porttest

import (
	"net"
	"net/netip"
	"runtime"
	"syscall"
	"testing"
)

// Reserve returns an address that the kernel gives to nobody else until the test ends. A server that is told
// the address can listen on it, also as another process and more than once. Without one, connections are refused.
//
// It holds a socket that is bound and never listens. Linux lets the server's share the port, since Go sets SO_REUSEADDR
// on every listener. Other systems do not, and there the address is only free at first.
func Reserve(t testing.TB) netip.AddrPort {
	t.Helper()
	loopback := [4]byte{127, 0, 0, 1}
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	check(t, err)
	syscall.CloseOnExec(socket)
	if release := func() { _ = syscall.Close(socket) }; runtime.GOOS == "linux" {
		t.Cleanup(release)
	} else {
		defer release()
	}
	check(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	check(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: loopback}))
	bound, err := syscall.Getsockname(socket)
	check(t, err)
	return netip.AddrPortFrom(netip.AddrFrom4(loopback), uint16(bound.(*syscall.SockaddrInet4).Port))
}

// Listen returns a listener whose port refuses connections from when it is closed until the test ends.
func Listen(t testing.TB) *net.TCPListener {
	t.Helper()
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(Reserve(t)))
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
