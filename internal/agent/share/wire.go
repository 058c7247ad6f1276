package share

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// Over TLS, the client sends a ticket and the server answers with the blob, or hangs up.

const (
	serverName = "slipway-share"
	// dialTimeout is short, because a firewall that drops the port costs each host this much.
	dialTimeout = 2 * time.Second
	// stallTimeout ends a connection on which nothing moves.
	stallTimeout = 15 * time.Second
)

var ticketLength = len(rand.Text())

type server struct {
	at          netip.AddrPort
	certificate []byte
	close       func()
}

// listen outlasts ctx, which is that of one call.
func listen(ctx context.Context, at netip.AddrPort, open func(ticket string) (io.Reader, error)) (*server, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	// Its dates hold whatever a host's clock says. The key ends with the run.
	template := &x509.Certificate{DNSNames: []string{serverName}, NotAfter: time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", at.String())
	if err != nil {
		return nil, err
	}
	pair := tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: private}
	config := &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}}
	go func() {
		defer listener.Close() // so that others fall back at once
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go answer(tls.Server(moving{conn}, config), open)
		}
	}()
	return &server{listener.Addr().(*net.TCPAddr).AddrPort(), certificate, func() { _ = listener.Close() }}, nil
}

// answer reports no failure, since anyone can connect, and a host that is refused reports its own.
func answer(conn net.Conn, open func(ticket string) (io.Reader, error)) {
	defer conn.Close()
	ticket := make([]byte, ticketLength)
	if _, err := io.ReadFull(conn, ticket); err != nil {
		return
	}
	if blob, err := open(string(ticket)); err == nil {
		_, _ = io.Copy(conn, blob)
	}
}

// fetch returns the bytes of another host's offer, unchecked.
func fetch(ctx context.Context, offer agentapi.Offer) (io.ReadCloser, error) {
	certificate, err := x509.ParseCertificate(offer.Certificate)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS13, ServerName: serverName, RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(certificate)
	raw, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", offer.At.String())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn := tls.Client(moving{raw}, config)
	if _, err := io.WriteString(conn, offer.Ticket); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// moving is a connection whose reads and writes fail after stallTimeout.
type moving struct{ net.Conn }

func (c moving) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(stallTimeout)) // it fails only where the read does
	return c.Conn.Read(p)
}

func (c moving) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Write(p)
}
