package etcd_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/etcdtest"
)

func verify(t *testing.T, snapshot, config []byte) (state.Database, error) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "snapshot"))
	if err == nil {
		defer file.Close()
		_, err = file.Write(snapshot)
	}
	if err != nil {
		t.Fatal(err)
	}
	return etcd.VerifySnapshot(t.Context(), file, config)
}

func expect(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

// deep has a branch page, and values that overflow their pages.
func deep(t *testing.T) []byte {
	var changes []etcdtest.Change
	for i := range 40 {
		changes = append(changes, etcdtest.Change{Key: fmt.Sprint("/k", i), Value: bytes.Repeat([]byte{1}, 100*i)})
	}
	return etcdtest.Database(t, changes...)
}

func TestVerifySnapshot(t *testing.T) {
	database := deep(t)
	good := etcdtest.Sealed(database)
	if got, err := verify(t, good, nil); err != nil || got != (state.Database{Size: int64(len(good)), Digest: state.Digest(good), Revision: 41}) {
		t.Errorf("got %+v, %v", got, err)
	}
	altered, blanked, torn := slices.Clone(good), slices.Clone(database), slices.Clone(database)
	altered[len(altered)/2]++
	clear(blanked[5*4096:])
	clear(torn[4096 : 2*4096])
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"cut short":         {good[:len(good)-4096], "checksum"},
		"altered":           {altered, "checksum"},
		"empty":             {nil, "checksum"},
		"no database":       {etcdtest.Sealed(make([]byte, 32<<10)), "does not open"},
		"pages missing":     {etcdtest.Sealed(database[:len(database)-4096]), "does not open"},
		"pages blank":       {etcdtest.Sealed(blanked), "is damaged"},
		"old meta page bad": {etcdtest.Sealed(torn), ""},
		"without keys":      {etcdtest.Sealed(etcdtest.Database(t)), "holds no keys"},
	} {
		_, err := verify(t, c.content, nil)
		expect(t, name, err, c.want)
	}
}

func TestASnapshotShowsWhoseDataItHas(t *testing.T) {
	const id, key = "0b1e5f3a-7c52-4d0e-9a41-6f2d8c7b1e90", "/registry/namespaces/kube-system"
	for name, c := range map[string]struct {
		key, value string
		lacks      bool
	}{
		"its own":           {key, "k8s\x00\x2a\x24" + id, false},
		"another prefix":    {"/prod/namespaces/kube-system", `{"metadata":{"uid":"` + id + `"}}`, false},
		"encrypted":         {key, "k8s:enc:aesgcm:v1:key:...", false},
		"made anew":         {key, "k8s\x00\x2a\x24another", true},
		"only a mention":    {"/registry/configmaps/kube-system/note", id, true},
		"no such namespace": {"/registry/health", "{}", true},
	} {
		path := filepath.Join(t.TempDir(), "snapshot")
		snapshot := etcdtest.Sealed(etcdtest.Database(t, etcdtest.Change{Key: c.key, Value: []byte(c.value)}))
		expect(t, name, os.WriteFile(path, snapshot, 0o600), "")
		file, err := os.Open(path)
		expect(t, name, err, "")
		lacks, err := etcd.LacksDataID(t.Context(), file, state.Database{Size: int64(len(snapshot))}, id)
		if err != nil || lacks != c.lacks {
			t.Errorf("%s: got %v, %v", name, lacks, err)
		}
		file.Close()
	}
}

func TestDamageThatEtcdSealedIsFound(t *testing.T) {
	database, checked := deep(t), 0
	for page := 4; page*4096 < len(database); page++ {
		if int(database[page*4096]) != page {
			continue // it is part of a value
		}
		// The page's number, kind, count and overflow, and its first element.
		for _, at := range []int{0, 8, 11, 15, 23, 27} {
			damaged := slices.Clone(database)
			damaged[page*4096+at] ^= 0x40
			_, err := verify(t, etcdtest.Sealed(damaged), nil)
			expect(t, fmt.Sprintf("byte %d of page %d", at, page), err, "is damaged")
			checked++
		}
	}
	if checked < 30 {
		t.Errorf("only %d bytes were tried", checked)
	}
}

func TestSecretsMustDecrypt(t *testing.T) {
	old, current := etcdtest.NewKey("old"), etcdtest.NewKey("current")
	only, both := etcdtest.EncryptionConfig(current), etcdtest.EncryptionConfig(current, old)
	plain := []byte("k8s\x00secret")
	secret := func(name string, value []byte) etcdtest.Change {
		return etcdtest.Change{Key: "/registry/secrets/ns/" + name, Value: value}
	}
	type history = []etcdtest.Change
	for name, c := range map[string]struct {
		history history
		config  []byte
		count   int
		want    string
	}{
		"two keys":         {history{secret("a", old.Encrypt(plain)), secret("b", current.Encrypt(plain))}, both, 2, ""},
		"rewritten":        {history{secret("a", old.Encrypt(plain)), secret("a", current.Encrypt(plain))}, only, 1, ""},
		"deleted":          {history{secret("a", old.Encrypt(plain)), secret("a", nil)}, only, 0, ""},
		"encryption off":   {history{secret("a", plain)}, nil, 1, ""},
		"identity":         {history{secret("a", plain)}, slices.Concat(only, []byte("  - identity: {}\n")), 1, ""},
		"no identity":      {history{secret("a", plain)}, only, 1, "ns/a is not encrypted"},
		"key dropped":      {history{secret("a", old.Encrypt(plain)), secret("b", current.Encrypt(plain))}, only, 2, "1 of the snapshot's 2 Secrets cannot be read\n  ns/a needs the key \"old\""},
		"another key":      {history{secret("a", etcdtest.NewKey("current").Encrypt(plain))}, only, 1, "does not decrypt"},
		"no configuration": {history{secret("a", current.Encrypt(plain))}, nil, 1, "needs the key"},
		"other provider":   {history{secret("a", []byte("k8s:enc:kms:v2:k:data"))}, only, 1, "kms"},
		"another prefix": {history{
			{Key: "/prod/secrets/ns/a", Value: old.Encrypt(plain)}, {Key: "/prod/example.com/secrets/ns/custom", Value: []byte("{}")}, {Key: "/prod/configmaps/secrets/b", Value: plain},
		}, only, 1, "ns/a needs the key"},
		"bad file": {history{secret("a", plain)}, []byte("resources: hunter2"), 0, "not an EncryptionConfiguration"},
	} {
		got, err := verify(t, etcdtest.Sealed(etcdtest.Database(t, c.history...)), c.config)
		expect(t, name, err, c.want)
		if got.Secrets != c.count {
			t.Errorf("%s: counted %d Secrets, want %d", name, got.Secrets, c.count)
		}
	}

	const namesake = "/registry/example.com/secrets/ns/a"
	changes := history{secret("a", old.Encrypt(plain)), {Key: namesake, Value: []byte("{}")}, {Key: namesake}}
	_, err := verify(t, etcdtest.Sealed(etcdtest.Database(t, changes...)), only)
	expect(t, "a custom resource of the same name is deleted", err, "ns/a needs the key")
}
