//go:build e2e

package detour

import (
	"context"
	"net"
	"net/netip"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withLateProxy moves the test to a network namespace of its own, in which the Service still leads to
// a server that has stopped. The function that it returns says whether the Service can be reached.
func withLateProxy(t *testing.T) func() bool {
	runtime.LockOSThread() // never unlocked, so the thread and its namespace end with the test
	check(t, unix.Unshare(unix.CLONE_NEWNET))
	loopback, err := netlink.LinkByName("lo")
	check(t, err)
	check(t, netlink.LinkSetUp(loopback))
	// The kernel masquerades only as an address of global scope.
	source, err := netlink.ParseAddr("192.0.2.1/32")
	check(t, err)
	check(t, netlink.AddrAdd(loopback, source))
	listener, err := net.Listen("tcp4", second.String())
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	check(t, nft.Replace(nft.Table{TableID: nft.TableID{Family: nft.IPv4, Name: "kube-proxy"}, Chains: []nft.Chain{{
		Name: "services", Hook: nft.Output, Priority: -100, NAT: true, Rules: []nft.Rule{{nft.TCP.Port(request.Service.Port()), nft.DNAT(stopping)}},
	}}}))
	return func() bool {
		conn, err := net.Dial("tcp4", request.Service.String())
		return err == nil && conn.Close() == nil
	}
}

func TestADetourOutranksKubeProxyWhileItIsKept(t *testing.T) {
	reachable := withLateProxy(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	before, during := reachable(), false
	check(t, Keep(ctx, request, func(context.Context) []netip.AddrPort { return []netip.AddrPort{stopping, second} }, func() {
		during = reachable()
		cancel()
	}))
	if after := reachable(); before || !during || after {
		t.Errorf("the Service was reached before: %v, during: %v, after: %v", before, during, after)
	}
}

func TestADetourThatNobodyKeepsExpires(t *testing.T) {
	reachable := withLateProxy(t)
	brief := table(request.Service, second)
	brief.Sets[0].Lifetime = 10 * time.Millisecond
	check(t, nft.Replace(brief))
	for deadline := time.Now().Add(lifetime / 2); reachable(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it is still in place")
		}
	}
}

func TestOnlyConnectionsThatHaveEndedAreForgotten(t *testing.T) {
	withLateProxy(t)
	server, err := net.Listen("tcp4", stopping.String())
	check(t, err)
	connect := func(port int) (net.Conn, error) {
		return (&net.Dialer{LocalAddr: &net.TCPAddr{Port: port}}).Dial("tcp4", request.Service.String())
	}
	open := func(port int) (ends [2]net.Conn) {
		ends[0], err = connect(port)
		check(t, err)
		ends[1], err = server.Accept()
		check(t, err)
		t.Cleanup(func() { _, _ = ends[0].Close(), ends[1].Close() })
		return ends
	}
	const livePort, reusedPort = 20001, 20002
	live := open(livePort)
	check(t, os.WriteFile("/proc/sys/net/netfilter/nf_conntrack_tcp_timeout_established", []byte("200"), 0))
	for _, end := range open(reusedPort) {
		closeUnseen(t, end.(*net.TCPConn))
	}
	check(t, server.Close())
	check(t, nft.Replace(table(request.Service, second)))

	if _, err := connect(reusedPort); err == nil {
		t.Fatal("the kernel no longer follows a stale entry")
	}
	check(t, forgetStale(request))
	again, err := connect(reusedPort)
	check(t, err)
	check(t, again.Close())

	_, err = live[0].Write([]byte("x"))
	check(t, err)
	check(t, live[1].SetDeadline(time.Now().Add(lifetime)))
	_, err = live[1].Read(make([]byte, 1))
	check(t, err)
}

// closeUnseen sends no packet.
func closeUnseen(t *testing.T, conn *net.TCPConn) {
	raw, err := conn.SyscallConn()
	check(t, err)
	check(t, raw.Control(func(fd uintptr) { check(t, unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_REPAIR, 1)) }))
	check(t, conn.Close())
}
