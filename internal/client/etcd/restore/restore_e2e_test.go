//go:build e2e

package restore

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/test/fakes/etcdtest"
)

func TestRealEtcd(t *testing.T) {
	t.Run("3.5", func(t *testing.T) { testRestore(t, "v1.33.4") })
	t.Run("3.6", func(t *testing.T) { testRestore(t, "v1.34.3") })
}

func testRestore(t *testing.T, kubernetes string) {
	ctx, key := t.Context(), etcdtest.NewKey("key1")
	const name = "/registry/secrets/default/kept"
	secret := key.Encrypt([]byte("password"))
	old := etcdtest.New(t, kubernetes, "old")
	old.Start("--quota-backend-bytes=1048576")
	old.Await()
	_, err := old.KV.Put(ctx, &pb.PutRequest{Key: []byte(name), Value: secret})
	check(t, err)
	old.Fill("/filler") // its alarm must not come along

	snapshot := func(m *etcdtest.Member) (string, int64) {
		file, err := os.Create(filepath.Join(t.TempDir(), "snapshot"))
		check(t, err)
		defer file.Close()
		check(t, m.Client.Snapshot(ctx, file))
		found, err := etcd.VerifySnapshot(ctx, file, etcdtest.EncryptionConfig(key))
		check(t, err)
		now, err := m.KV.Range(ctx, &pb.RangeRequest{Key: []byte(name)})
		check(t, err)
		if found.Secrets != 1 || found.Revision != now.Header.Revision {
			t.Fatalf("the snapshot has %+v, want one Secret at revision %d", found, now.Header.Revision)
		}
		return file.Name(), found.Revision
	}
	path, revision := snapshot(old)
	old.Stop()

	restored := func(member, database string, raw bool, now time.Time, want int64) *etcdtest.Member {
		m := etcdtest.New(t, kubernetes, member)
		check(t, Data(database, m.DataDir, Options{Name: m.Name, PeerURL: m.PeerURL, Token: member, Raw: raw, Now: now}))
		m.Start("--initial-cluster-state=existing")
		m.Await()
		got, err := m.KV.Range(ctx, &pb.RangeRequest{Key: []byte(name)})
		check(t, err)
		if len(got.Kvs) != 1 || string(got.Kvs[0].Value) != string(secret) || got.Header.Revision != want {
			t.Fatalf("%s serves %v, want the Secret at revision %d", member, got, want)
		}
		if _, err := m.KV.Range(ctx, &pb.RangeRequest{Key: []byte(name), Revision: want - 1}); err == nil || !strings.Contains(err.Error(), "compacted") {
			t.Errorf("%s answers a read of the past with %v, want that it is compacted", member, err)
		}
		_, err = m.KV.Put(ctx, &pb.PutRequest{Key: []byte("/written"), Value: []byte(member)})
		check(t, err)
		if members, err := m.Client.Observe(ctx); err != nil || len(members.Members) != 1 || members.Members[0].Name != member {
			t.Fatalf("%s has the members %+v (%v), want only itself", member, members, err)
		}
		return m
	}
	const clock = 10 * 365 * 24 * 3600 * 1000
	year := epoch.AddDate(1, 0, 0)
	first := restored("first", path, false, year, clock)
	restored("again", path, false, year.Add(time.Second), clock+10_000).Stop()
	restored("raw", filepath.Join(old.DataDir, "member", "snap", "db"), true, epoch, revision+1e9).Stop()

	learner := etcdtest.New(t, kubernetes, "learner")
	etcdtest.Eventually(t, func(ctx context.Context) error { return first.Client.AddLearner(ctx, learner.PeerURL) })
	learner.Start("--initial-cluster-state=existing", "--initial-cluster=first="+first.PeerURL+",learner="+learner.PeerURL)
	members, err := first.Client.Observe(ctx)
	check(t, err)
	for _, m := range members.Members {
		if m.Learner {
			etcdtest.Eventually(t, func(ctx context.Context) error { return first.Client.Promote(ctx, m.ID) })
		}
	}
	learner.Await()

	// A member of a restored cluster is itself a source, with a peer to forget.
	_, revision = snapshot(learner)
	learner.Stop()
	restored("survivor", filepath.Join(learner.DataDir, "member", "snap", "db"), true, year, revision+1e9)
}
