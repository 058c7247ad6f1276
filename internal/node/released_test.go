//go:build linux

package node

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/golden/released"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

var releasedAt = time.Date(2026, 3, 14, 9, 26, 53, 0, time.UTC)

// newReleasedRig has the release's records. The paths in them begin with /HOST, which becomes the rig's root.
func newReleasedRig(t *testing.T) rig {
	r := newRig(t)
	r.ok(os.MkdirAll(r.store.records, 0o700))
	for _, file := range must(os.ReadDir(released.Path("records"))) {
		content := bytes.ReplaceAll(released.Read(t, "records/"+file.Name()), []byte("/HOST"), []byte(r.root))
		r.ok(os.WriteFile(filepath.Join(r.store.records, file.Name()), content, 0o600))
	}
	return r
}

func (r testDir) wantValues(what string, got []any, want ...any) {
	r.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func rewriteRecord[T any](d *Store, name string) error {
	record, err := readRecord[T](d.records, name)
	if err != nil {
		return err
	}
	return writeRecord(d.records, name, record)
}

func TestReleasedRecordsLoseNothingWhenWrittenAgain(t *testing.T) {
	for name, rewrite := range map[string]func(*Store, string) error{
		inventoryRecord:  func(d *Store, _ string) error { return d.update(func(*Inventory) error { return nil }, nil) },
		appliedRecord:    rewriteRecord[state.Applied],
		newKeysRecord:    rewriteRecord[pendingKeySet],
		membershipRecord: rewriteRecord[state.Roster],
		upgradeRecord:    rewriteRecord[state.Course],
		queueRecord:      rewriteRecord[state.Queue],
		historyRecord:    rewriteRecord[[]state.Run],
		journalRecord:    rewriteRecord[Journal],
		resultRecord:     rewriteRecord[wire.SwapResult],
	} {
		t.Run(name, func(t *testing.T) {
			r := newReleasedRig(t)
			path := filepath.Join(r.store.records, name)
			written := must(os.ReadFile(path))
			r.ok(rewrite(r.store, name))
			released.Kept(t, written, json.RawMessage(must(os.ReadFile(path))))
		})
	}
}

func TestReleasedRecordsAreObserved(t *testing.T) {
	r := newReleasedRig(t)
	r.byHand("kubelet/config.yaml", "edited")
	facts := r.facts()
	if len(facts.Damaged) > 0 {
		t.Fatalf("%q count as damaged", facts.Damaged)
	}
	id, applied, course, entry := facts.Identity, facts.Applied, facts.Course, facts.Queue.Entries[0]
	r.wantValues("the identity", []any{id.ClusterID, id.Node, id.Generation, id.Serial, id.Rotation.Stage, id.Rotation.Suspended.Key},
		"throwawaycluster", "cp1", 1773480413, 4, state.ReplaceStage, "key2")
	r.wantValues("the applied spec", []any{applied.Serial, applied.Revision, applied.Kubernetes.String(), applied.Halted}, 12, 6, "v1.34.3", "the gate command failed")
	r.wantValues("the roster", []any{facts.Roster.Voters[0].Address.String(), facts.Roster.Nodes[0].SSHPort, facts.Roster.Nodes[1].Removed}, "192.0.2.11", 2222, true)
	r.wantValues("the course", []any{course.Floor, course.Settled.Kubernetes.String(), course.Hop.Stage, course.Hop.EtcdSteps[0][0].Version},
		33, "v1.33.4", state.ControlPlaneStage, "3.5.32")
	r.wantValues("the queue", []any{entry.Kind, entry.Stage, entry.BootID, facts.Queue.Entries[1].Stage}, state.Repair, state.Watching, "boot-1", state.Queued)
	r.wantValues("the next keys", []any{facts.NewKeys.Serial, facts.NewKeys.Digests}, 5, id.Digests)
	r.wantValues("the hand edit", []any{facts.Edited[r.path("kubelet/config.yaml")]}, true)

	kinds := map[string]Kind{}
	for path, e := range must(r.store.Inventory()).Entries {
		kinds[path] = e.Kind
	}
	for name, want := range map[string]Kind{
		"motd": kindFile, "pki/ca.crt": kindKey, "pki/apiserver.crt": kindCert, "pki/apiserver.key": kindPart, "kubelet": kindDir, "data": kindData,
	} {
		r.wantValues("the kind of "+name, []any{kinds[r.path(name)]}, want)
	}
}

func TestTheReleasedHistoryOutlastsARun(t *testing.T) {
	r := newReleasedRig(t)
	runs := must(r.history.Read(t.Context(), wire.None{}))
	r.wantValues("the runs", []any{runs[0].Time, runs[0].Result, runs[1].Result, runs[2].Result}, releasedAt, state.Succeeded, state.Failed, state.Unfinished)
	r.ok(r.history.Put(t.Context(), state.MergeHistory(runs)))
	released.Kept(t, released.Read(t, "records/"+historyRecord), json.RawMessage(must(os.ReadFile(filepath.Join(r.store.records, historyRecord)))))
}

func TestEitherSideOfTheReleasedJournalCanBePutInPlace(t *testing.T) {
	r := newReleasedRig(t)
	j := must(readRecord[Journal](r.store.records, journalRecord))
	r.wantValues("the swap", []any{must(r.store.Restarting()), j.Revert, j.Timeout, j.Failure}, []string{"containerd", "kubelet"}, true, 3*time.Minute, "kubelet is not healthy")
	r.byHand("kubelet/cpu_manager_state", "stale")

	r.ok(r.store.putSide(j.New, j.Clear))
	r.wantTree("kubelet/", "kubelet/config.yaml=maxPods: 200", "kubelet/login=throw-away too", "kubelet/program->v1.34.3", "runtime.toml=version = 3")
	kubelet := must(r.store.Process("kubelet"))
	r.wantValues("the new kubelet", []any{kubelet.Artifact.Version, kubelet.Request.Open}, "1.34.3", false)

	r.ok(r.store.putSide(j.Old, nil))
	r.wantTree("kubelet/", "kubelet/config.yaml=maxPods: 110", "kubelet/program->v1.33.4", "runtime.toml=version = 3")
	kubelet = must(r.store.Process("kubelet"))
	r.wantValues("the old kubelet", []any{kubelet.Artifact.Version, kubelet.Request.Open}, "1.33.4", true)
}

func TestTheReleasedSnapshotOpens(t *testing.T) {
	r := newTestDir(t)
	s := must(openSnapshot(t.Context(), released.Path("snapshot")))
	r.wantValues("the snapshot", []any{s.Name, s.Kubernetes.String(), s.Etcd, s.Taken, len(s.Keys), s.Keys[layout.CACert]},
		"before-1.34.3", "v1.33.4", "3.5.24", releasedAt, 8, released.Read(t, "snapshot/pki/ca.crt"))
	r.ok(writeRecord(r.root, snapshotRecord, s))
	released.Kept(t, released.Read(t, "snapshot/"+snapshotRecord), json.RawMessage(must(os.ReadFile(r.path(snapshotRecord)))))
}

func TestTheReleasedMarkLosesNothingWhenWrittenAgain(t *testing.T) {
	const name = "slipway-service-prepare"
	r := newTestDir(t)
	r.ok(writeRecord(r.root, name, must(readRecord[mark](released.Path("records"), name))))
	released.Kept(t, released.Read(t, "records/"+name), json.RawMessage(must(os.ReadFile(r.path(name)))))
}

func TestTheReleasedStagedSourceLosesNothingWhenWrittenAgain(t *testing.T) {
	const name = stagedRecord
	r := newTestDir(t)
	r.ok(writeRecord(r.root, name, must(readRecord[string](released.Path("records"), name))))
	released.Kept(t, released.Read(t, "records/"+name), json.RawMessage(must(os.ReadFile(r.path(name)))))
}
