package etcddata

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
	"github.com/slipway-k8s/slipway/test/golden/released"
)

func TestTheReleasedSnapshotOpens(t *testing.T) {
	r := hosttest.NewDir(t)
	s := hosttest.Must(openSnapshot(t.Context(), released.Path("snapshot")))
	r.WantValues("the snapshot", []any{s.Name, s.Kubernetes.String(), s.Etcd, s.Taken, len(s.Keys), s.Keys[layout.CACert]},
		"before-1.34.3", "v1.33.4", "3.5.24", hosttest.ReleasedAt, 8, released.Read(t, "snapshot/pki/ca.crt"))
	r.OK(hostfs.WriteRecord(r.Root, snapshotRecord, s))
	released.Kept(t, released.Read(t, "snapshot/"+snapshotRecord), json.RawMessage(hosttest.Must(os.ReadFile(r.Path(snapshotRecord)))))
}

func TestTheReleasedStagedSourceLosesNothingWhenWrittenAgain(t *testing.T) {
	const name = stagedRecord
	r := hosttest.NewDir(t)
	r.OK(hostfs.WriteRecord(r.Root, name, hosttest.Must(hostfs.ReadRecord[string](released.Path("records"), name))))
	released.Kept(t, released.Read(t, "records/"+name), json.RawMessage(hosttest.Must(os.ReadFile(r.Path(name)))))
}
