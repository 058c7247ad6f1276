package porttest

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
	"testing"
)

func TestAClosedPortRefusesAndGoesToNobodyElse(t *testing.T) {
	// Were they not reserved, the kernel would choose some of these many ports twice.
	seen := map[netip.AddrPort]bool{}
	for range 500 {
		listener := Listen(t)
		address := listener.Addr().(*net.TCPAddr).AddrPort()
		check(t, listener.Close())
		if seen[address] {
			t.Fatalf("%s was given out again", address)
		}
		seen[address] = true
	}
	if _, err := net.Dial("tcp", Reserve(t).String()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a connection to a port without a server: %v", err)
	}
}
