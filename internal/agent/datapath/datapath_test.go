package datapath

import (
	"context"
	"errors"
	"net"
	"net/http/httptest"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// narrow loses what is larger than its limit, and says so at once, so that no test waits for a timeout.
type narrow struct {
	net.Conn
	limit int
}

func (n narrow) Dial(ctx context.Context, network string, to netip.AddrPort) (_ net.Conn, err error) {
	n.Conn, err = Host{}.Dial(ctx, network, to)
	return n, err
}

func (n narrow) Write(packet []byte) (int, error) {
	if len(packet) > n.limit {
		return 0, os.ErrDeadlineExceeded
	}
	return n.Conn.Write(packet)
}

func TestEchoSendsTheLargestPacketThatBothEndsTake(t *testing.T) {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	go Answer(conn, netip.MustParsePrefix("127.0.0.0/8"), 1450)
	for _, tc := range []struct {
		mtu, carried int
		want         error
	}{{1500, 1422, nil}, {1500, 1421, ErrTooBig}, {1400, 1372, nil}, {1400, 1371, ErrTooBig}, {1500, 0, ErrSilent}} {
		if got := Echo(t.Context(), narrow{limit: tc.carried}, conn.LocalAddr().(*net.UDPAddr).AddrPort(), tc.mtu); !errors.Is(got, tc.want) {
			t.Errorf("with an MTU of %d, on a path that carries %d bytes: got %v, want %v", tc.mtu, tc.carried, got, tc.want)
		}
	}
}

func TestAnotherServerDoesNotPassForTheAPI(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	to := netip.MustParseAddrPort(server.Listener.Addr().String())
	if err := API(t.Context(), Host{}, to, 1500); !errors.As(err, new(AnswerError)) {
		t.Errorf("got %v", err)
	}
	if err := API(t.Context(), narrow{limit: 9000}, to, 9000); !errors.Is(err, ErrTooBig) {
		t.Errorf("the greeting fits in a jumbo frame: %v", err)
	}
}

func TestOnlyTheRightAddressIsAnAnswer(t *testing.T) {
	q := question{"kubernetes.default.svc.cluster.local", netip.MustParseAddr("10.96.0.1")}
	with := func(addr [4]byte) dnsmessage.Message {
		header := dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName(q.name + "."), Class: dnsmessage.ClassINET}
		return dnsmessage.Message{Answers: []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: addr}}}}
	}
	failed := dnsmessage.Message{Header: dnsmessage.Header{RCode: dnsmessage.RCodeServerFailure}}
	for i, answer := range []dnsmessage.Message{with(q.want.As4()), with([4]byte{192, 0, 2, 1}), failed} {
		packet, err := answer.Pack()
		if err != nil {
			t.Fatal(err)
		}
		if err := q.judge(packet); (err == nil) != (i == 0) {
			t.Errorf("answer %d: %v", i, err)
		}
	}
}

func TestAPathWorksIfAnyAttemptDoes(t *testing.T) {
	for refusals, want := range map[int32]error{0: nil, attempts - 1: nil, attempts: syscall.ECONNREFUSED} {
		var made atomic.Int32
		got := Try(t.Context(), func(context.Context) error {
			if made.Add(1) <= refusals {
				return &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
			}
			return nil
		})
		if !errors.Is(got, want) {
			t.Errorf("after %d refusals: got %v, want %v", refusals, got, want)
		}
	}
}
