package etcddata

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/test/fakes/etcdtest"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestOnlyADamagedDatabaseHasNoRevision(t *testing.T) {
	hosttest.Isolate(t, func() {
		write := etcdtest.Change{Key: "/registry/a", Value: []byte("a")}
		empty, one, two := etcdtest.Database(t), etcdtest.Database(t, write), etcdtest.Database(t, write, write)
		root := hosttest.NewRoot(t)
		root.OK(os.MkdirAll(filepath.Dir(memberDatabase), 0o700))
		revisionOf := func(database []byte) (int64, error) {
			root.OK(os.WriteFile(memberDatabase, database, 0o600))
			return ReadRevision(t.Context(), agentapi.None{})
		}
		none, first, second := hosttest.Must(revisionOf(empty)), hosttest.Must(revisionOf(one)), hosttest.Must(revisionOf(two))
		if none != 0 || first == 0 || second != first+1 {
			t.Errorf("after no, one and two writes, the revisions are %d, %d and %d", none, first, second)
		}
		_, err := revisionOf([]byte("damaged"))
		hosttest.WantError(t, err, "does not open")
	})
}
