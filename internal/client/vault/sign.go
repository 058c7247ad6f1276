package vault

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// clockSlack allows for Vault's clock being ahead: it refuses a TTL that ends after the issuer does.
const clockSlack = time.Minute

// Sign has a pinned issuer sign a request, which must carry the subject's name,
// groups, DNS names and addresses. The certificate ends after lifetime, or with
// its issuer if that comes first. It is returned without its chain.
func (c *Client) Sign(
	ctx context.Context, pinned string, csrDER []byte, subject state.Subject, lifetime time.Duration,
) (certPEM []byte, err error) {
	leaf, err := c.sign(ctx, pinned, csrDER, subject, lifetime)
	if err != nil {
		return nil, fmt.Errorf("have Vault at %s sign for %s: %w", c.config.Address, subject.CommonName, err)
	}
	return []byte(certs.Encode(leaf)), nil
}

func (c *Client) sign(
	ctx context.Context, pinned string, csrDER []byte, subject state.Subject, lifetime time.Duration,
) (*x509.Certificate, error) {
	csr, err := x509.ParseCertificateRequest(csrDER)
	if err != nil {
		return nil, fmt.Errorf("read the request: %w", err)
	}
	issuer, err := c.pinnedIssuer(ctx, pinned)
	if err != nil {
		return nil, fmt.Errorf("read the CA %s: %w", pinned, err)
	}
	usageNames, usages := extendedUsages(subject)
	request := map[string]any{
		"csr":           string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csrDER})),
		"key_usage":     []string{"DigitalSignature"},
		"ext_key_usage": usageNames,
	}
	switch left := time.Until(issuer.NotAfter); {
	case left <= 0:
		return nil, fmt.Errorf("the CA %s expired on %s", pinned, issuer.NotAfter.Format(time.DateOnly))
	case left-clockSlack < lifetime:
		request["not_after"] = issuer.NotAfter.UTC().Format(time.RFC3339)
	default:
		request["ttl"] = ttl(lifetime)
	}
	answer, now, err := c.write(ctx, path.Join(pinned, "sign-verbatim", c.config.Role), request)
	if err != nil {
		return nil, err
	}
	leaf, err := certificateIn(answer)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(checkOrigin(leaf, issuer, csr), checkSubject(leaf, subject, usages)); err != nil {
		return nil, err
	}
	if got, want := leaf.NotAfter.Sub(now), min(lifetime, issuer.NotAfter.Sub(now)); got < want-want/10 {
		return nil, c.tooShort(pinned, got, lifetime)
	}
	return leaf, nil
}

func ttl(d time.Duration) string {
	if d%time.Hour == 0 {
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%ds", d/time.Second)
}

func (c *Client) tooShort(pinned string, got, want time.Duration) error {
	mount, _ := clusterfile.SplitIssuer(pinned)
	remedy := fmt.Sprintf("run vault secrets tune -max-lease-ttl=%s %s", ttl(want), mount)
	if c.config.Role != "" {
		remedy += " and raise the max_ttl of the role " + c.config.Role
	}
	return fmt.Errorf("its maximum TTL cut the lifetime from %s to %s; lower pki.leafLifetime, or %s",
		lifetime.Duration(want), lifetime.Duration(got.Round(10*time.Second)), remedy)
}

// extendedUsages returns them as Vault names them, and as Go does.
func extendedUsages(subject state.Subject) (names []string, usages []x509.ExtKeyUsage) {
	if subject.Server {
		names, usages = append(names, "ServerAuth"), append(usages, x509.ExtKeyUsageServerAuth)
	}
	if subject.Client {
		names, usages = append(names, "ClientAuth"), append(usages, x509.ExtKeyUsageClientAuth)
	}
	return names, usages
}

func checkOrigin(leaf, issuer *x509.Certificate, csr *x509.CertificateRequest) error {
	switch {
	case leaf.CheckSignatureFrom(issuer) != nil:
		return fmt.Errorf("the certificate is not signed by %q", issuer.Subject)
	case !bytes.Equal(leaf.RawSubjectPublicKeyInfo, csr.RawSubjectPublicKeyInfo):
		return errors.New("the certificate is for another key than the request")
	case leaf.IsCA:
		return errors.New("the certificate is a CA's")
	}
	return nil
}

func checkSubject(leaf *x509.Certificate, want state.Subject, usages []x509.ExtKeyUsage) error {
	return errors.Join(
		same("common name", []string{leaf.Subject.CommonName}, []string{want.CommonName}),
		same("groups", leaf.Subject.Organization, want.Groups),
		same("DNS names", leaf.DNSNames, want.DNSNames),
		same("addresses", leaf.IPAddresses, want.IPs),
		same("extended key usages", leaf.ExtKeyUsage, usages),
		same("unknown extended key usages", leaf.UnknownExtKeyUsage, []string(nil)),
	)
}

// same compares two sets by their text.
func same[G, W any](what string, got []G, want []W) error {
	if g, w := sortedText(got), sortedText(want); !slices.Equal(g, w) {
		return fmt.Errorf("the certificate has the %s %q, not %q", what, g, w)
	}
	return nil
}

func sortedText[T any](items []T) []string {
	texts := lists.Map(items, func(item T) string { return fmt.Sprint(item) })
	slices.Sort(texts)
	return slices.Compact(texts)
}
