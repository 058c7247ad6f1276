package engine_test

import (
	"errors"
	"maps"
	"net/netip"
	"testing"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/sim/fleet"
)

func TestTheRevisionOfAStoppedMemberComesFromItsFile(t *testing.T) {
	atEachSize(t, func(t *testing.T, f *fleet.Fleet, hosts int) {
		c, err := clusterfile.Parse(fleet.File(hosts, ""))
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"cp2", "cp3"} {
			f.Edit(name, func(h *state.Host) { h.Processes[component.Etcd] = state.Process{} })
		}
		f.Fails = func(node, method string) error {
			if node == "cp3" && method == agentapi.ReadRevision.Name {
				return errors.New("it is damaged")
			}
			return nil
		}
		s := engine.Connect(t.Context(), f, c, c.Nodes)
		defer s.Close()

		known, unknown := s.Revisions(t.Context(), s.ObserveHosts(t.Context()))
		// The fleet's running members report the revision 0.
		want := map[netip.Addr]int64{c.Nodes[0].IP(): 0, c.Nodes[1].IP(): fleet.StoredRevision}
		if !maps.Equal(known, want) || len(unknown) != 1 || unknown[c.Nodes[2].IP()] == nil {
			t.Errorf("got %v and the errors %v, want %v and an error for cp3", known, unknown, want)
		}
	})
}
