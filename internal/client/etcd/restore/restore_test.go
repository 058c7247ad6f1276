package restore

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/fakes/etcdtest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBadInputLeavesTheFolderAsItWas(t *testing.T) {
	database := etcdtest.Database(t, etcdtest.Change{Key: "/a", Value: []byte("b")})
	altered := etcdtest.Sealed(database)
	altered[len(altered)-1]++
	for name, c := range map[string]struct {
		content        []byte
		existing, want string
	}{
		"no checksum":    {database, "other", "missing hash"},
		"wrong checksum": {altered, "other", "expected sha256"},
		"cut short":      {database[:len(database)-4096], "other", "does not open"},
		"data is there":  {etcdtest.Sealed(database), "member", "set it aside"},
	} {
		source, dir := filepath.Join(t.TempDir(), "db"), t.TempDir()
		check(t, os.WriteFile(source, c.content, 0o600))
		check(t, os.Mkdir(filepath.Join(dir, c.existing), 0o700))
		err := Data(source, dir, Options{Name: "a", PeerURL: "http://127.0.0.1:2380", Token: "t", Now: epoch})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
		if left, _ := filepath.Glob(dir + "/*"); !slices.Equal(left, []string{filepath.Join(dir, c.existing)}) {
			t.Errorf("%s: the folder holds %v", name, left)
		}
	}
}
