//go:build e2e

package podnet

import (
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
)

// outerNamespaces tells a test's second process which namespaces to stay out of.
const outerNamespaces = "SLIPWAY_TEST_OUTER_NAMESPACES"

// The main thread speaks for the process in /proc/self, so no neighbour may get it.
func init() { runtime.LockOSThread() }

// isolated runs body in a second process that has a network namespace, and a
// /run, of its own.
func isolated(t *testing.T, body func()) {
	network, mounts := must(os.Readlink("/proc/self/ns/net")), must(os.Readlink("/proc/self/ns/mnt"))
	outer := os.Getenv(outerNamespaces)
	if outer == "" {
		t.Parallel()
		cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$", "-test.v")
		cmd.Env = append(os.Environ(), outerNamespaces+"="+network+mounts)
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
			t.Fatalf("in its own namespaces, which takes root: %v\n%s", err, out)
		}
		return
	}
	if !strings.HasPrefix(outer, "net:") || strings.Contains(outer, network) || strings.Contains(outer, mounts) {
		t.Fatal("not in namespaces of its own")
	}
	check(t, syscall.Mount("tmpfs", "/run", "tmpfs", 0, ""))
	check(t, netlink.LinkSetUp(must(netlink.LinkByName("lo"))))
	body()
}

// neighbour is a further network namespace, held by one thread.
type neighbour struct{ work chan func() }

// newNeighbour joins a new namespace to the test's by a cable, and gives the
// two ends their addresses. The far end's default route is the near end.
func newNeighbour(t *testing.T, cable, near, far string) neighbour {
	n := neighbour{work: make(chan func())}
	go func() {
		// The thread is never unlocked, so it ends with this goroutine.
		runtime.LockOSThread()
		for f := range n.work {
			f()
		}
	}()
	t.Cleanup(func() { close(n.work) })
	var thread int
	check(t, n.do(func() error {
		thread = syscall.Gettid()
		return syscall.Unshare(syscall.CLONE_NEWNET)
	}))
	check(t, netlink.LinkAdd(&netlink.Veth{
		LinkAttrs: netlink.LinkAttrs{Name: cable, MTU: 1450, TxQLen: -1}, PeerName: "far", PeerNamespace: netlink.NsPid(thread),
	}))
	check(t, bringUp(cable, near))
	check(t, n.do(func() error {
		if err := bringUp("far", far); err != nil {
			return err
		}
		return netlink.RouteAdd(&netlink.Route{Gw: netip.MustParsePrefix(near).Addr().AsSlice()})
	}))
	return n
}

func (n neighbour) do(f func() error) error {
	result := make(chan error)
	n.work <- func() { result <- f() }
	return <-result
}

// sh runs a command line, and returns what it printed.
func sh(t *testing.T, line string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "sh", "-ec", line).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}

func bringUp(name string, addresses ...string) error {
	link := must(netlink.LinkByName(name))
	for _, a := range addresses {
		addr := must(netlink.ParseAddr(a))
		addr.Flags = syscall.IFA_F_NODAD
		if err := netlink.AddrAdd(link, addr); err != nil {
			return err
		}
	}
	return netlink.LinkSetUp(link)
}
