package cache

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/test/golden/released"
)

func TestTheReleasedCacheOpensWhole(t *testing.T) {
	root := t.TempDir()
	check(os.CopyFS(root, os.DirFS(released.Path("."))))
	t.Setenv("SLIPWAY_CACHE", root)
	c := must(Open())
	defer c.Close()
	if pruned := must(c.Prune(time.Now().Add(-time.Hour))); pruned != (Pruned{}) {
		t.Errorf("a prune of what is old has removed %+v", pruned)
	}
	intact := map[string]bool{}
	for _, e := range c.Entries() {
		intact[e.Artifact.Item()] = c.Intact(t.Context(), e.Stored)
		check(c.Put(e))
		released.Kept(t, released.Read(t, "downloads/index/"+e.name()), json.RawMessage(must(os.ReadFile(c.path(index, e.name())))))
	}
	want := map[string]bool{
		"binary kubelet 1.34.3 for amd64":                 true,
		"chart oci://mirror.example.com/charts/web:1.2.3": true,
		"image pause 3.10.1 for amd64":                    true,
		// Only its manifest was downloaded.
		"image pause 3.10.1 for arm64": false,
	}
	if diff := cmp.Diff(want, intact); diff != "" {
		t.Errorf("the items with an intact blob (-want +got):\n%s", diff)
	}
}
