//go:build linux

package node

import (
	"errors"
	"io"
	"os"
	"testing"

	"github.com/slipway-k8s/slipway/internal/wire"
)

func TestWhatADeadWriterStagedIsCleared(t *testing.T) {
	for name, c := range map[string]struct {
		next func(path string) error
		want []string
	}{
		"by a write":   {func(path string) error { return placeFile(wire.File{Path: path, Mode: 0o600, Content: []byte("new")}) }, []string{"key=new"}},
		"by a link":    {func(path string) error { return placeFile(wire.File{Path: path, Link: "new"}) }, []string{"key->new"}},
		"by a removal": {func(path string) error { return removeDurably(path) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTestDir(t)
			r.byHand(".key.bak", "theirs")
			file, lock, err := stageFile(r.path("key"))
			r.ok(err)
			must(file.WriteString("half a secret"))
			must(stageLink(r.path("key"), "elsewhere"))
			r.ok(errors.Join(file.Close(), lock.Close()))

			r.ok(c.next(r.path("key")))
			r.wantTree(append([]string{".key.bak=theirs"}, c.want...)...)
		})
	}
}

func TestAWriteSparesAnotherThatIsUnderWay(t *testing.T) {
	r := newTestDir(t)
	r.ok(writeStream(r.path("program"), 0o755, func(w io.Writer) error {
		must(io.WriteString(w, "slow"))
		return writeFile(r.path("program"), []byte("quick"), 0o600)
	}))
	r.wantTree("program=slow")
	if mode := must(os.Stat(r.path("program"))).Mode(); mode != 0o755 {
		t.Errorf("it has mode %v", mode)
	}
}
