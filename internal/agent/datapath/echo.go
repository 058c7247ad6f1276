package datapath

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
)

// A request begins with ping. Its answer has the same length, and begins with pong and the answering side's MTU.
const (
	ping      = "slipway?"
	pong      = "slipway!"
	leastEcho = len(pong) + 4
)

// Answer echoes the requests that come from a range, until conn is closed.
func Answer(conn *net.UDPConn, from netip.Prefix, mtu int) {
	packet := make([]byte, maxPacket)
	for {
		n, peer, err := conn.ReadFromUDPAddrPort(packet)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if n >= leastEcho && bytes.HasPrefix(packet, []byte(ping)) && from.Contains(peer.Addr()) {
			binary.BigEndian.PutUint32(packet[copy(packet, pong):], uint32(mtu))
			_, _ = conn.WriteToUDPAddrPort(packet[:n], peer) // the peer notices a loss
		}
	}
}

// Echo sends a small packet to another node's Answer, and then the largest that the MTUs of both ends allow.
func Echo(ctx context.Context, from Source, to netip.AddrPort, mtu int) error {
	return Try(ctx, func(ctx context.Context) error {
		return talk(ctx, from, "udp", to, func(conn net.Conn) error {
			theirs, err := echo(conn, leastEcho)
			if err != nil {
				return err
			}
			_, err = echo(conn, max(leastEcho, min(mtu, theirs, maxPacket)-HeaderSize(to.Addr())))
			return atFullSize(err)
		})
	})
}

func echo(conn net.Conn, size int) (mtu int, err error) {
	request := make([]byte, size)
	copy(request, ping)
	answer, err := exchange(conn, request, size)
	if err != nil {
		return 0, err
	}
	if len(answer) != size || !bytes.HasPrefix(answer, []byte(pong)) {
		return 0, AnswerError("an answer that is not a probe's")
	}
	return int(binary.BigEndian.Uint32(answer[len(pong):])), nil
}

// HeaderSize is the size of the IP and UDP headers of a packet to an address.
func HeaderSize(addr netip.Addr) int {
	if addr.Is4() {
		return 20 + 8
	}
	return 40 + 8
}
