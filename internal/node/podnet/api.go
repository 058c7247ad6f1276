package podnet

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/resident"
)

const (
	// connectTimeout outlasts the balancer's holding of a new connection.
	connectTimeout = 15 * time.Second
	// answerTimeout limits the wait for a response to begin.
	answerTimeout = 30 * time.Second
	// maxStatusBody bounds what is read of a refusal.
	maxStatusBody = 16 << 10
)

// api makes requests with the kubelet's credentials.
type api struct {
	config resident.PodNetworkConfig
	// A connection that is silent for pingAfter is pinged, and given up if
	// pingTimeout passes with no reply.
	pingAfter, pingTimeout time.Duration
}

func newAPI(config resident.PodNetworkConfig) api {
	return api{config: config, pingAfter: 15 * time.Second, pingTimeout: 10 * time.Second}
}

func (a api) get(ctx context.Context, path string, query url.Values) (io.ReadCloser, error) {
	return a.request(ctx, http.MethodGet, path+"?"+query.Encode(), nil)
}

// patch sends a JSON merge patch.
func (a api) patch(ctx context.Context, path string, patch []byte) error {
	body, err := a.request(ctx, http.MethodPatch, path, patch)
	if err != nil {
		return err
	}
	return body.Close()
}

// request returns the body of a successful response, or else an error that is
// a *statusError if the API refused.
func (a api) request(ctx context.Context, method, path string, patch []byte) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(a.config.Server, "/")+path, bytes.NewReader(patch))
	if err != nil {
		return nil, err
	}
	if patch != nil {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "slipway-node/podnet")
	transport, err := a.transport()
	if err != nil {
		return nil, err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		transport.CloseIdleConnections()
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer func() { _ = resp.Body.Close() }()
	var status statusError
	if json.NewDecoder(io.LimitReader(resp.Body, maxStatusBody)).Decode(&status) != nil || status.Message == "" {
		status.Message = http.StatusText(resp.StatusCode)
	}
	status.Code = resp.StatusCode
	return nil, &status
}

// transport serves a single request. Requests are few, and a
// connection kept between them would outlive a rotation of its credentials.
func (a api) transport() (*http.Transport, error) {
	ca, err := os.ReadFile(a.config.CAFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, fmt.Errorf("%s holds no certificate", a.config.CAFile)
	}
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig: &tls.Config{
			RootCAs: roots, MinVersion: tls.VersionTLS12, GetClientCertificate: a.clientCertificate,
		},
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: answerTimeout,
		DisableKeepAlives:     true,
		ForceAttemptHTTP2:     true,
		HTTP2: &http.HTTP2Config{
			SendPingTimeout: a.pingAfter, PingTimeout: a.pingTimeout, MaxReceiveBufferPerStream: 512 << 10,
		},
	}, nil
}

// clientCertificate reads the file once, so that certificate and key are from
// the same side of a rotation.
func (a api) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	data, err := os.ReadFile(a.config.ClientPEM)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(data, data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", a.config.ClientPEM, err)
	}
	return &pair, nil
}
