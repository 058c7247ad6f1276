package download

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/net/http/httpproxy"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// Client downloads files and images. It is safe for concurrent use, once its fields are set.
type Client struct {
	// Keychain is asked about a registry for which the Access has no login. It may be nil.
	Keychain authn.Keychain
	// FirstPause is the wait before the first retry. Each further one is twice as long.
	FirstPause time.Duration

	access    agentapi.Access
	transport *http.Transport
	// sessions has an authenticated *http.Client for each repository.
	sessions sync.Map
}

// New returns a client. It contacts nothing.
func New(access agentapi.Access) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// Checksums and ranges are of the file as it is stored.
	transport.DisableCompression, transport.ResponseHeaderTimeout = true, time.Minute
	if access.Proxy != "" {
		choose := (&httpproxy.Config{HTTPProxy: access.Proxy, HTTPSProxy: access.Proxy, NoProxy: access.NoProxy}).ProxyFunc()
		transport.Proxy = func(r *http.Request) (*url.URL, error) { return choose(r.URL) }
	}
	if access.CAs != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		roots.AppendCertsFromPEM([]byte(access.CAs))
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return &Client{FirstPause: 500 * time.Millisecond, access: access, transport: transport}
}

// Close ends the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// failWhenBusy makes an error of an answer that calls for a retry, so that its
// Retry-After also comes through the registry library.
func failWhenBusy(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err == nil && isBusy(response.StatusCode) {
			response.Body.Close()
			return nil, busyError{response.Status, retryAfter(response.Header.Get("Retry-After"))}
		}
		return response, err
	})
}

// site returns a client for files. A login goes to its own host only, wherever a redirect leads.
func (c *Client) site() *http.Client {
	return &http.Client{CheckRedirect: checkRedirect, Transport: failWhenBusy(roundTripper(func(r *http.Request) (*http.Response, error) {
		if login, ok := c.access.Logins[r.URL.Host]; ok && c.mayCarryLogin(r.URL) {
			r = r.Clone(r.Context())
			r.SetBasicAuth(login.Username, login.Password)
		}
		return c.transport.RoundTrip(r)
	}))}
}

// mayCarryLogin allows plain HTTP only for loopback, and where the file says so.
func (c *Client) mayCarryLogin(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname()) // a name is no loopback address
	return u.Scheme == "https" || addr.IsLoopback() || u.Hostname() == "localhost" || slices.Contains(c.access.PlainHTTP, u.Host)
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= 10:
		return lasting{errors.New("it redirects in circles")}
	case next.URL.Scheme != "https" && via[0].URL.Scheme == "https":
		return lasting{fmt.Errorf("it redirects to %s without TLS", next.URL.Host)}
	}
	return nil
}

// Watcher hears how a download goes. Its fields may be nil.
type Watcher struct {
	// Progress is told how many bytes are there. The total is zero while it is unknown.
	Progress func(have, total int64)
	// Waiting is told why there is a pause.
	Waiting func(message string)
}
