package pki

import (
	"crypto/rand"
	"errors"

	"sigs.k8s.io/yaml"
)

// provider is one way to store a Secret. The API server writes with the first of a
// list, and reads with any.
type provider struct {
	Secretbox *secretbox `json:"secretbox,omitempty"`
	Identity  *struct{}  `json:"identity,omitempty"`
}

type secretbox struct {
	Keys []secretKey `json:"keys"`
}

type secretKey struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret"`
}

// identity stores a Secret as it is.
var identity = provider{Identity: &struct{}{}}

func newProvider(name string) provider {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // it never fails
	return provider{Secretbox: &secretbox{[]secretKey{{name, secret}}}}
}

// name is empty for identity.
func (p provider) name() string {
	if p.Secretbox == nil || len(p.Secretbox.Keys) == 0 {
		return ""
	}
	return p.Secretbox.Keys[0].Name
}

type encryptionFile struct {
	APIVersion string           `json:"apiVersion"`
	Kind       string           `json:"kind"`
	Resources  []encryptionRule `json:"resources"`
}

type encryptionRule struct {
	Resources []string   `json:"resources"`
	Providers []provider `json:"providers"`
}

func encryptionConfig(providers []provider) ([]byte, error) {
	return yaml.Marshal(encryptionFile{"apiserver.config.k8s.io/v1", "EncryptionConfiguration", []encryptionRule{{[]string{"secrets"}, providers}}})
}

func readProviders(config []byte) ([]provider, error) {
	var file encryptionFile
	// The parser's own error could quote a key.
	if yaml.UnmarshalStrict(config, &file) != nil || len(file.Resources) != 1 {
		return nil, errors.New("the encryption configuration is not one that Slipway wrote")
	}
	return file.Resources[0].Providers, nil
}

// StoredPrefix is how a Secret starts in etcd if it was written with the named key,
// or for no name unencrypted.
func StoredPrefix(key string) []byte {
	if key == "" {
		return []byte("k8s\x00")
	}
	return []byte("k8s:enc:secretbox:v1:" + key + ":")
}
