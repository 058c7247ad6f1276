package etcd

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestKeyringReadsTheProvidersOfAdoptedClusters(t *testing.T) {
	key, name, plain := bytes.Repeat([]byte{1}, 16), []byte("/registry/secrets/ns/a"), []byte("k8s\x00twelve bytes")
	block, _ := aes.NewCipher(key)
	gcm, _ := cipher.NewGCM(block)
	iv, nonce := bytes.Repeat([]byte{2}, 16), bytes.Repeat([]byte{3}, 12)
	padded := slices.Concat(plain, bytes.Repeat([]byte{16}, 16))
	cipher.NewCBCEncrypter(block, iv).CryptBlocks(padded, padded)
	for kind, sealed := range map[string][]byte{"aescbc": slices.Concat(iv, padded), "aesgcm": slices.Concat(nonce, gcm.Seal(nil, nonce, plain, name))} {
		value := slices.Concat([]byte("k8s:enc:"+kind+":v1:k:"), sealed)
		objection := func(key, value []byte) string {
			ring, err := parseKeyring(fmt.Appendf(nil, "resources: [{resources: [secrets], providers: [{%s: {keys: [{name: k, secret: %s}]}}]}]", kind, base64.StdEncoding.EncodeToString(key)))
			if err != nil {
				return err.Error()
			}
			return ring.objection(name, value)
		}
		if got := objection(key, value); got != "" {
			t.Errorf("%s %s", kind, got)
		}
		for _, got := range []string{objection(iv, value), objection(key, value[:len(value)-1])} {
			if !strings.Contains(got, "does not decrypt") {
				t.Errorf("%s with another key, or cut short: got %q", kind, got)
			}
		}
	}
}
