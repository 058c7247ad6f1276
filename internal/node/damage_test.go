//go:build linux

package node

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

var damage = []string{``, `{"format": 1, "rec`, "\x00\x00\x00", `{}`, `null`, `{"format": 1, "record": 7}`}

const newerFormat = `{"format": 2, "record": "anything"}`

func (r rig) record(name string) string { return filepath.Join(r.store.records, name) }

func (r rig) inventoryFiles() []string {
	return []string{r.record(inventoryRecord), filepath.Join(r.store.spare, inventoryRecord)}
}

// installed has a file, an applied spec and the balancer's unit.
func installed(t *testing.T) rig {
	r := newRig(t)
	r.byHand("config", "the original")
	r.put("config", "Slipway's")
	r.ok(r.store.putApplied(t.Context(), state.Applied{Serial: 1, Revision: firstWithHistories}))
	r.ok(os.WriteFile(r.store.balancerUnit, nil, 0o600))
	return r
}

func (r rig) wantDamaged(paths ...string) {
	r.t.Helper()
	if got := r.facts().Damaged; !slices.Equal(got, paths) {
		r.t.Errorf("the damaged records are %q, want %q", got, paths)
	}
}

func TestEitherFileOfTheLedgerRepairsTheOther(t *testing.T) {
	for which := range 2 {
		for _, content := range append([]string{"deleted", `{"format": 1, "record": {}}`}, damage...) {
			r := installed(t)
			path := r.inventoryFiles()[which]
			before := must(os.ReadFile(path))
			if r.ok(os.WriteFile(path, []byte(content), 0o600)); content == "deleted" {
				r.ok(os.Remove(path))
			}
			r.wantDamaged(path)
			r.ok(r.store.repair())
			r.wantDamaged()
			if diff := cmp.Diff(string(before), string(must(os.ReadFile(path)))); diff != "" {
				t.Errorf("after %q:\n%s", content, diff)
			}
		}
	}
}

func TestADamagedRecordIsNamedAndSetAside(t *testing.T) {
	for _, name := range []string{
		appliedRecord, newKeysRecord, membershipRecord, upgradeRecord, queueRecord, historyRecord, issuedRecord, journalRecord, resultRecord,
	} {
		for _, content := range damage {
			r := installed(t)
			r.ok(os.WriteFile(r.record(name), []byte(content), 0o600))
			r.wantDamaged(r.record(name))
			r.ok(r.store.repair())
			r.wantDamaged()
			if saved := glob(r.record("saved/*" + r.record(name))); len(saved) != 1 || string(must(os.ReadFile(saved[0]))) != content {
				t.Errorf("%s with %q was saved as %q", name, content, saved)
			}
		}
	}
}

func TestADeletedHistoryIsNamed(t *testing.T) {
	r := installed(t)
	r.ok(errors.Join(os.Remove(r.record(historyRecord)), os.Remove(r.record(issuedRecord))))
	r.wantDamaged(r.record(historyRecord), r.record(issuedRecord))
	r.ok(r.store.repair())
	r.wantDamaged()
}

func TestTheRecordsOfAnEarlierReleaseAreWhole(t *testing.T) {
	r := newRig(t)
	r.ok(writeRecord(r.store.records, inventoryRecord, newInventory()))
	r.ok(writeRecord(r.store.records, appliedRecord, state.Applied{Serial: 1, Revision: firstWithHistories - 1}))
	r.wantDamaged()
}

func TestALostLedgerStopsEveryWrite(t *testing.T) {
	r := installed(t)
	r.ok(errors.Join(os.Truncate(r.inventoryFiles()[0], 9), os.Remove(r.inventoryFiles()[1])))
	if err := r.store.PutFiles(t.Context(), wire.FilesRequest{Files: []wire.File{{Path: r.path("other")}}}); !errors.Is(err, errLost) {
		t.Errorf("got %v", err)
	}
	r.wantTree("config=Slipway's")
}

func TestTheCopyOfAnotherClustersLedgerCountsForNothing(t *testing.T) {
	r := newRig(t)
	r.ok(r.store.setIdentity(t.Context(), state.Identity{Cluster: "an earlier one, whose CA the host does not have"}))
	r.ok(os.Remove(r.record(inventoryRecord)))
	if id := r.facts().Identity; id != nil {
		t.Errorf("the host has the identity %v", id)
	}
}

func TestANewerFormatIsNoDamage(t *testing.T) {
	r := installed(t)
	others := []string{r.record(appliedRecord), r.record(membershipRecord), r.record(historyRecord), r.record(issuedRecord)}
	for _, path := range append(r.inventoryFiles(), others...) {
		r.ok(recordWriter[state.Roster](r.store, membershipRecord)(t.Context(), state.Roster{}))
		before := must(os.ReadFile(path))
		r.ok(os.WriteFile(path, []byte(newerFormat), 0o600))
		wantError(t, errors.Join(
			r.store.repair(), r.store.putApplied(t.Context(), state.Applied{}), r.history.Put(t.Context(), []state.Run{{ID: "apply"}, granted("ann")}),
			recordWriter[state.Roster](r.store, membershipRecord)(t.Context(), state.Roster{}),
		), path+" has format 2 and this Slipway reads up to 1")
		if string(must(os.ReadFile(path))) != newerFormat {
			t.Errorf("%s was overwritten", path)
		}
		r.ok(os.WriteFile(path, before, 0o600))
	}
}

func TestARebuiltLedgerTakesWhatIsThereAndSavesWhatDiffers(t *testing.T) {
	r := newRig(t)
	r.byHand("same", "wanted")
	r.byHand("edited", "by hand")
	r.byHand("data/lost+found/1", "not Slipway's")
	r.byHand("data/db", "the cluster's")
	r.byHand("data/notes", "from before")
	req := wire.RebuildRequest{Dirs: []wire.Dir{{Path: r.path("data"), Data: true}}, Made: map[string][]string{r.path("data"): {"d*"}}}
	for _, name := range []string{"same", "edited", "missing"} {
		req.Files = append(req.Files, wire.WantedFile{Path: r.path(name), File: state.File{Digest: state.Digest([]byte("wanted")), Mode: 0o600}})
	}
	l := newInventory()
	r.ok(errors.Join(r.store.enter(l, req), r.store.writeInventory(l)))
	if files := r.facts().Files; len(files) != 2 {
		t.Errorf("the host reports the files %v", files)
	}
	if saved := glob(r.record("saved/*" + r.path("*"))); len(saved) != 1 || filepath.Base(saved[0]) != "edited" {
		t.Errorf("the saved files are %q", saved)
	}
	r.undo()
	r.wantTree("data/", "data/lost+found/", "data/lost+found/1=not Slipway's", "data/notes=from before")
}

func TestARebuiltLedgerPutsBackOriginalsAndNoHandEdits(t *testing.T) {
	r := newRig(t)
	r.byHand("replaced", "from before")
	var req wire.RebuildRequest
	var files []wire.File
	for _, name := range []string{"replaced", "new"} {
		f := wire.File{Path: r.path(name), Mode: 0o600, Content: []byte("wanted")}
		files, req.Files = append(files, f), append(req.Files, wire.WantedFile{Path: f.Path, File: describe(f)})
	}
	r.ok(r.store.install(nil, nil, plainFiles(files)))
	r.byHand("replaced", "edited")
	r.byHand("new", "edited")
	r.ok(r.store.install(nil, nil, plainFiles(files)))

	l := newInventory()
	r.ok(errors.Join(r.store.enter(l, req), r.store.writeInventory(l)))
	r.undo()
	r.wantTree("replaced=from before")
}
