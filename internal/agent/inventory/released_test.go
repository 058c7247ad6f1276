package inventory

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
	"github.com/slipway-k8s/slipway/test/golden/released"
)

// newReleasedRig has the release's records. The paths in them begin with /HOST, which becomes the rig's root.
func newReleasedRig(t *testing.T) rig {
	r := newRig(t)
	r.OK(os.MkdirAll(r.store.Records, 0o700))
	for _, file := range hosttest.Must(os.ReadDir(released.Path("records"))) {
		content := bytes.ReplaceAll(released.Read(t, "records/"+file.Name()), []byte("/HOST"), []byte(r.Root))
		r.OK(os.WriteFile(filepath.Join(r.store.Records, file.Name()), content, 0o600))
	}
	return r
}

func rewriteRecord[T any](s *Store, name string) error {
	record, err := hostfs.ReadRecord[T](s.Records, name)
	if err != nil {
		return err
	}
	return hostfs.WriteRecord(s.Records, name, record)
}

func TestReleasedRecordsLoseNothingWhenWrittenAgain(t *testing.T) {
	for name, rewrite := range map[string]func(*Store, string) error{
		InventoryRecord:  func(s *Store, _ string) error { return s.Update(func(*Inventory) error { return nil }, nil) },
		AppliedRecord:    rewriteRecord[state.Applied],
		newKeysRecord:    rewriteRecord[pendingKeySet],
		MembershipRecord: rewriteRecord[state.Membership],
		UpgradeRecord:    rewriteRecord[state.Upgrade],
		QueueRecord:      rewriteRecord[state.Queue],
		HistoryRecord:    rewriteRecord[[]state.Run],
		JournalRecord:    rewriteRecord[Journal],
		ResultRecord:     rewriteRecord[agentapi.RestartResult],
	} {
		t.Run(name, func(t *testing.T) {
			r := newReleasedRig(t)
			path := filepath.Join(r.store.Records, name)
			written := hosttest.Must(os.ReadFile(path))
			r.OK(rewrite(r.store, name))
			released.Kept(t, written, json.RawMessage(hosttest.Must(os.ReadFile(path))))
		})
	}
}

func TestReleasedRecordsAreObserved(t *testing.T) {
	r := newReleasedRig(t)
	r.ByHand("kubelet/config.yaml", "edited")
	facts := r.facts()
	if len(facts.Damaged) > 0 {
		t.Fatalf("%q count as damaged", facts.Damaged)
	}
	id, applied, upgrade, entry := facts.Identity, facts.Applied, facts.Upgrade, facts.Queue.Entries[0]
	r.WantValues("the identity", []any{id.ClusterID, id.Node, id.Generation, id.Serial, id.Rotation.Stage, id.Rotation.Suspended.Key},
		"throwawaycluster", "cp1", 1773480413, 4, state.ReplaceStage, "key2")
	r.WantValues("the applied spec", []any{applied.Serial, applied.Revision, applied.Kubernetes.String(), applied.Halted}, 12, 6, "v1.34.3", "the gate command failed")
	r.WantValues("the roster", []any{facts.Membership.Voters[0].Address.String(), facts.Membership.Nodes[0].SSHPort, facts.Membership.Nodes[1].Removed}, "192.0.2.11", 2222, true)
	r.WantValues("the course", []any{upgrade.OldestRollback, upgrade.Settled.Kubernetes.String(), upgrade.UpgradeStep.Stage, upgrade.UpgradeStep.EtcdSteps[0][0].Version},
		33, "v1.33.4", state.ControlPlaneStage, "3.5.32")
	r.WantValues("the queue", []any{entry.Kind, entry.Stage, entry.BootID, facts.Queue.Entries[1].Stage}, state.Repair, state.Watching, "boot-1", state.Queued)
	r.WantValues("the next keys", []any{facts.NewKeys.Serial, facts.NewKeys.Digests}, 5, id.Digests)
	r.WantValues("the hand edit", []any{facts.Edited[r.Path("kubelet/config.yaml")]}, true)

	kinds := map[string]Kind{}
	for path, e := range hosttest.Must(r.store.Inventory()).Entries {
		kinds[path] = e.Kind
	}
	for name, want := range map[string]Kind{
		"motd": KindFile, "pki/ca.crt": KindKey, "pki/apiserver.crt": KindCert, "pki/apiserver.key": KindPart, "kubelet": KindDir, "data": KindData,
	} {
		r.WantValues("the kind of "+name, []any{kinds[r.Path(name)]}, want)
	}
}

func TestTheReleasedHistoryOutlastsARun(t *testing.T) {
	r := newReleasedRig(t)
	runs := hosttest.Must(r.store.History(t.Context(), agentapi.None{}))
	r.WantValues("the runs", []any{runs[0].Time, runs[0].Result, runs[1].Result, runs[2].Result}, hosttest.ReleasedAt, state.Succeeded, state.Failed, state.Unfinished)
	r.OK(r.store.PutHistory(t.Context(), state.MergeHistory(runs)))
	released.Kept(t, released.Read(t, "records/"+HistoryRecord), json.RawMessage(hosttest.Must(os.ReadFile(filepath.Join(r.store.Records, HistoryRecord)))))
}

func TestEitherSideOfTheReleasedJournalCanBePutInPlace(t *testing.T) {
	r := newReleasedRig(t)
	j := hosttest.Must(hostfs.ReadRecord[Journal](r.store.Records, JournalRecord))
	r.WantValues("the restart", []any{hosttest.Must(r.store.Restarting()), j.Revert, j.Timeout, j.Failure}, []string{"containerd", "kubelet"}, true, 3*time.Minute, "kubelet is not healthy")
	r.ByHand("kubelet/cpu_manager_state", "stale")

	r.OK(r.store.PutSide(j.New, j.Clear))
	r.WantTree("kubelet/", "kubelet/config.yaml=maxPods: 200", "kubelet/login=throw-away too", "kubelet/program->v1.34.3", "runtime.toml=version = 3")
	kubelet := hosttest.Must(r.store.Process("kubelet"))
	r.WantValues("the new kubelet", []any{kubelet.Artifact.Version, kubelet.Request.Open}, "1.34.3", false)

	r.OK(r.store.PutSide(j.Old, nil))
	r.WantTree("kubelet/", "kubelet/config.yaml=maxPods: 110", "kubelet/program->v1.33.4", "runtime.toml=version = 3")
	kubelet = hosttest.Must(r.store.Process("kubelet"))
	r.WantValues("the old kubelet", []any{kubelet.Artifact.Version, kubelet.Request.Open}, "1.33.4", true)
}
