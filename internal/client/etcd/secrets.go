package etcd

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/crypto/nacl/secretbox"
	"sigs.k8s.io/yaml"
)

const secretsPrefix = "/registry/secrets/"

// census follows Secrets through their revisions, oldest first. Only the last
// counts: earlier ones may need a key that has been dropped since.
type census struct {
	keyring
	// live holds digests of names, which keeps a million of them small.
	live map[[16]byte]struct{}
	// unreadable has a complaint by etcd's whole key, since the deletion of a custom resource can look like a Secret's.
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
	delete(c.unreadable, string(key))
	if deleted {
		delete(c.live, [16]byte(sum[:]))
		return
	}
	c.live[[16]byte(sum[:])] = struct{}{}
	if why := c.objection(key, value); why != "" {
		c.unreadable[string(key)] = string(name) + " " + why
	}
}

func (c *census) verdict() error {
	if len(c.unreadable) == 0 {
		return nil
	}
	all := slices.Sorted(maps.Values(c.unreadable))
	examples := strings.Join(all[:min(3, len(all))], "\n  ")
	return fmt.Errorf("%d of the snapshot's %d Secrets cannot be read\n  %s", len(all), max(len(all), len(c.live)), examples)
}

// An encrypted value is "k8s:enc:PROVIDER:v1:KEY:", a nonce and the ciphertext.
const encryptedPrefix = "k8s:enc:"

// provider is one of the API server's ways to encrypt.
type provider struct {
	keySizes []int
	nonce    int
	// opens says whether a key decrypts what is stored under a name in etcd.
	opens func(key, name, nonce, sealed []byte) bool
}

var aesKeySizes = []int{32, 24, 16}

var providers = map[string]provider{
	"secretbox": {[]int{32}, 24, func(key, _, nonce, sealed []byte) bool {
		_, ok := secretbox.Open(nil, sealed, (*[24]byte)(nonce), (*[32]byte)(key))
		return ok
	}},
	"aesgcm": {aesKeySizes, 12, func(key, name, nonce, sealed []byte) bool {
		block, _ := aes.NewCipher(key) // its size was checked
		gcm, err := cipher.NewGCM(block)
		if err == nil {
			_, err = gcm.Open(nil, nonce, sealed, name)
		}
		return err == nil
	}},
	// It has no checksum, so the object's first bytes and its padding must do.
	"aescbc": {aesKeySizes, aes.BlockSize, func(key, _, nonce, sealed []byte) bool {
		if len(sealed) == 0 || len(sealed)%aes.BlockSize != 0 {
			return false
		}
		block, _ := aes.NewCipher(key) // its size was checked
		plain := make([]byte, len(sealed))
		cipher.NewCBCDecrypter(block, nonce).CryptBlocks(plain, sealed)
		padding := plain[len(plain)-1:]
		return bytes.HasPrefix(plain, []byte("k8s\x00")) && padding[0] > 0 && bytes.HasSuffix(plain, bytes.Repeat(padding, int(padding[0])))
	}},
}

// keyring is how an API server with a given configuration reads Secrets.
type keyring struct {
	keys map[keyID][][]byte
	// plain says that it reads those that are not encrypted.
	plain bool
}

type keyID struct{ provider, name string }

func parseKeyring(encryptionConfig []byte) (keyring, error) {
	var config struct {
		Resources []struct {
			Resources []string `json:"resources"`
			Providers []map[string]struct {
				Keys []struct {
					Name   string `json:"name"`
					Secret []byte `json:"secret"`
				} `json:"keys"`
			} `json:"providers"`
		} `json:"resources"`
	}
	if yaml.Unmarshal(encryptionConfig, &config) != nil {
		// The parser's own message could quote a key.
		return keyring{}, errors.New("encryption.yaml is not an EncryptionConfiguration")
	}
	ring := keyring{keys: map[keyID][][]byte{}}
	for _, rule := range config.Resources {
		if !slices.ContainsFunc(rule.Resources, func(r string) bool { return r == "secrets" || r == "*." || r == "*.*" }) {
			continue
		}
		for _, entry := range rule.Providers {
			for kind, settings := range entry {
				ring.plain = ring.plain || kind == "identity"
				for _, key := range settings.Keys {
					if p, known := providers[kind]; known && !slices.Contains(p.keySizes, len(key.Secret)) {
						return keyring{}, fmt.Errorf("key %q of encryption.yaml has %d bytes, not %d",
							key.Name, len(key.Secret), p.keySizes[0])
					}
					id := keyID{kind, key.Name}
					ring.keys[id] = append(ring.keys[id], key.Secret)
				}
			}
		}
		return ring, nil
	}
	return keyring{plain: true}, nil
}

// objection says why an API server could not read the value that is stored under a name, or returns "".
func (r keyring) objection(name, value []byte) string {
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
	id, sealed := keyID{string(parts[0]), string(parts[2])}, parts[3]
	p, known := providers[id.provider]
	switch {
	case !known:
		return fmt.Sprintf("is encrypted by the provider %.20q, which Slipway does not read", id.provider)
	case r.keys[id] == nil:
		return fmt.Sprintf("needs the key %.64q, which encryption.yaml lacks", id.name)
	case len(sealed) < p.nonce:
		return "is cut short"
	case slices.ContainsFunc(r.keys[id], func(key []byte) bool { return p.opens(key, name, sealed[:p.nonce], sealed[p.nonce:]) }):
		return ""
	}
	return fmt.Sprintf("does not decrypt with the key %q of encryption.yaml", id.name)
}
