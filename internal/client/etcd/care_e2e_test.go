//go:build e2e

package etcd_test

import (
	"fmt"
	"slices"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/etcdtest"
)

func TestNoSpaceOnRealEtcd(t *testing.T) {
	for _, kubernetes := range []string{"v1.33.4", "v1.34.3"} {
		t.Run(kubernetes, func(t *testing.T) {
			const quota = 2 << 20
			ctx, m := t.Context(), etcdtest.New(t, kubernetes, "only")
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			m.Start()
			m.Await()
			if _, space, err := m.Client.Space(ctx); space.Quota != 2<<30 {
				t.Errorf("got %+v (%v), want etcd's default quota", space, err)
			}
			m.Stop()
			m.Start(fmt.Sprint("--quota-backend-bytes=", quota))
			m.Await()
			m.Fill("/rewritten")
			id, full, err := m.Client.Space(ctx)
			check(err)
			seen, err := m.Client.Observe(ctx)
			check(err)
			if !slices.Equal(seen.Alarms, []state.Alarm{{Member: id, Kind: state.NoSpace}}) || full.Quota != quota || full.Size < quota/2 {
				t.Fatalf("a full member has %+v and the alarms %v", full, seen.Alarms)
			}

			revision, err := m.Client.Revision(ctx)
			check(err)
			check(m.Client.Compact(ctx, revision))
			check(m.Client.Compact(ctx, revision))
			check(m.Client.Defragment(ctx))
			check(m.Client.ClearNoSpace(ctx))
			_, shrunk, err := m.Client.Space(ctx)
			check(err)
			seen, err = m.Client.Observe(ctx)
			check(err)
			if shrunk.Size > quota/4 || len(seen.Alarms) > 0 {
				t.Errorf("afterwards it has %+v and the alarms %v", shrunk, seen.Alarms)
			}
			_, err = m.KV.Put(ctx, &pb.PutRequest{Key: []byte("/again"), Value: []byte("x")})
			check(err)
		})
	}
}
