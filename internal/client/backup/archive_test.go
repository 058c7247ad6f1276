package backup

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/etcdtest"
)

func TestDamageIsNamed(t *testing.T) {
	f := newFixture(t, 200<<10)
	good := must(os.ReadFile(f.save(t.TempDir()).Location))
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	try := func(what string, content []byte, want string) {
		t.Helper()
		_, err := f.open(tempFile(t, string(content)))
		expect(t, what, err, want)
	}
	payload := bytes.Index(good, []byte("\n--- ")) + 49 + 16
	const chunk = 64<<10 + 16
	for _, size := range []int{0, 10, 60, payload - 1, payload, payload + 100, payload + chunk, payload + 2*chunk, len(good) - 1} {
		try(fmt.Sprint("cut at ", size), good[:size], "truncated or altered")
	}
	for _, at := range []int{0, 30, 60, payload - 20, payload - 1, payload, len(good) / 2, len(good) - 1} {
		altered := slices.Clone(good)
		altered[at] ^= 1
		try(fmt.Sprint("byte ", at), altered, "altered")
	}
	try("extended", append(slices.Clone(good), 0), "truncated or altered")
	try("a bare snapshot", f.snapshot, "not a backup")

	var other bytes.Buffer
	w := must(age.Encrypt(&other, f.recipients...))
	must(w.Write([]byte("a letter")))
	check(w.Close())
	try("another age file", other.Bytes(), "not a backup of Slipway's")

	f.identities = []string{tempFile(t, must(age.GenerateX25519Identity()).String())}
	try("wrong key", good, "encrypted to another key")
	if left := must(os.ReadDir(scratch)); len(left) > 0 {
		t.Errorf("the temporary folder holds %v", left)
	}
}

func TestContentsAreChecked(t *testing.T) {
	for want, change := range map[string]func(*Content){
		"has format 2 and this Slipway reads up to 1": func(c *Content) { c.Format++ },
		"sa.key is missing":                           func(c *Content) { delete(c.Keys, layout.PKI+"/sa.key") },
		"sa.key is not the one":                       func(c *Content) { c.Keys[layout.PKI+"/sa.key"] = nil },
		"its manifest does not list":                  func(c *Content) { c.Keys["/etc/passwd"] = nil },
		"not the one that its manifest describes":     func(c *Content) { c.Snapshot.Revision++ },
		"ns/a does not decrypt": func(c *Content) {
			c.Keys[layout.EncryptionConfig] = etcdtest.EncryptionConfig(etcdtest.NewKey("key1"))
			c.Identity.Digests[layout.EncryptionConfig] = state.Digest(c.Keys[layout.EncryptionConfig])
		},
	} {
		f := newFixture(t, 1)
		c := f.content()
		change(&c)
		var archive bytes.Buffer
		check(writeArchive(t.Context(), &archive, f.recipients, c))
		_, err := f.open(tempFile(t, archive.String()))
		expect(t, "open", err, want)
	}
}

func TestTheHistoryIsKept(t *testing.T) {
	f := newFixture(t, 1)
	f.manifest.History = []state.Run{
		{ID: "a", Time: f.manifest.Taken, Who: "alice", Command: "apply", Nodes: []string{"cp1"}, Result: state.Succeeded},
		{ID: "b", Command: "kubeconfig", Credential: &state.Grant{User: "bob", Expires: f.manifest.Taken}},
	}
	if got := must(f.open(f.save(t.TempDir()).Location)).History; !reflect.DeepEqual(got, f.manifest.History) {
		t.Errorf("got %+v", got)
	}
}
