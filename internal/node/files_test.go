//go:build linux

package node

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// testDir is a temporary folder that stands for a host's files.
type testDir struct {
	t    *testing.T
	root string
}

func newTestDir(t *testing.T) testDir { return testDir{t, must(filepath.EvalSymlinks(t.TempDir()))} }

// rig is a store whose records, and the files that it is given, lie in temporary folders.
type rig struct {
	testDir
	store   *Store
	keys    *keyring
	history *History
}

func newRig(t *testing.T) rig {
	own := t.TempDir()
	store := &Store{records: own + "/records", spare: own + "/spare", balancerUnit: own + "/balancer.service"}
	return rig{newTestDir(t), store, newKeyring(store), newHistory(store)}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (r testDir) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func (r testDir) path(name string) string { return filepath.Join(r.root, name) }

// byHand writes a file behind Slipway's back.
func (r testDir) byHand(name, content string) {
	r.t.Helper()
	r.ok(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	r.ok(os.WriteFile(r.path(name), []byte(content), 0o600))
}

func (r rig) put(name, content string) {
	r.t.Helper()
	r.ok(r.store.PutFiles(r.t.Context(), wire.FilesRequest{Files: []wire.File{{Path: r.path(name), Mode: 0o666, Content: []byte(content)}}}))
}

func (r rig) facts() *state.Host {
	facts := state.NewHost(issuedAt, state.System{})
	must(r.store.observe(facts))
	return facts
}

func (r rig) undo() {
	r.t.Helper()
	r.ok(must(r.store.Inventory()).undo(&treeRemover{}))
}

// tree lists what is below dir as "folder/", "file=content" and "link->target".
func tree(dir string) []string {
	var found []string
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, _ error) error { // a missing folder is an empty one
		switch name := strings.TrimPrefix(path, dir+"/"); {
		case path == dir:
		case e.IsDir():
			found = append(found, name+"/")
		case e.Type() == fs.ModeSymlink:
			found = append(found, name+"->"+must(os.Readlink(path)))
		default:
			found = append(found, name+"="+string(must(os.ReadFile(path))))
		}
		return nil
	})
	return found
}

func (r testDir) wantTree(want ...string) {
	r.t.Helper()
	if diff := cmp.Diff(want, tree(r.root)); diff != "" {
		r.t.Errorf("the host's files (-want +got):\n%s", diff)
	}
}

func (r rig) saved(content string) bool {
	return slices.ContainsFunc(tree(filepath.Join(r.store.records, "saved")), func(entry string) bool { return strings.HasSuffix(entry, "="+content) })
}

func TestWhatIsPutIsObservedAndUndone(t *testing.T) {
	r := newRig(t)
	r.put("etc/app/config", "one")
	r.put("etc/app/config", "two")
	r.ok(r.store.PutFiles(t.Context(), wire.FilesRequest{Files: []wire.File{{Path: r.path("bin/app"), Link: "target"}}}))
	r.wantTree("bin/", "bin/app->target", "etc/", "etc/app/", "etc/app/config=two")
	want := map[string]state.File{r.path("etc/app/config"): {Digest: state.Digest([]byte("two")), Mode: 0o666}, r.path("bin/app"): {Link: "target"}}
	if diff := cmp.Diff(want, r.facts().Files); diff != "" {
		t.Error(diff)
	}
	if r.saved("one") {
		t.Error("Slipway kept a copy of its own file")
	}
	r.byHand("etc/theirs", "x")
	for range 2 {
		r.undo()
		r.wantTree("etc/", "etc/theirs=x")
	}
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	r := newTestDir(t)
	r.byHand("pod.yaml", "old")
	err := writeStream(r.path("pod.yaml"), 0o600, func(w io.Writer) error {
		must(io.WriteString(w, "half"))
		if during := tree(r.root); len(during) != 2 || during[0][0] != '.' || during[1] != "pod.yaml=old" {
			t.Errorf("during the write the kubelet would see %q", during)
		}
		return errors.New("disk full")
	})
	wantError(t, err, r.path("pod.yaml")+": disk full")
	r.wantTree("pod.yaml=old")
}

