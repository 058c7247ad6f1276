package inventory

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func (r rig) record(name string) string { return filepath.Join(r.store.Records, name) }

func (r rig) inventoryFiles() []string {
	return []string{r.record(InventoryRecord), filepath.Join(r.store.Spare, InventoryRecord)}
}

// installed has a file, an applied spec and the balancer's unit.
func installed(t *testing.T) rig {
	r := newRig(t)
	r.ByHand("config", "the original")
	r.put("config", "Slipway's")
	r.OK(r.store.PutApplied(t.Context(), state.Applied{Serial: 1, Revision: firstWithHistories}))
	r.OK(os.WriteFile(r.store.balancerUnit, nil, 0o600))
	return r
}

func (r rig) wantDamaged(paths ...string) {
	r.T.Helper()
	if got := r.facts().Damaged; !slices.Equal(got, paths) {
		r.T.Errorf("the damaged records are %q, want %q", got, paths)
	}
}

func TestEitherFileOfTheInventoryRepairsTheOther(t *testing.T) {
	for which := range 2 {
		for _, content := range append([]string{"deleted", `{"format": 1, "record": {}}`}, hosttest.Damage...) {
			r := installed(t)
			path := r.inventoryFiles()[which]
			before := hosttest.Must(os.ReadFile(path))
			if r.OK(os.WriteFile(path, []byte(content), 0o600)); content == "deleted" {
				r.OK(os.Remove(path))
			}
			r.wantDamaged(path)
			r.OK(r.store.Repair())
			r.wantDamaged()
			if diff := cmp.Diff(string(before), string(hosttest.Must(os.ReadFile(path)))); diff != "" {
				t.Errorf("after %q:\n%s", content, diff)
			}
		}
	}
}

func TestADamagedRecordIsNamedAndSetAside(t *testing.T) {
	for _, name := range []string{
		AppliedRecord, newKeysRecord, MembershipRecord, UpgradeRecord, QueueRecord, HistoryRecord, IssuedRecord, JournalRecord, ResultRecord,
	} {
		for _, content := range hosttest.Damage {
			r := installed(t)
			r.OK(os.WriteFile(r.record(name), []byte(content), 0o600))
			r.wantDamaged(r.record(name))
			r.OK(r.store.Repair())
			r.wantDamaged()
			if saved := hostfs.Glob(r.record("saved/*" + r.record(name))); len(saved) != 1 || string(hosttest.Must(os.ReadFile(saved[0]))) != content {
				t.Errorf("%s with %q was saved as %q", name, content, saved)
			}
		}
	}
}

func TestADeletedHistoryIsNamed(t *testing.T) {
	r := installed(t)
	r.OK(errors.Join(os.Remove(r.record(HistoryRecord)), os.Remove(r.record(IssuedRecord))))
	r.wantDamaged(r.record(HistoryRecord), r.record(IssuedRecord))
	r.OK(r.store.Repair())
	r.wantDamaged()
}

func TestTheRecordsOfAnEarlierReleaseAreWhole(t *testing.T) {
	r := newRig(t)
	r.OK(hostfs.WriteRecord(r.store.Records, InventoryRecord, New()))
	r.OK(hostfs.WriteRecord(r.store.Records, AppliedRecord, state.Applied{Serial: 1, Revision: firstWithHistories - 1}))
	r.wantDamaged()
}

func TestALostInventoryStopsEveryWrite(t *testing.T) {
	r := installed(t)
	r.OK(errors.Join(os.Truncate(r.inventoryFiles()[0], 9), os.Remove(r.inventoryFiles()[1])))
	if err := r.store.PutFiles(t.Context(), agentapi.FilesRequest{Files: []agentapi.File{{Path: r.Path("other")}}}); !errors.Is(err, ErrLost) {
		t.Errorf("got %v", err)
	}
	r.WantTree("config=Slipway's")
}

