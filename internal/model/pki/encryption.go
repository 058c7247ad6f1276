package pki

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"

	"sigs.k8s.io/yaml"
)

// provider is one way to store a Secret. The API server writes with the first of a
// list, and reads with any.
type provider struct {
	Secretbox *keyList  `json:"secretbox,omitempty"`
	Identity  *struct{} `json:"identity,omitempty"`
	// These come only with an adopted cluster.
	AESCBC *keyList `json:"aescbc,omitempty"`
	AESGCM *keyList `json:"aesgcm,omitempty"`
}

type keyList struct {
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
	return provider{Secretbox: &keyList{[]secretKey{{name, secret}}}}
}

// name is empty for identity.
func (p provider) name() string {
	list := cmp.Or(p.Secretbox, p.AESCBC, p.AESGCM)
	if list == nil || len(list.Keys) == 0 {
		return ""
	}
	return list.Keys[0].Name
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

// encryptionConfig has the rule for Secrets first.
func encryptionConfig(secrets []provider, others ...encryptionRule) ([]byte, error) {
	rules := append([]encryptionRule{{[]string{"secrets"}, secrets}}, others...)
	return yaml.Marshal(encryptionFile{"apiserver.config.k8s.io/v1", "EncryptionConfiguration", rules})
}

func readRules(config []byte) (secrets []provider, others []encryptionRule, err error) {
	var file encryptionFile
	// The parser's own error could quote a key.
	if yaml.UnmarshalStrict(config, &file) != nil || len(file.Resources) == 0 {
		return nil, nil, errors.New("the encryption configuration is not one that Slipway wrote")
	}
	return file.Resources[0].Providers, file.Resources[1:], nil
}

// AdoptEncryption rewrites an API server's configuration, which may be empty, so that it
// reads and writes as before and Secrets have a rule of their own, for rotations to
// change. It also says whether they are encrypted.
func AdoptEncryption(config []byte) (adopted []byte, encrypts bool, err error) {
	var file encryptionFile
	if yaml.UnmarshalStrict(config, &file) != nil {
		return nil, false, errors.New("it is damaged, or has a provider other than aescbc, aesgcm, secretbox and identity, such as kms")
	}
	var secrets []provider
	var others []encryptionRule
	for _, rule := range file.Resources {
		isSecrets := func(resource string) bool { return resource == "secrets" || resource == "secrets." }
		if secrets == nil && slices.ContainsFunc(rule.Resources, func(r string) bool { return isSecrets(r) || r == "*." || r == "*.*" }) {
			secrets = slices.Clone(rule.Providers)
		} else if slices.ContainsFunc(rule.Resources, isSecrets) {
			secrets = append(secrets, rule.Providers...) // the API server reads with those of every rule that names them
		}
		if rule.Resources = slices.DeleteFunc(rule.Resources, isSecrets); len(rule.Resources) > 0 {
			others = append(others, rule)
		}
	}
	if !slices.ContainsFunc(secrets, func(p provider) bool { return p.Identity != nil }) {
		secrets = append(secrets, identity)
	}
	adopted, err = encryptionConfig(secrets, others...)
	return adopted, secrets[0].Identity == nil, err
}

// StoredPrefix is how a Secret starts in etcd if it was written with the named key,
// or for no name unencrypted.
func StoredPrefix(key string) []byte {
	if key == "" {
		return []byte("k8s\x00")
	}
	return []byte("k8s:enc:secretbox:v1:" + key + ":")
}
