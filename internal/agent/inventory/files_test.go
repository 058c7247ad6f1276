package inventory

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

// rig is a store whose records, and the files that it is given, lie in temporary folders.
type rig struct {
	hosttest.Dir
	store *Store
	keys  *Keyring
}

func newRig(t *testing.T) rig {
	own := t.TempDir()
	store := &Store{Records: own + "/records", Spare: own + "/spare", balancerUnit: own + "/balancer.service"}
	return rig{hosttest.NewDir(t), store, NewKeyring(store)}
}

func (r rig) put(name, content string) {
	r.T.Helper()
	r.OK(r.store.PutFiles(r.T.Context(), agentapi.FilesRequest{Files: []agentapi.File{{Path: r.Path(name), Mode: 0o666, Content: []byte(content)}}}))
}

func (r rig) facts() *state.Host {
	facts := state.NewHost(hosttest.IssuedAt, state.System{})
	hosttest.Must(r.store.Observe(facts))
	return facts
}

func (r rig) undo() {
	r.T.Helper()
	r.OK(hosttest.Must(r.store.Inventory()).Undo(&hostfs.TreeRemover{}))
}

func (r rig) saved(content string) bool {
	return slices.ContainsFunc(hosttest.Tree(filepath.Join(r.store.Records, "saved")), func(entry string) bool { return strings.HasSuffix(entry, "="+content) })
}

func TestAFileThatBecomesASecretIsMarkedAndNotWrittenAgain(t *testing.T) {
	r := newRig(t)
	r.put("config", "same")
	path := r.Path("config")
	before := hosttest.Must(os.Stat(path))
	r.WantValues("the number of marks", []any{len(r.facts().OpenSecrets)}, 0)

	secret := agentapi.File{Path: path, Mode: 0o666, Content: []byte("same"), Secret: true}
	r.OK(r.store.PutFiles(t.Context(), agentapi.FilesRequest{Files: []agentapi.File{secret}}))
	read := hosttest.Must(hosttest.Must(r.store.Inventory()).ReadFiles([]string{path}))
	untouched := os.SameFile(before, hosttest.Must(os.Stat(path)))
	r.WantValues("the marks, and the file", []any{r.facts().OpenSecrets, read[0].Secret, untouched}, []string{path}, true, true)
}

func TestWhatIsPutIsObservedAndUndone(t *testing.T) {
	r := newRig(t)
	r.put("etc/app/config", "one")
	r.put("etc/app/config", "two")
	r.OK(r.store.PutFiles(t.Context(), agentapi.FilesRequest{Files: []agentapi.File{{Path: r.Path("bin/app"), Link: "target"}}}))
	r.WantTree("bin/", "bin/app->target", "etc/", "etc/app/", "etc/app/config=two")
	want := map[string]state.File{r.Path("etc/app/config"): {Digest: state.Digest([]byte("two")), Mode: 0o666}, r.Path("bin/app"): {Link: "target"}}
	if diff := cmp.Diff(want, r.facts().Files); diff != "" {
		t.Error(diff)
	}
	if r.saved("one") {
		t.Error("Slipway kept a copy of its own file")
	}
	r.ByHand("etc/theirs", "x")
	for range 2 {
		r.undo()
		r.WantTree("etc/", "etc/theirs=x")
	}
}

func TestAHandEditIsSavedBeforeItGoes(t *testing.T) {
	r := newRig(t)
	r.put("config", "ours")
	r.ByHand("config", "first edit")
	if got := r.facts().Files[r.Path("config")].Digest; got != state.Digest([]byte("first edit")) {
		t.Error("the edit was not observed")
	}
	r.put("config", "ours")
	r.WantTree("config=ours")
	if !r.saved("first edit") {
		t.Error("put lost an edit")
	}
	r.ByHand("config", "second edit")
	r.ByHand("theirs", "x")
	r.OK(r.store.RemoveFiles(t.Context(), []string{r.Path("config"), r.Path("theirs")}))
	r.WantTree("theirs=x")
	if !r.saved("second edit") {
		t.Error("remove lost an edit")
	}
}

func TestTheOriginalComesBack(t *testing.T) {
	// The clock stands still, so no copy can rely on it for a name of its own.
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.ByHand("config", "original")
		r.OK(os.Symlink("elsewhere", r.Path("link")))
		r.put("config", "one")
		r.put("link", "one")
		r.ByHand("config", "edit")
		r.put("config", "two")
		r.undo()
		r.WantTree("config=original", "link->elsewhere")
		if mode := hosttest.Must(os.Stat(r.Path("config"))).Mode(); mode != 0o600 {
			t.Errorf("it came back with mode %v", mode)
		}
	})
}

func TestADataFolderKeepsWhatWasThereBefore(t *testing.T) {
	r := newRig(t)
	r.ByHand("disk/lost+found/block", "x")
	dirs := agentapi.FilesRequest{Dirs: []agentapi.Dir{{Path: r.Path("disk"), Mode: 0o700, Data: true}, {Path: r.Path("var/new"), Mode: 0o700, Data: true}}}
	r.OK(r.store.PutFiles(t.Context(), dirs))
	r.ByHand("disk/member/wal", "data")
	r.ByHand("var/new/pods/log", "data")
	r.OK(r.store.PutFiles(t.Context(), dirs))
	if mode := hosttest.Must(os.Stat(r.Path("disk"))).Mode().Perm(); mode != 0o700 || !r.facts().Dirs[r.Path("disk")] {
		t.Errorf("the folder has mode %v, or is not observed", mode)
	}
	r.undo()
	r.WantTree("disk/", "disk/lost+found/", "disk/lost+found/block=x")
}

func TestAFolderIsNotReplacedByAFile(t *testing.T) {
	r := newRig(t)
	r.ByHand("config/theirs", "x")
	hosttest.WantError(t, r.store.PutFiles(t.Context(), agentapi.FilesRequest{Files: []agentapi.File{{Path: r.Path("config")}}}), "should be a file")
	r.WantTree("config/", "config/theirs=x")
}

func TestAHostThatLeavesTheControlPlaneKeepsNoCopyOfAKey(t *testing.T) {
	s := &Store{Records: t.TempDir()}
	stays := map[string]bool{}
	for path, harmless := range map[string]bool{
		layout.EncryptionConfig: false, layout.Kubernetes + "/admin.conf": false, layout.KubeletConfig: true,
	} {
		stays[hosttest.Must(s.save(agentapi.File{Path: path, Mode: 0o600, Content: []byte("edited")}))] = harmless
	}
	stays[filepath.Join(s.Records, newKeysRecord)] = false
	if err := errors.Join(hostfs.WriteRecord(s.Records, newKeysRecord, pendingKeySet{}), s.DropSavedKeys()); err != nil {
		t.Fatal(err)
	}
	for path, want := range stays {
		if hostfs.Exists(path) != want {
			t.Errorf("whether %s is left: got %v", path, !want)
		}
	}
}
