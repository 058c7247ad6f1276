package backup

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// FuzzArchive encrypts its input, since age would refuse any mutation of a whole file.
func FuzzArchive(f *testing.F) {
	identity := must(age.GenerateX25519Identity())
	c := Content{Manifest: Manifest{Format: format}, Keys: map[string][]byte{"/a.key": []byte("key")}, Database: strings.NewReader("db")}
	c.Identity.Digests, c.Snapshot = map[string]string{"/a.key": state.Digest([]byte("key"))}, state.Database{Size: 2, Digest: state.Digest([]byte("db"))}
	var seed bytes.Buffer
	check(writeArchive(f.Context(), &seed, []age.Recipient{identity.Recipient()}, c))
	f.Add(must(io.ReadAll(must(age.Decrypt(&seed, identity)))))
	f.Fuzz(func(t *testing.T, plain []byte) {
		sealed := must(age.EncryptReader(bytes.NewReader(plain), identity.Recipient()))
		m, keys, err := readArchive(t.Context(), sealed, []age.Identity{identity}, io.Discard)
		if err == nil && (m.Format != format || len(keys) != len(m.Identity.Digests)) {
			t.Errorf("got %+v with %d keys", m, len(keys))
		}
	})
}

func FuzzRecipient(f *testing.F) {
	f.Add(must(age.GenerateX25519Identity()).Recipient().String())
	f.Add("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI ops")
	f.Fuzz(func(t *testing.T, text string) {
		if recipient, err := parseRecipient(text); (recipient == nil) == (err == nil) {
			t.Errorf("got %v, %v", recipient, err)
		}
	})
}

func FuzzBucketPlace(f *testing.F) {
	f.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
	f.Setenv("AWS_ACCESS_KEY_ID", "id")
	f.Setenv("AWS_SECRET_ACCESS_KEY", "key")
	f.Add("bucket//prod/a" + ageSuffix)
	f.Add("bucket/prod")
	f.Fuzz(func(t *testing.T, location string) {
		place, err := bucketPlace(location)
		if err != nil {
			return
		}
		printed := place.store.locate(place.name)
		if again, err := ParsePlace(printed); err != nil || again.store.locate(again.name) != printed {
			t.Errorf("%q is printed as %q, which reads back as %v, %v", location, printed, again, err)
		}
	})
}
