package hostfs

import (
	"os"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestTreeRemoverSparesMountsAndWhatLinksLeadTo(t *testing.T) {
	r := hosttest.NewDir(t)
	r.ByHand("data/pods/a/volume/precious", "x")
	r.ByHand("data/pods/a/log", "x")
	r.ByHand("data/pods/b/log", "x")
	r.ByHand("data/mounted-file", "x")
	r.ByHand("outside/precious", "x")
	r.OK(os.Symlink(r.Path("outside"), r.Path("data/link")))
	r.OK(os.Symlink("data", r.Path("via")))
	mounts := []string{r.Path("data/mounted-file"), r.Path("data/pods/a/volume")}
	trees := &TreeRemover{Mounts: map[string]bool{r.Path("data"): true, mounts[0]: true, mounts[1]: true}}
	r.OK(trees.Remove(r.Path("via")))
	r.OK(trees.Remove(r.Path("missing")))
	r.WantTree("data/", "data/mounted-file=x", "data/pods/", "data/pods/a/", "data/pods/a/volume/", "data/pods/a/volume/precious=x",
		"outside/", "outside/precious=x", "via->data")
	if !slices.Equal(trees.Spared, mounts) {
		t.Errorf("it reports the mounts %q, want %q", trees.Spared, mounts)
	}
}
