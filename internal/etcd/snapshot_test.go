package etcd

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
)

func database(t *testing.T, bucket string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "db")
	db, err := bbolt.Open(path, 0o600, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := db.Update(func(tx *bbolt.Tx) error {
		b, err := tx.CreateBucket([]byte(bucket))
		if err != nil {
			return err
		}
		return b.Put([]byte("revision"), []byte("value"))
	}); err != nil {
		t.Fatal(err)
	}
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestVerifySnapshot(t *testing.T) {
	sealed := func(data []byte) []byte { sum := sha256.Sum256(data); return slices.Concat(data, sum[:]) }
	good := sealed(database(t, "key"))
	altered := slices.Clone(good)
	altered[len(altered)/2]++
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"whole":        {good, ""},
		"cut short":    {good[:len(good)-4096], "checksum"},
		"altered":      {altered, "checksum"},
		"empty":        {nil, "checksum"},
		"no database":  {sealed(make([]byte, 32<<10)), "does not open"},
		"without keys": {sealed(database(t, "meta")), "holds no keys"},
	} {
		path := filepath.Join(t.TempDir(), "snapshot")
		if err := os.WriteFile(path, c.content, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := VerifySnapshot(path); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
