package hostfs

import (
	"errors"
	"io"
	"os"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestWhatADeadWriterStagedIsCleared(t *testing.T) {
	for name, c := range map[string]struct {
		next func(path string) error
		want []string
	}{
		"by a write": {func(path string) error {
			return PlaceFile(agentapi.File{Path: path, Mode: 0o600, Content: []byte("new")})
		}, []string{"key=new"}},
		"by a link":    {func(path string) error { return PlaceFile(agentapi.File{Path: path, Link: "new"}) }, []string{"key->new"}},
		"by a removal": {RemoveDurably, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := hosttest.NewDir(t)
			r.ByHand(".key.bak", "theirs")
			file, lock, err := stageFile(r.Path("key"))
			r.OK(err)
			hosttest.Must(file.WriteString("half a secret"))
			hosttest.Must(stageLink(r.Path("key"), "elsewhere"))
			r.OK(errors.Join(file.Close(), lock.Close()))

			r.OK(c.next(r.Path("key")))
			r.WantTree(append([]string{".key.bak=theirs"}, c.want...)...)
		})
	}
}

func TestAWriteSparesAnotherThatIsUnderWay(t *testing.T) {
	r := hosttest.NewDir(t)
	r.OK(WriteStream(r.Path("program"), 0o755, func(w io.Writer) error {
		hosttest.Must(io.WriteString(w, "slow"))
		return WriteFile(r.Path("program"), []byte("quick"), 0o600)
	}))
	r.WantTree("program=slow")
	if mode := hosttest.Must(os.Stat(r.Path("program"))).Mode(); mode != 0o755 {
		t.Errorf("it has mode %v", mode)
	}
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	r := hosttest.NewDir(t)
	r.ByHand("pod.yaml", "old")
	err := WriteStream(r.Path("pod.yaml"), 0o600, func(w io.Writer) error {
		hosttest.Must(io.WriteString(w, "half"))
		if during := hosttest.Tree(r.Root); len(during) != 2 || during[0][0] != '.' || during[1] != "pod.yaml=old" {
			t.Errorf("during the write the kubelet would see %q", during)
		}
		return errors.New("disk full")
	})
	hosttest.WantError(t, err, r.Path("pod.yaml")+": disk full")
	r.WantTree("pod.yaml=old")
}
