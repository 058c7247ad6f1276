// Package kubeapi is the agent's client for the Kubernetes API. It knows the protocol and none of the
// objects: each caller decodes only the fields that it needs, which keeps the agent small.
package kubeapi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/pki"
)

// maxRefusal bounds what is read of a refusal.
const maxRefusal = 16 << 10

// Client makes requests with the credentials that its files hold at the time, so it follows their rotation.
type Client struct {
	Server string
	// CertFile and KeyFile may be the same file.
	CAFile, CertFile, KeyFile string
	UserAgent                 string
	Limits                    Limits
	// KeepConnection is for frequent requests, which must then be made one at a time.
	// Otherwise each request has a connection of its own.
	KeepConnection bool

	kept            *http.Transport
	keptCredentials []byte
}

// Limits apply beside a request's context. Zero is no limit.
type Limits struct {
	// Connect limits the dial and the handshake, and Answer the wait for a response to begin.
	Connect, Answer time.Duration
	// A connection that is silent for Silence is pinged, and given up if Ping passes with no reply.
	Silence, Ping time.Duration
}

// StatusError is the API's refusal, as its Status object gives it.
type StatusError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("the API answered %d: %s", e.Code, e.Message)
}

// Do sends an object with PUT, a JSON merge patch with PATCH, or nothing. It decodes the response into answer, unless that is nil.
func (c *Client) Do(ctx context.Context, method, path string, content []byte, answer any) error {
	body, err := c.open(ctx, method, path, content)
	if err != nil {
		return err
	}
	defer body.Close()
	data, err := io.ReadAll(body) // only a body read to its end leaves the connection fit for reuse
	if err != nil || answer == nil {
		return err
	}
	return json.Unmarshal(data, answer)
}

// open returns the body of a successful response. The error is a *StatusError if the API refused.
func (c *Client) open(ctx context.Context, method, path string, content []byte) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.Server, "/")+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	switch method {
	case http.MethodPut:
		req.Header.Set("Content-Type", "application/json")
	case http.MethodPatch:
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	if c.UserAgent != "" {
		req.Header.Set("User-Agent", c.UserAgent)
	}
	transport, err := c.transport()
	if err != nil {
		return nil, err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		// A dial carries on after its request has given up, which is of use only if another request follows.
		if !c.KeepConnection {
			transport.CloseIdleConnections()
		}
		return nil, err
	}
	if resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusCreated {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	var status StatusError
	refusal, _ := io.ReadAll(io.LimitReader(resp.Body, maxRefusal))
	_ = json.Unmarshal(refusal, &status) // the code says enough without a message
	return nil, &StatusError{resp.StatusCode, cmp.Or(status.Message, http.StatusText(resp.StatusCode))}
}

// transport drops a kept connection once the files have changed, since it would outlive a rotation.
func (c *Client) transport() (*http.Transport, error) {
	ca, err := os.ReadFile(c.CAFile)
	if err != nil {
		return nil, err
	}
	if !c.KeepConnection {
		return c.newTransport(ca)
	}
	cert, key, err := c.readPair()
	credentials := slices.Concat(ca, cert, key)
	if unchanged := c.kept != nil && bytes.Equal(credentials, c.keptCredentials); unchanged || err != nil {
		return c.kept, err
	}
	if c.kept != nil {
		c.kept.CloseIdleConnections()
	}
	c.keptCredentials = credentials
	c.kept, err = c.newTransport(ca)
	return c.kept, err
}

func (c *Client) newTransport(ca []byte) (*http.Transport, error) {
	config, err := pki.TrustOnly(ca)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.CAFile, err)
	}
	config.GetClientCertificate = c.certificate
	return &http.Transport{
		DialContext:           (&net.Dialer{Timeout: c.Limits.Connect}).DialContext,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   c.Limits.Connect,
		ResponseHeaderTimeout: c.Limits.Answer,
		DisableKeepAlives:     !c.KeepConnection,
		// Only HTTP/2 has pings. Without them HTTP/1 is safer, as it closes a connection on which a request timed out.
		ForceAttemptHTTP2: c.Limits.Silence > 0,
		HTTP2: &http.HTTP2Config{
			SendPingTimeout: c.Limits.Silence, PingTimeout: c.Limits.Ping, MaxReceiveBufferPerStream: 512 << 10,
		},
	}, nil
}

func (c *Client) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	cert, key, err := c.readPair()
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.CertFile, err)
	}
	return &pair, nil
}

// readPair reads a file that holds both only once, so that they are from the same side of a rotation.
func (c *Client) readPair() (cert, key []byte, err error) {
	cert, err = os.ReadFile(c.CertFile)
	if err != nil || c.KeyFile == c.CertFile {
		return cert, cert, err
	}
	key, err = os.ReadFile(c.KeyFile)
	return cert, key, err
}
