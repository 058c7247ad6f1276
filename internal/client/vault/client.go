// Package vault has certificates signed by HashiCorp Vault's PKI engine.
package vault

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// requestTimeout covers a request with its retries.
const requestTimeout = 30 * time.Second

// Client talks to one Vault. It is safe for concurrent use, and its errors show no credential.
type Client struct {
	config clusterfile.Vault
	// api has no token of its own: each request is given one.
	api *api.Client

	// mu covers token and issuers. It is held through a login, so that callers share one.
	mu      sync.Mutex
	token   string
	issuers map[string]*x509.Certificate
}

// New takes a resolved configuration. It contacts nothing.
func New(config clusterfile.Vault) (*Client, error) {
	if config.Address == "" {
		return nil, errors.New("the cluster file has no pki.vault, which says how to reach Vault")
	}
	c := &Client{config: config, issuers: map[string]*x509.Certificate{}}
	if c.token = reveal(config.Token); c.token == "" && reveal(config.AppRole.SecretID) == "" {
		return nil, errors.New("pki.vault has neither a token nor an appRole whose secret was read")
	}
	trust := &tls.Config{MinVersion: tls.VersionTLS12}
	if config.CACert != "" {
		trust.RootCAs = x509.NewCertPool()
		if !trust.RootCAs.AppendCertsFromPEM([]byte(config.CACert)) {
			return nil, errors.New("pki.vault.caCert holds no certificate")
		}
	}
	var err error
	c.api, err = newIsolated(&api.Config{
		Address: config.Address, Timeout: requestTimeout, MaxRetries: 2,
		HttpClient: &http.Client{
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, IdleConnTimeout: time.Minute},
			// The library follows a standby's redirect itself, and refuses one to plain HTTP.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	})
	if err != nil {
		return nil, fmt.Errorf("pki.vault: %w", err)
	}
	c.api.SetNamespace(config.Namespace)
	return c, nil
}

// reveal is "" for a secret that the file does not have.
func reveal(s *clusterfile.Secret) string { return clusterfile.Value{Secret: s}.Reveal() }

// environment covers the VAULT_ variables of the process.
var environment sync.Mutex

// newIsolated hides the VAULT_ variables for a moment. The library has no other
// way to ignore them, and fails on a bad one even when it is given every setting.
func newIsolated(config *api.Config) (client *api.Client, err error) {
	environment.Lock()
	defer environment.Unlock()
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "VAULT_") {
			defer func() { err = errors.Join(err, os.Setenv(name, value)) }()
			if err := os.Unsetenv(name); err != nil {
				return nil, err
			}
		}
	}
	if client, err = api.NewClient(config); err == nil {
		// The default reads VAULT_WRAP_TTL for each request.
		client.SetWrappingLookupFunc(func(_, _ string) string { return "" })
	}
	return client, err
}

// write makes a request that needs a token, and also returns the time on Vault's clock.
func (c *Client) write(ctx context.Context, path string, data map[string]any) (*api.Secret, time.Time, error) {
	var refused string
	for {
		token, fresh, err := c.tokenOtherThan(ctx, refused)
		if err != nil {
			return nil, time.Time{}, err
		}
		now := time.Now()
		answer, err := c.api.
			WithRequestCallbacks(func(r *api.Request) { r.ClientToken = token }).
			WithResponseCallbacks(func(r *api.Response) {
				if date, err := http.ParseTime(r.Header.Get("Date")); err == nil {
					now = date
				}
			}).
			Logical().WriteWithContext(ctx, path, data)
		switch {
		case statusOf(err) != http.StatusForbidden:
			return answer, now, c.explain(err, token)
		case c.config.Token != nil:
			return nil, now, fmt.Errorf("%w; check that the token in %s has not expired, and that its policy allows update on %s",
				c.explain(err, token), c.config.Token, path)
		case fresh || refused != "":
			return nil, now, fmt.Errorf("%w; the AppRole's policy must allow update on %s", c.explain(err, token), path)
		}
		// Vault answers an expired token as it does a missing permission.
		refused = token
	}
}

// tokenOtherThan logs in if there is no token yet, or only the refused one.
func (c *Client) tokenOtherThan(ctx context.Context, refused string) (token string, fresh bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.token != "" && c.token != refused {
		return c.token, false, nil
	}
	role := c.config.AppRole
	answer, err := c.api.Logical().WriteWithContext(ctx, "auth/"+role.Mount+"/login",
		map[string]any{"role_id": role.RoleID.Reveal(), "secret_id": role.SecretID.Reveal()})
	switch status := statusOf(err); {
	case status == http.StatusBadRequest || status == http.StatusForbidden:
		return "", false, fmt.Errorf("log in at auth/%s: %w; check pki.vault.appRole", role.Mount, c.explain(err, ""))
	case err != nil:
		return "", false, fmt.Errorf("log in at auth/%s: %w", role.Mount, c.explain(err, ""))
	case answer == nil || answer.Auth == nil || answer.Auth.ClientToken == "":
		return "", false, fmt.Errorf("log in at auth/%s: the answer has no token", role.Mount)
	}
	c.token = answer.Auth.ClientToken
	return c.token, true, nil
}

func statusOf(err error) int {
	if response, ok := errors.AsType[*api.ResponseError](err); ok {
		return response.StatusCode
	}
	return 0
}

// explain puts the library's error on one line, without the credentials that an answer may repeat.
func (c *Client) explain(err error, token string) error {
	response, answered := errors.AsType[*api.ResponseError](err)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("%w; name the CA of Vault's certificate in pki.vault.caCert", err)
	} else if !answered {
		return err
	}
	text := strings.Join(response.Errors, "; ")
	for _, secret := range []string{token, reveal(c.config.AppRole.SecretID), c.config.AppRole.RoleID.Reveal()} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "(secret)")
		}
	}
	return fmt.Errorf("status %d: %.300s", response.StatusCode, strings.Join(strings.Fields(text), " "))
}
