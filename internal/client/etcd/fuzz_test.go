package etcd

import (
	"bytes"
	"encoding/base64"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
)

// FuzzPages writes over a part of a database, since no mutation of a whole one gets past its header.
func FuzzPages(f *testing.F) {
	database := smallDatabase(f)
	for at := uint16(0); int(at) < len(database); at += 512 {
		f.Add(at+8, []byte{1, 0, 2})
	}
	f.Add(uint16(0), []byte{})
	f.Fuzz(func(t *testing.T, at uint16, patch []byte) {
		damaged := bytes.Clone(database)
		copy(damaged[int(at)%len(damaged):], patch)
		found, err := scan(t.Context(), bytes.NewReader(damaged), int64(len(damaged)), func(_, _ []byte, _ bool) {})
		if err == nil && (found.Newest == 0 || found.Current < found.Newest) || err != nil && bytes.Equal(damaged, database) {
			t.Errorf("got %+v, %v", found, err)
		}
	})
}

// smallDatabase has pages of 512 bytes, among them branches and overflows, and a bucket in line.
func smallDatabase(f *testing.F) []byte {
	path := filepath.Join(f.TempDir(), "db")
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{PageSize: 512, NoSync: true})
	if err != nil {
		f.Fatal(err)
	}
	defer db.Close()
	var out bytes.Buffer
	err = db.Update(func(tx *bbolt.Tx) error {
		meta, _ := tx.CreateBucket([]byte("meta")) // the names are new
		keys, _ := tx.CreateBucket([]byte("key"))
		errs := []error{meta.Put([]byte("finishedCompactRev"), make([]byte, revisionSize))}
		for i := range 12 {
			key := make([]byte, revisionSize)
			key[7] = byte(i + 1)
			value, err := proto.Marshal(&mvccpb.KeyValue{Key: key, Value: make([]byte, 30*i)})
			errs = append(errs, err, keys.Put(key, value))
		}
		return errors.Join(errs...)
	})
	if err := errors.Join(err, db.View(func(tx *bbolt.Tx) error { _, err := tx.WriteTo(&out); return err })); err != nil {
		f.Fatal(err)
	}
	return out.Bytes()
}

func FuzzKeyring(f *testing.F) {
	key := base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{1}, 32))
	for kind := range providers {
		f.Add("resources: [{resources: [secrets], providers: [{"+kind+": {keys: [{name: k, secret: "+key+"}]}}]}]", "k8s:enc:"+kind+":v1:k:"+strings.Repeat("x", 48))
	}
	f.Fuzz(func(t *testing.T, config, value string) {
		ring, err := parseKeyring([]byte(config))
		if err != nil {
			return
		}
		if readable := ring.objection([]byte("name"), []byte(value)) == ""; readable != (ring.plain && !strings.HasPrefix(value, encryptedPrefix)) {
			t.Errorf("readable: %t, though no key sealed it", readable)
		}
	})
}
