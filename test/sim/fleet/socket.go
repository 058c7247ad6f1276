package fleet

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// Serve lets another process dial the hosts, so that its memory can be told from theirs.
// It returns when the listener is closed.
func (f *Fleet) Serve(ctx context.Context, l net.Listener) error {
	for {
		conn, err := l.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			var addr [4]byte
			if _, err := io.ReadFull(conn, addr[:]); err != nil {
				return
			}
			if h := f.host(netip.AddrFrom4(addr)); h.admit(conn) {
				h.serve(ctx, conn)
			}
		}()
	}
}

// Socket dials the hosts that are served on the Unix socket of this name.
type Socket string

// Dial starts an agent.
func (s Socket) Dial(ctx context.Context, node clusterfile.Node) (*agentapi.Client, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", string(s))
	if err != nil {
		return nil, err
	}
	if err := binary.Write(conn, binary.BigEndian, node.IP().As4()); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return agentapi.NewClient(conn)
}
