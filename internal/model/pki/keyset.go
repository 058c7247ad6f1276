// Package pki makes and reads keys, certificates and kubeconfigs, as bytes.
package pki

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Files is a key set: all that control-plane hosts share, by path.
type Files = map[string][]byte

// Authorities says where CAs come from.
type Authorities struct {
	// Given are the operator's own. The others are made, and last for Lifetime.
	Given    map[state.CA]Authority `json:"given,omitempty"`
	Lifetime time.Duration          `json:"lifetime"`
}

// Authority is a CA as PEM. It has no key if that stays in Vault.
type Authority struct {
	Cert []byte `json:"cert"`
	Key  []byte `json:"key,omitempty"`
}

// NewKeySet makes the three CAs, the service-account key and, unless plaintext is
// set, the key that encrypts Secrets.
func NewKeySet(from Authorities, plaintext bool, now time.Time) (Files, error) {
	files := Files{}
	for _, ca := range state.CAs() {
		authority, err := from.get(ca, "", now)
		if err != nil {
			return nil, err
		}
		authority.put(files, ca)
	}
	var err error
	if files[layout.AccountKey], files[layout.AccountPublicKeys], err = newAccountKey(); err != nil {
		return nil, err
	}
	providers := []provider{identity}
	if !plaintext {
		providers = []provider{newProvider("key1"), identity}
	}
	files[layout.EncryptionConfig], err = encryptionConfig(providers)
	return files, err
}

func (a Authority) put(files Files, ca state.CA) {
	if files[ca.CertPath()], files[ca.KeyPath()] = a.Cert, a.Key; a.Key == nil {
		delete(files, ca.KeyPath())
	}
}

// get adds the suffix to the name of a CA that it makes. Some clients try only the
// first CA that has a certificate's issuer for its name.
func (from Authorities) get(ca state.CA, suffix string, now time.Time) (Authority, error) {
	if given, ok := from.Given[ca]; ok {
		return given, nil
	}
	key, err := NewKey()
	if err != nil {
		return Authority{}, err
	}
	name := map[state.CA]string{state.ClusterCA: "kubernetes", state.EtcdCA: "etcd-ca", state.FrontProxyCA: "front-proxy-ca"}[ca] + suffix
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		DNSNames:              []string{name},
		NotBefore:             now.Add(-MaxBackdate),
		NotAfter:              now.Add(from.Lifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.signer.Public(), key.signer)
	return Authority{encodeCert(der), key.PEM}, err
}

// newAccountKey makes an RSA key, since outside verifiers of service-account tokens
// often accept only RS256.
func newAccountKey() (private, public []byte, err error) {
	signer, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, nil, err
	}
	key, err := wrapKey(signer)
	return key.PEM, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: key.Public}), err
}

// ReadAuthorities describes the certificates of a trust file, in order.
func ReadAuthorities(bundle []byte) []state.Authority {
	return lists.Map(certificates(bundle), func(ca *x509.Certificate) state.Authority {
		return state.Authority{
			Digest:     state.Digest(encodeCert(ca.Raw)),
			CommonName: ca.Subject.CommonName,
			NotAfter:   ca.NotAfter,
		}
	})
}

// certificates passes over what it cannot read.
func certificates(bundle []byte) []*x509.Certificate {
	var all []*x509.Certificate
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, cert)
		}
	}
	return all
}

// AdoptAuthority returns a CA's certificate as a key set holds it: alone, in plain PEM.
func AdoptAuthority(cert, key []byte) ([]byte, error) {
	all := certificates(cert)
	if len(all) != 1 {
		return nil, fmt.Errorf("it holds %d certificates, and Slipway needs the CA's alone", len(all))
	}
	if _, err := tls.X509KeyPair(cert, key); err != nil {
		return nil, fmt.Errorf("its key cannot be used: %w", err)
	}
	return encodeCert(all[0].Raw), nil
}
