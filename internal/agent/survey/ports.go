package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

const (
	// knockTimeout leaves room for two lost packets.
	knockTimeout = 4 * time.Second
	maxKnocks    = 512
)

// listeners finds which of the TCP ports are in use, and by whom.
func listeners(ports []uint16) ([]state.Listener, error) {
	if len(ports) == 0 {
		return nil, nil
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	v4, err := proc.NetTCP() //nolint:staticcheck // netlink would need the module inet_diag
	if err != nil {
		return nil, err
	}
	v6, err := proc.NetTCP6() //nolint:staticcheck // likewise
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	bySocket := map[string]*state.Listener{}
	for _, line := range slices.Concat(v4, v6) {
		//nolint:gosec // a port has 16 bits
		if port := uint16(line.LocalPort); line.St == unix.BPF_TCP_LISTEN && slices.Contains(ports, port) {
			bySocket[fmt.Sprintf("socket:[%d]", line.Inode)] = &state.Listener{Port: port}
		}
	}
	if len(bySocket) == 0 {
		return nil, nil
	}
	processes, err := proc.AllProcs()
	for _, p := range processes {
		targets, _ := p.FileDescriptorTargets() // it may have ended
		for _, target := range targets {
			if l := bySocket[target]; l != nil {
				l.PID = p.PID
				l.Program, _ = p.Executable()
			}
		}
	}
	var found []state.Listener
	for _, l := range bySocket {
		found = append(found, *l)
	}
	slices.SortFunc(found, func(a, b state.Listener) int { return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.PID, b.PID)) })
	return slices.Compact(found), err
}

// HeldPorts listens in place of servers that are not installed yet, so that other hosts can test their way to
// them.
type HeldPorts struct {
	// Lock is the host's. No port is held while another run has it.
	Lock *hostfs.RunLock

	mu   sync.Mutex
	open []io.Closer
}

// Listen holds the given addresses in place of those that it held before, and returns the ones that it got.
func (p *HeldPorts) Listen(ctx context.Context, addresses []netip.AddrPort) ([]netip.AddrPort, error) {
	if p.Lock.HeldElsewhere() {
		addresses = nil // that run may be about to start the real servers
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.open {
		_ = l.Close() // nothing was written
	}
	p.open = nil
	return slices.DeleteFunc(slices.Clone(addresses), func(address netip.AddrPort) bool {
		if address.Port() == layout.TunnelPort {
			conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
			if err == nil {
				p.open = append(p.open, conn)
				go answerKnocks(conn)
			}
			return err != nil
		}
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
		if err == nil {
			p.open = append(p.open, l)
			go hangUp(l)
		}
		return err != nil
	}), nil
}

// hangUp keeps a listener's queue from filling, until it is closed.
func hangUp(l net.Listener) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		_ = conn.Close() // nothing was written
	}
}

// answerKnocks sends back one byte for each datagram, until it is closed.
func answerKnocks(conn *net.UDPConn) {
	knock := make([]byte, 1)
	for _, from, err := conn.ReadFromUDPAddrPort(knock); err == nil; _, from, err = conn.ReadFromUDPAddrPort(knock) {
		_, _ = conn.WriteToUDPAddrPort(knock, from) // the other side knocks again
	}
}

// reach connects to a port, or has the tunnel's answer, and hangs up.
func reach(ctx context.Context, address netip.AddrPort) error {
	network := "tcp"
	if address.Port() == layout.TunnelPort {
		network = "udp"
	}
	conn, err := (&net.Dialer{Timeout: knockTimeout}).DialContext(ctx, network, address.String())
	if err != nil {
		return err
	}
	const tries = 4
	for i := 0; network == "udp" && i < tries; i++ {
		knock := []byte{0}
		if _, err = conn.Write(knock); err == nil && conn.SetReadDeadline(time.Now().Add(knockTimeout/tries)) == nil {
			_, err = conn.Read(knock)
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return errors.Join(err, conn.Close())
}

// Knock tries to reach each address, and returns the outcomes in the same order.
func Knock(ctx context.Context, addresses []netip.AddrPort) ([]state.Knock, error) {
	knocks := make([]state.Knock, len(addresses))
	var group errgroup.Group
	group.SetLimit(maxKnocks)
	for i, address := range addresses {
		group.Go(func() error {
			err := reach(ctx, address)
			if err == nil {
				return nil
			}
			knocks[i] = state.Knock{Problem: "no answer in " + knockTimeout.String()}
			if errno, ok := errors.AsType[syscall.Errno](err); ok {
				knocks[i] = state.Knock{Problem: errno.Error(), Refused: errno == syscall.ECONNREFUSED}
			}
			return ctx.Err()
		})
	}
	return knocks, group.Wait()
}
