//go:build linux

package node

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

func TestARevertLeavesARequestForCertificatesUnanswered(t *testing.T) {
	for name, c := range map[string]struct {
		request state.Request
		reopens bool
	}{
		"a reissue":               {state.Request{ID: "1", Open: true, Reissue: true}, true},
		"a plain restart":         {state.Request{ID: "1", Open: true}, false},
		"a reissue that was done": {state.Request{ID: "1", Reissue: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTestDir(t)
			store := &Store{records: r.path("records"), spare: r.path("spare")}
			restarts := newRestarter(&supervisor{store: store}, newKeyring(store))
			runner := state.Runner{Name: "kubelet"}
			r.ok(store.update(func(l *Inventory) error {
				l.Processes[runner.Name] = ProcessEntry{Runner: runner, Request: c.request}
				return nil
			}, nil))
			// With Stays, this machine's systemd is not asked what runs.
			target := wire.SwapTarget{Runner: runner, Stays: []string{r.path("unit")}}
			r.ok(restarts.Begin(t.Context(), wire.SwapRequest{Targets: []wire.SwapTarget{target}, Revert: true}))
			j := must(readRecord[Journal](store.records, journalRecord))

			want := c.request
			want.Open = false
			r.ok(store.putSide(j.New, nil))
			if got := must(store.Process(runner.Name)).Request; got != want {
				t.Errorf("the new side has the request %+v, want %+v", got, want)
			}
			want.Open = c.reopens
			r.ok(store.putSide(j.Old, nil))
			if got := must(store.Process(runner.Name)).Request; got != want {
				t.Errorf("the old side has the request %+v, want %+v", got, want)
			}
		})
	}
}
