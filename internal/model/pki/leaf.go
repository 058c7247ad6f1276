package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// MaxBackdate lets a host whose clock is a little behind accept a new certificate. A
// short-lived one gets less, or it would be due for renewal from the start.
const MaxBackdate = 5 * time.Minute

// Key is a private key.
type Key struct {
	PEM []byte
	// Public is its public half in PKIX DER form.
	Public []byte
	signer crypto.Signer
}

// NewKey makes a P-256 key.
func NewKey() (Key, error) {
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Key{}, err
	}
	return wrapKey(signer)
}

// KeyOf returns the key of a certificate, provided that the two match.
func KeyOf(certPEM, keyPEM []byte) (Key, error) {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return Key{}, err
	}
	signer, ok := pair.PrivateKey.(crypto.Signer)
	if !ok {
		return Key{}, errors.New("the key cannot sign")
	}
	return wrapKey(signer)
}

func wrapKey(signer crypto.Signer) (Key, error) {
	private, err := x509.MarshalPKCS8PrivateKey(signer)
	if err != nil {
		return Key{}, err
	}
	public, err := x509.MarshalPKIXPublicKey(signer.Public())
	return Key{pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), public, signer}, err
}

// Request returns a signing request, in DER form.
func (k Key) Request(subject state.Subject) ([]byte, error) {
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject:     pkix.Name{CommonName: subject.CommonName, Organization: subject.Groups},
		DNSNames:    subject.DNSNames,
		IPAddresses: addresses(subject),
	}, k.signer)
}

func addresses(subject state.Subject) []net.IP {
	return lists.Map(subject.IPs, func(ip netip.Addr) net.IP { return ip.AsSlice() })
}

// Sign issues a certificate that ends after lifetime, or with its CA if that
// comes first.
func Sign(caCert, caKey []byte, subject state.Subject, request []byte, now time.Time, lifetime time.Duration) ([]byte, error) {
	ca, err := tls.X509KeyPair(caCert, caKey)
	if err != nil {
		return nil, fmt.Errorf("read CA %s: %w", subject.CA, err)
	}
	if now.After(ca.Leaf.NotAfter) {
		return nil, fmt.Errorf("CA %s expired on %s", subject.CA, ca.Leaf.NotAfter.Format(time.DateOnly))
	}
	asked, err := x509.ParseCertificateRequest(request)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: subject.CommonName, Organization: subject.Groups},
		DNSNames:              subject.DNSNames,
		IPAddresses:           addresses(subject),
		NotBefore:             now.Add(-min(MaxBackdate, lifetime/10)),
		NotAfter:              slices.MinFunc([]time.Time{now.Add(lifetime), ca.Leaf.NotAfter}, time.Time.Compare),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
	if subject.Server {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if subject.Client {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, asked.PublicKey, ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	return encodeCert(der), nil
}

// Inspect reads a leaf into found, and notes as its Problem a key that does not
// match or a signature that is not the CA's.
func Inspect(found *state.Credential, certPEM, keyPEM, caPEM []byte) {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		found.Problem = err.Error()
		return
	}
	leaf := pair.Leaf
	found.NotBefore, found.NotAfter = leaf.NotBefore, leaf.NotAfter
	found.CommonName, found.Groups, found.DNSNames = leaf.Subject.CommonName, leaf.Subject.Organization, leaf.DNSNames
	for _, ip := range leaf.IPAddresses {
		if addr, ok := netip.AddrFromSlice(ip); ok {
			found.IPs = append(found.IPs, addr.Unmap())
		}
	}
	found.Server = slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	found.Client = slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	if found.Issuer = issuer(leaf, caPEM); found.Issuer == "" {
		found.Problem = "not signed by the cluster's CA"
	}
}

// GroupsOf returns the groups of a file's first certificate, and false if it has no certificate.
func GroupsOf(certPEM []byte) ([]string, bool) {
	all := certificates(certPEM)
	if len(all) == 0 {
		return nil, false
	}
	return all[0].Subject.Organization, true
}

// signedForServer says that one of the CAs issued a certificate for a server. Dates do not count.
func signedForServer(leaf *x509.Certificate, caPEM []byte) bool {
	return slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageServerAuth) && issuer(leaf, caPEM) != ""
}

func issuer(leaf *x509.Certificate, caPEM []byte) string {
	for _, ca := range certificates(caPEM) {
		if bytes.Equal(leaf.RawIssuer, ca.RawSubject) && leaf.CheckSignatureFrom(ca) == nil {
			return state.Digest(encodeCert(ca.Raw))
		}
	}
	return ""
}

// ClientTLS is the configuration of a client that trusts only caPEM.
func ClientTLS(certPEM, keyPEM, caPEM []byte) (*tls.Config, error) {
	config, err := TrustOnly(caPEM)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	config.Certificates = []tls.Certificate{pair}
	return config, err
}

// TrustOnly is the configuration of an anonymous client that trusts only caPEM.
func TrustOnly(caPEM []byte) (*tls.Config, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(caPEM) {
		return nil, errors.New("the CA file holds no certificate")
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}

func encodeCert(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