func TestTheCopyOfAnotherClustersInventoryCountsForNothing(t *testing.T) {
	r := newRig(t)
	r.OK(r.store.SetIdentity(t.Context(), state.Identity{Cluster: "an earlier one, whose CA the host does not have"}))
	r.OK(os.Remove(r.record(InventoryRecord)))
	if id := r.facts().Identity; id != nil {
		t.Errorf("the host has the identity %v", id)
	}
}

func TestANewerFormatIsNoDamage(t *testing.T) {
	r := installed(t)
	others := []string{r.record(AppliedRecord), r.record(MembershipRecord), r.record(HistoryRecord), r.record(IssuedRecord)}
	for _, path := range append(r.inventoryFiles(), others...) {
		r.OK(RecordWriter[state.Membership](r.store, MembershipRecord)(t.Context(), state.Membership{}))
		before := hosttest.Must(os.ReadFile(path))
		r.OK(os.WriteFile(path, []byte(hosttest.NewerFormat), 0o600))
		hosttest.WantError(t, errors.Join(
			r.store.Repair(), r.store.PutApplied(t.Context(), state.Applied{}), r.store.PutHistory(t.Context(), []state.Run{{ID: "apply"}, granted("ann")}),
			RecordWriter[state.Membership](r.store, MembershipRecord)(t.Context(), state.Membership{}),
		), path+" has format 2 and this Slipway reads up to 1")
		if string(hosttest.Must(os.ReadFile(path))) != hosttest.NewerFormat {
			t.Errorf("%s was overwritten", path)
		}
		r.OK(os.WriteFile(path, before, 0o600))
	}
}

func TestARebuiltInventoryTakesWhatIsThereAndSavesWhatDiffers(t *testing.T) {
	r := newRig(t)
	r.ByHand("same", "wanted")
	r.ByHand("edited", "by hand")
	r.ByHand("data/lost+found/1", "not Slipway's")
	r.ByHand("data/db", "the cluster's")
	r.ByHand("data/notes", "from before")
	req := agentapi.RebuildRequest{Dirs: []agentapi.Dir{{Path: r.Path("data"), Data: true}}, Made: map[string][]string{r.Path("data"): {"d*"}}}
	for _, name := range []string{"same", "edited", "missing"} {
		req.Files = append(req.Files, agentapi.WantedFile{Path: r.Path(name), File: state.File{Digest: state.Digest([]byte("wanted")), Mode: 0o600}})
	}
	inv := New()
	r.OK(errors.Join(r.store.enter(inv, req), r.store.writeInventory(inv)))
	if files := r.facts().Files; len(files) != 2 {
		t.Errorf("the host reports the files %v", files)
	}
	if saved := hostfs.Glob(r.record("saved/*" + r.Path("*"))); len(saved) != 1 || filepath.Base(saved[0]) != "edited" {
		t.Errorf("the saved files are %q", saved)
	}
	r.undo()
	r.WantTree("data/", "data/lost+found/", "data/lost+found/1=not Slipway's", "data/notes=from before")
}

func TestARebuiltInventoryPutsBackOriginalsAndNoHandEdits(t *testing.T) {
	r := newRig(t)
	r.ByHand("replaced", "from before")
	var req agentapi.RebuildRequest
	var files []agentapi.File
	for _, name := range []string{"replaced", "new"} {
		f := agentapi.File{Path: r.Path(name), Mode: 0o600, Content: []byte("wanted")}
		files, req.Files = append(files, f), append(req.Files, agentapi.WantedFile{Path: f.Path, File: hostfs.Describe(f)})
	}
	r.OK(r.store.Install(nil, nil, PlainFiles(files)))
	r.ByHand("replaced", "edited")
	r.ByHand("new", "edited")
	r.OK(r.store.Install(nil, nil, PlainFiles(files)))

	inv := New()
	r.OK(errors.Join(r.store.enter(inv, req), r.store.writeInventory(inv)))
	r.undo()
	r.WantTree("replaced=from before")
}
