package podnet

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"net/netip"

	"github.com/mdlayher/socket"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/datapath"
)

// Nodes try the tunnel with bare Ethernet frames. Those need no route, so no pod's traffic is moved
// for the trial, and a host that checks the source of IP packets against its routes takes them.
// A frame has one of these marks, and then the asker's random text.
const (
	greetingMark = '?'
	replyMark    = '!'
	greetingSize = 64
)

// greetingProtocol is the EtherType for local use, in the byte order that the kernel takes it in.
var greetingProtocol = binary.NativeEndian.Uint16([]byte{0x88, 0xb5})

func greetingSocket() (*socket.Conn, error) {
	return socket.Socket(unix.AF_PACKET, unix.SOCK_DGRAM, int(greetingProtocol), "greeting", nil)
}

// receive returns the next frame that has come through the tunnel.
func receive(ctx context.Context, conn *socket.Conn) ([]byte, unix.Sockaddr, error) {
	for frame := make([]byte, greetingSize); ; {
		n, from, err := conn.Recvfrom(ctx, frame, 0)
		if err != nil {
			return nil, nil, err
		}
		if sender, ok := from.(*unix.SockaddrLinklayer); ok && n > 0 && sender.Ifindex == tunnelIndex() {
			return frame[:n], from, nil
		}
	}
}

// answerGreetings replies, while ready says so, until ctx ends.
func answerGreetings(ctx context.Context, ready func() bool) error {
	conn, err := greetingSocket()
	if err != nil {
		return err
	}
	defer conn.Close()
	for {
		frame, from, err := receive(ctx, conn)
		if err != nil {
			return err
		}
		if frame[0] == greetingMark && ready() {
			frame[0] = replyMark
			_ = conn.Sendto(ctx, frame, 0, from) // the asker notices a loss
		}
	}
}

// greet succeeds if the tunnel works both ways, and the node at its far end has its pod network in place.
func greet(ctx context.Context, end netip.Addr) error {
	return datapath.Try(ctx, func(ctx context.Context) error {
		conn, err := greetingSocket()
		if err != nil {
			return err
		}
		defer conn.Close()
		to, text := &unix.SockaddrLinklayer{Protocol: greetingProtocol, Ifindex: tunnelIndex()}, []byte(rand.Text())
		to.Halen = uint8(copy(to.Addr[:], hardwareAddress(end)))
		err = conn.Sendto(ctx, append([]byte{greetingMark}, text...), 0, to)
		for reply, frame := append([]byte{replyMark}, text...), []byte(nil); err == nil && !bytes.HasPrefix(frame, reply); {
			frame, _, err = receive(ctx, conn)
		}
		return err
	})
}