func TestAHandEditIsSavedBeforeItGoes(t *testing.T) {
	r := newRig(t)
	r.put("config", "ours")
	r.byHand("config", "first edit")
	if got := r.facts().Files[r.path("config")].Digest; got != state.Digest([]byte("first edit")) {
		t.Error("the edit was not observed")
	}
	r.put("config", "ours")
	r.wantTree("config=ours")
	if !r.saved("first edit") {
		t.Error("put lost an edit")
	}
	r.byHand("config", "second edit")
	r.byHand("theirs", "x")
	r.ok(r.store.RemoveFiles(t.Context(), []string{r.path("config"), r.path("theirs")}))
	r.wantTree("theirs=x")
	if !r.saved("second edit") {
		t.Error("remove lost an edit")
	}
}

func TestTheOriginalComesBack(t *testing.T) {
	// The clock stands still, so no copy can rely on it for a name of its own.
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.byHand("config", "original")
		r.ok(os.Symlink("elsewhere", r.path("link")))
		r.put("config", "one")
		r.put("link", "one")
		r.byHand("config", "edit")
		r.put("config", "two")
		r.undo()
		r.wantTree("config=original", "link->elsewhere")
		if mode := must(os.Stat(r.path("config"))).Mode(); mode != 0o600 {
			t.Errorf("it came back with mode %v", mode)
		}
	})
}

func TestADataFolderKeepsWhatWasThereBefore(t *testing.T) {
	r := newRig(t)
	r.byHand("disk/lost+found/block", "x")
	dirs := wire.FilesRequest{Dirs: []wire.Dir{{Path: r.path("disk"), Mode: 0o700, Data: true}, {Path: r.path("var/new"), Mode: 0o700, Data: true}}}
	r.ok(r.store.PutFiles(t.Context(), dirs))
	r.byHand("disk/member/wal", "data")
	r.byHand("var/new/pods/log", "data")
	r.ok(r.store.PutFiles(t.Context(), dirs))
	if mode := must(os.Stat(r.path("disk"))).Mode().Perm(); mode != 0o700 || !r.facts().Dirs[r.path("disk")] {
		t.Errorf("the folder has mode %v, or is not observed", mode)
	}
	r.undo()
	r.wantTree("disk/", "disk/lost+found/", "disk/lost+found/block=x")
}

func TestAFolderIsNotReplacedByAFile(t *testing.T) {
	r := newRig(t)
	r.byHand("config/theirs", "x")
	wantError(t, r.store.PutFiles(t.Context(), wire.FilesRequest{Files: []wire.File{{Path: r.path("config")}}}), "should be a file")
	r.wantTree("config/", "config/theirs=x")
}

func TestTreeRemoverSparesMountsAndWhatLinksLeadTo(t *testing.T) {
	r := newTestDir(t)
	r.byHand("data/pods/a/volume/precious", "x")
	r.byHand("data/pods/a/log", "x")
	r.byHand("data/pods/b/log", "x")
	r.byHand("data/mounted-file", "x")
	r.byHand("outside/precious", "x")
	r.ok(os.Symlink(r.path("outside"), r.path("data/link")))
	r.ok(os.Symlink("data", r.path("via")))
	mounts := []string{r.path("data/mounted-file"), r.path("data/pods/a/volume")}
	trees := &treeRemover{mounts: map[string]bool{r.path("data"): true, mounts[0]: true, mounts[1]: true}}
	r.ok(trees.remove(r.path("via")))
	r.ok(trees.remove(r.path("missing")))
	r.wantTree("data/", "data/mounted-file=x", "data/pods/", "data/pods/a/", "data/pods/a/volume/", "data/pods/a/volume/precious=x",
		"outside/", "outside/precious=x", "via->data")
	if !slices.Equal(trees.spared, mounts) {
		t.Errorf("it reports the mounts %q, want %q", trees.spared, mounts)
	}
}
