// Package pki makes and reads keys, certificates and kubeconfigs, as bytes.
package pki

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

const caLifetime = 10 * 365 * 24 * time.Hour

// CertPath is where an authority's certificate lives.
func CertPath(ca state.CA) string { return layout.PKI + "/" + string(ca) + ".crt" }

// KeyPath is where an authority's key lives.
func KeyPath(ca state.CA) string { return layout.PKI + "/" + string(ca) + ".key" }

// NewKeySet makes all that control-plane hosts share, by path: the three CAs,
// the service-account key and the key that encrypts Secrets.
func NewKeySet(now time.Time) (map[string][]byte, error) {
	files := map[string][]byte{}
	for ca, name := range map[state.CA]string{state.ClusterCA: "kubernetes", state.EtcdCA: "etcd-ca", state.FrontProxyCA: "front-proxy-ca"} {
		key, err := NewKey()
		if err != nil {
			return nil, err
		}
		template := &x509.Certificate{
			Subject:               pkix.Name{CommonName: name},
			DNSNames:              []string{name},
			NotBefore:             now.Add(-backdate),
			NotAfter:              now.Add(caLifetime),
			KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
			BasicConstraintsValid: true,
			IsCA:                  true,
		}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.signer.Public(), key.signer)
		if err != nil {
			return nil, err
		}
		files[CertPath(ca)], files[KeyPath(ca)] = encodeCert(der), key.PEM
	}

	// Outside verifiers of service-account tokens often accept only RS256.
	signer, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	key, err := wrapKey(signer)
	if err != nil {
		return nil, err
	}
	files[layout.PKI+"/sa.key"] = key.PEM
	files[layout.PKI+"/sa.pub"] = pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: key.Public})

	files[layout.EncryptionConfig], err = newEncryptionConfig()
	return files, err
}

func newEncryptionConfig() ([]byte, error) {
	type key struct {
		Name   string `json:"name"`
		Secret []byte `json:"secret"`
	}
	type secretbox struct {
		Keys []key `json:"keys"`
	}
	type provider struct {
		Secretbox *secretbox `json:"secretbox,omitempty"`
		Identity  *struct{}  `json:"identity,omitempty"`
	}
	type rule struct {
		Resources []string   `json:"resources"`
		Providers []provider `json:"providers"`
	}
	secret := make([]byte, 32)
	if _, err := rand.Read(secret); err != nil {
		return nil, err
	}
	return yaml.Marshal(struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Resources  []rule `json:"resources"`
	}{"apiserver.config.k8s.io/v1", "EncryptionConfiguration", []rule{{
		Resources: []string{"secrets"},
		Providers: []provider{{Secretbox: &secretbox{[]key{{"key1", secret}}}}, {Identity: &struct{}{}}},
	}}})
}
