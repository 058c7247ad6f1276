package engine

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

var (
	errNotListening = errors.New("nothing listens there")
	errSeen         = errors.New("the certificate has been seen")
)

// presented returns the certificate of a server, as seen from a host. The handshake
// ends as soon as it has come, so it need not be valid.
func (s *Session) presented(ctx context.Context, from netip.Addr, address string) (*x509.Certificate, error) {
	agent, err := s.client(from)
	if err != nil {
		return nil, err
	}
	ctx, cancel := s.slowdownOf(from).WithTimeout(ctx, 5*time.Second)
	defer cancel()
	conn, err := agent.DialContext(ctx, "tcp", address)
	if errors.Is(err, agentapi.ErrConnectionLost) || ctx.Err() != nil {
		return nil, err
	} else if err != nil {
		return nil, errNotListening
	}
	defer func() { _ = conn.Close() }()
	var leaf *x509.Certificate
	config := &tls.Config{
		InsecureSkipVerify: true,
		MinVersion:         tls.VersionTLS12,
		VerifyConnection: func(c tls.ConnectionState) error {
			leaf = c.PeerCertificates[0]
			return errSeen
		},
	}
	err = tls.Client(conn, config).HandshakeContext(ctx)
	if leaf != nil {
		err = nil
	}
	return leaf, err
}

// AddServed asks each server for the certificate that it presents.
func (s *Session) AddServed(ctx context.Context, certs []status.CertificateStatus) {
	var served []*status.CertificateStatus
	for i := range certs {
		if certs[i].ServedAt != "" {
			served = append(served, &certs[i])
		}
	}
	bounded(slices.Values(served), func(c *status.CertificateStatus) {
		if leaf, err := s.presented(ctx, c.Host, c.ServedAt); err != nil {
			c.ServedProblem = err.Error()
		} else {
			c.ServedExpires = leaf.NotAfter
		}
	})
}

// reloadTimeout is twice the minute after which Kubernetes reads a file whose change it missed.
const reloadTimeout = 2 * time.Minute

func (t *task) awaitPresented(ctx context.Context, until action.Presents) error {
	stale := map[string]bool{}
	return t.slowdown().For(ctx, apiInterval, reloadTimeout, t.waiting, func(ctx context.Context) (string, error) {
		for _, issued := range t.issued {
			address := until.Addresses[issued.Certificate.Path]
			if address == "" {
				continue
			}
			leaf, err := t.session.presented(ctx, t.step.Host, address)
			switch want, _ := pem.Decode(issued.Signed.Cert); {
			case errors.Is(err, agentapi.ErrConnectionLost):
				return "", err
			case err != nil && stale[address] && !errors.Is(err, errNotListening):
				return fmt.Sprintf("%s presented the old certificate, and now: %v", address, err), nil
			case err != nil:
				// Other rules restart a server that does not answer, and it reads the new file when it starts.
			case want == nil || !bytes.Equal(leaf.Raw, want.Bytes):
				stale[address] = true
				return fmt.Sprintf("%s still presents the old certificate", address), nil
			}
		}
		return "", nil
	})
}
