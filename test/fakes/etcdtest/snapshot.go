// Package etcdtest gives tests snapshots, and real members on loopback.
package etcdtest

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"golang.org/x/crypto/nacl/secretbox"
	"google.golang.org/protobuf/proto"
)

// Change is one revision. A nil Value deletes the key.
type Change struct {
	Key   string
	Value []byte
}

// Database returns a bbolt file that has the changes as revisions 2, 3 and so on.
func Database(t testing.TB, changes ...Change) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "db")
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true, NoFreelistSync: true, PageSize: 4096})
	check(t, err)
	check(t, db.Update(func(tx *bbolt.Tx) error {
		keys, err := tx.CreateBucket([]byte("key"))
		check(t, err)
		for i, c := range changes {
			revision := binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint64(nil, uint64(i+2)), '_'), 0)
			if c.Value == nil {
				revision = append(revision, 't')
			}
			entry, err := proto.Marshal(&mvccpb.KeyValue{Key: []byte(c.Key), Value: c.Value})
			check(t, err)
			check(t, keys.Put(revision, entry))
		}
		return nil
	}))
	var size int64
	check(t, db.View(func(tx *bbolt.Tx) error { size = tx.Size(); return nil }))
	check(t, db.Close())
	data, err := os.ReadFile(path)
	check(t, err)
	return data[:size]
}

// Sealed makes a snapshot of a database.
func Sealed(database []byte) []byte {
	sum := sha256.Sum256(database)
	return slices.Concat(database, sum[:])
}

// Key is a key of the secretbox provider.
type Key struct {
	Name   string
	Secret [32]byte
}

// NewKey returns a random key.
func NewKey(name string) Key {
	k := Key{Name: name}
	_, _ = rand.Read(k.Secret[:]) // it never fails
	return k
}

// Encrypt returns a value as an API server stores it.
func (k Key) Encrypt(plain []byte) []byte {
	var nonce [24]byte
	_, _ = rand.Read(nonce[:]) // it never fails
	return secretbox.Seal(append([]byte("k8s:enc:secretbox:v1:"+k.Name+":"), nonce[:]...), plain, &nonce, &k.Secret)
}

// EncryptionConfig returns one for Secrets with those keys, and no identity provider.
func EncryptionConfig(keys ...Key) []byte {
	config := []byte("resources:\n- resources: [secrets]\n  providers:\n  - secretbox:\n      keys:\n")
	for _, k := range keys {
		config = fmt.Appendf(config, "      - {name: %s, secret: %q}\n", k.Name, base64.StdEncoding.EncodeToString(k.Secret[:]))
	}
	return config
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
