package kubeconfig

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
)

// Credential is a client's certificate and its key, in PEM.
type Credential struct{ Cert, Key []byte }

// Cache keeps one credential in ~/.kube/cache/slipway, which only its owner can read.
type Cache struct {
	path string
	lock *os.File
}

// OpenCache returns the cache of the credential that the words ask for. It waits while another process has that open, so
// that several kubectls which start together get one certificate.
func OpenCache(words []string) (*Cache, error) {
	dir, err := kubeFolder()
	if err != nil {
		return nil, err
	}
	dir = filepath.Join(dir, "cache", "slipway")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	name := filepath.Join(dir, fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", words))))
	lock, err := os.OpenFile(name+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		_ = lock.Close() // nothing was written
		return nil, fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	return &Cache{name + ".pem", lock}, nil
}

// Close lets other processes open the cache.
func (c *Cache) Close() { _ = c.lock.Close() }

// Put replaces the credential.
func (c *Cache) Put(credential Credential) error {
	return renameio.WriteFile(c.path, slices.Concat(credential.Cert, credential.Key), 0o600,
		renameio.IgnoreUmask(), renameio.WithTempDir(filepath.Dir(c.path)))
}

// get returns the zero value if there is no credential, or one that is damaged or ends before the given time.
func (c *Cache) get(until time.Time) Credential {
	data, _ := os.ReadFile(c.path) // what cannot be read is fetched again
	var credential Credential
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			credential.Cert = append(credential.Cert, pem.EncodeToMemory(block)...)
		} else {
			credential.Key = pem.EncodeToMemory(block)
		}
	}
	if credential.expires().Before(until) {
		return Credential{}
	}
	return credential
}

// expires returns the zero time unless the certificate goes with the key.
func (c Credential) expires() time.Time {
	pair, err := tls.X509KeyPair(c.Cert, c.Key)
	if err != nil {
		return time.Time{}
	}
	return pair.Leaf.NotAfter
}
