package etcd

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/crypto/nacl/secretbox"
	"sigs.k8s.io/yaml"
)

const (
	secretsPrefix = "/registry/secrets/"
	// An encrypted value is "k8s:enc:PROVIDER:v1:KEY:", a nonce and the box.
	encryptedPrefix = "k8s:enc:"
	nonceSize       = 24
)

// keyring is how an API server with a given configuration reads Secrets.
type keyring struct {
	boxes map[string][]*[32]byte
	// plain says that it reads those that are not encrypted.
	plain bool
}

func parseKeyring(encryptionConfig []byte) (keyring, error) {
	var config struct {
		Resources []struct {
			Resources []string `json:"resources"`
			Providers []struct {
				Identity  *struct{} `json:"identity"`
				Secretbox struct {
					Keys []struct {
						Name   string `json:"name"`
						Secret []byte `json:"secret"`
					} `json:"keys"`
				} `json:"secretbox"`
			} `json:"providers"`
		} `json:"resources"`
	}
	if yaml.Unmarshal(encryptionConfig, &config) != nil {
		// The parser's own message could quote a key.
		return keyring{}, errors.New("encryption.yaml is not an EncryptionConfiguration")
	}
	ring := keyring{boxes: map[string][]*[32]byte{}}
	for _, rule := range config.Resources {
		if !slices.ContainsFunc(rule.Resources, func(r string) bool { return r == "secrets" || r == "*." || r == "*.*" }) {
			continue
		}
		for _, provider := range rule.Providers {
			ring.plain = ring.plain || provider.Identity != nil
			for _, key := range provider.Secretbox.Keys {
				if len(key.Secret) != 32 {
					return keyring{}, fmt.Errorf("key %q of encryption.yaml has %d bytes, not 32", key.Name, len(key.Secret))
				}
				ring.boxes[key.Name] = append(ring.boxes[key.Name], (*[32]byte)(key.Secret))
			}
		}
		return ring, nil
	}
	return keyring{plain: true}, nil
}

// objection says why a stored value cannot be read, or "".
func (r keyring) objection(value []byte) string {
	rest, encrypted := bytes.CutPrefix(value, []byte(encryptedPrefix))
	if !encrypted {
		if r.plain {
			return ""
		}
		return "is not encrypted, and encryption.yaml has no identity provider"
	}
	parts := bytes.SplitN(rest, []byte(":"), 4)
	if len(parts) < 4 {
		return "is cut short"
	}
	provider, name, sealed := string(parts[0]), string(parts[2]), parts[3]
	switch {
	case provider != "secretbox":
		return fmt.Sprintf("is encrypted by the provider %.20q, which Slipway does not read", provider)
	case r.boxes[name] == nil:
		return fmt.Sprintf("needs the key %.64q, which encryption.yaml lacks", name)
	case len(sealed) < nonceSize:
		return "is cut short"
	}
	for _, key := range r.boxes[name] {
		if _, ok := secretbox.Open(nil, sealed[nonceSize:], (*[nonceSize]byte)(sealed), key); ok {
			return ""
		}
	}
	return fmt.Sprintf("does not decrypt with the key %q of encryption.yaml", name)
}

// census follows Secrets through their revisions, oldest first. Only the last
// counts: earlier ones may need a key that has been dropped since.
type census struct {
	keyring
	// live holds digests of names, which keeps a million of them small.
	live       map[[16]byte]struct{}
	unreadable map[string]string
}

func newCensus(encryptionConfig []byte) (*census, error) {
	ring, err := parseKeyring(encryptionConfig)
	return &census{ring, map[[16]byte]struct{}{}, map[string]string{}}, err
}

// secretName also knows a Secret under an --etcd-prefix of the user's. There only its
// value tells it from a custom resource named "secrets", which is stored as JSON.
func secretName(key, value []byte) ([]byte, bool) {
	if name, ok := bytes.CutPrefix(key, []byte(secretsPrefix)); ok {
		return name, true
	}
	_, name, _ := bytes.Cut(key, []byte("/secrets/"))
	return name, bytes.Count(name, []byte("/")) == 1 && !bytes.HasPrefix(value, []byte("{"))
}

func (c *census) note(key, value []byte, deleted bool) {
	name, isSecret := secretName(key, value)
	if !isSecret {
		return
	}
	sum := sha256.Sum256(name)
	delete(c.unreadable, string(name))
	if deleted {
		delete(c.live, [16]byte(sum[:]))
		return
	}
	c.live[[16]byte(sum[:])] = struct{}{}
	if why := c.objection(value); why != "" {
		c.unreadable[string(name)] = why
	}
}

func (c *census) verdict() error {
	if len(c.unreadable) == 0 {
		return nil
	}
	var examples strings.Builder
	names := slices.Sorted(maps.Keys(c.unreadable))
	for _, name := range names[:min(3, len(names))] {
		fmt.Fprintf(&examples, "\n  %s %s", name, c.unreadable[name])
	}
	return fmt.Errorf("%d of the snapshot's %d Secrets cannot be read%s", len(names), len(c.live), examples.String())
}
