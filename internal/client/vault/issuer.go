package vault

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"

	"github.com/hashicorp/vault/api"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
)

// Issuer looks up MOUNT or MOUNT/issuer/NAME. It returns MOUNT/issuer/ID, which
// means the same CA when names move on, and that CA's certificate without its parents.
func (c *Client) Issuer(ctx context.Context, ref string) (pinned string, certPEM []byte, err error) {
	pinned, cert, err := c.readIssuer(ctx, ref)
	if err != nil {
		return "", nil, fmt.Errorf("read the CA %s from Vault at %s: %w", ref, c.config.Address, err)
	}
	return pinned, []byte(certs.Encode(cert)), nil
}

// readIssuer uses the path that Vault serves without a token.
func (c *Client) readIssuer(ctx context.Context, ref string) (string, *x509.Certificate, error) {
	mount, name := clusterfile.SplitIssuer(ref)
	answer, err := c.api.Logical().ReadWithContext(ctx, mount+"/issuer/"+name+"/json")
	switch {
	// So that its mounts stay unknown, Vault asks for a token where there is none.
	case statusOf(err) == http.StatusForbidden || err == nil && answer == nil:
		return "", nil, fmt.Errorf("no PKI engine with that issuer is mounted at %s; check the path, and pki.vault.namespace", mount)
	case err != nil:
		return "", nil, c.explain(err, "")
	}
	cert, err := certificateIn(answer)
	if err != nil {
		return "", nil, err
	}
	id, _ := answer.Data["issuer_id"].(string)
	if id == "" {
		return "", nil, errors.New("the answer has no issuer_id; this Vault is too old")
	}
	pinned := mount + "/issuer/" + id
	c.mu.Lock()
	defer c.mu.Unlock()
	c.issuers[pinned] = cert
	return pinned, cert, nil
}

// pinnedIssuer asks Vault only once, since the certificate of an ID never changes.
func (c *Client) pinnedIssuer(ctx context.Context, pinned string) (*x509.Certificate, error) {
	c.mu.Lock()
	cert := c.issuers[pinned]
	c.mu.Unlock()
	if cert != nil {
		return cert, nil
	}
	_, cert, err := c.readIssuer(ctx, pinned)
	return cert, err
}

func certificateIn(answer *api.Secret) (*x509.Certificate, error) {
	var text string
	if answer != nil {
		text, _ = answer.Data["certificate"].(string)
	}
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("the answer has no certificate")
	}
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("the answer's certificate: %w", err)
	}
	return cert, nil
}
