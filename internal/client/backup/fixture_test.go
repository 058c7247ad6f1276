package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/etcdtest"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func expect(t *testing.T, what string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func tempFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// fixture is a cluster with one Secret, and a key pair to back it up with.
type fixture struct {
	t          *testing.T
	manifest   Manifest
	keys       map[string][]byte
	snapshot   []byte
	recipients []age.Recipient
	identities []string
}

func newFixture(t *testing.T, filler int) *fixture {
	key, identity := etcdtest.NewKey("key1"), must(age.GenerateX25519Identity())
	f := &fixture{
		t: t, recipients: []age.Recipient{identity.Recipient()}, identities: []string{tempFile(t, identity.String())},
		keys: map[string][]byte{layout.EncryptionConfig: etcdtest.EncryptionConfig(key), layout.PKI + "/sa.key": []byte("the signing key"), "/etc/other/empty": {}},
		snapshot: etcdtest.Sealed(etcdtest.Database(t,
			etcdtest.Change{Key: "/registry/secrets/ns/a", Value: key.Encrypt([]byte("password"))}, etcdtest.Change{Key: "/filler", Value: make([]byte, filler)})),
	}
	f.manifest = Manifest{
		Format: format, Taken: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		Identity: state.Identity{Cluster: "prod", KeySet: state.KeySet{ClusterID: "abcdefghij", Digests: map[string]string{}}},
		Applied:  &state.Applied{Serial: 7, Spec: json.RawMessage(`{"name":"prod"}`)}, Membership: &state.Membership{Serial: 3},
		Snapshot: state.Database{Size: int64(len(f.snapshot)), Digest: state.Digest(f.snapshot), Revision: 3, Secrets: 1},
	}
	check(f.manifest.Applied.Kubernetes.UnmarshalText([]byte("v1.34.3")))
	for path, content := range f.keys {
		f.manifest.Identity.Digests[path] = state.Digest(content)
	}
	return f
}

// content is an hour newer each time.
func (f *fixture) content() Content {
	f.manifest.Taken = f.manifest.Taken.Add(time.Hour)
	return Content{f.manifest, f.keys, bytes.NewReader(f.snapshot)}
}

func (f *fixture) trySave(location string, c Content) (Entry, error) {
	p := must(ParsePlace(location))
	if err := p.Prepare(f.t.Context()); err != nil {
		return Entry{}, err
	}
	return Save(f.t.Context(), p, f.recipients, c)
}

func (f *fixture) save(location string) Entry { return must(f.trySave(location, f.content())) }

func (f *fixture) open(location string) (*Verified, error) {
	v, err := openWith(f.t.Context(), location, f.identities)
	if err == nil {
		f.t.Cleanup(func() { v.Close() })
	}
	return v, err
}

// openWith opens a location with the identities in some files.
func openWith(ctx context.Context, source string, identityFiles []string) (*Verified, error) {
	identities, err := LoadIdentities(identityFiles, nil)
	if err != nil {
		return nil, err
	}
	p, err := ParsePlace(source)
	if err != nil {
		return nil, err
	}
	return p.Open(ctx, identities, "")
}
