//go:build linux

package node

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

func granted(id string) state.Run { return state.Run{ID: id, Credential: &state.Grant{User: id}} }

func TestARunLosesNoCredentialThatWasIssuedMeanwhile(t *testing.T) {
	r := newRig(t)
	wantError(t, r.history.noteCredential(t.Context(), granted("early")), "no control plane")
	r.ok(r.store.setIdentity(t.Context(), state.Identity{ControlPlane: true}))
	wantError(t, r.history.noteCredential(t.Context(), state.Run{ID: "a change"}), "no credential")

	const people = 10
	var helpers sync.WaitGroup
	for i := range people {
		helpers.Go(func() {
			own := newHistory(&Store{records: r.store.records})
			if err := own.noteCredential(t.Context(), granted(strconv.Itoa(i))); err != nil {
				t.Error(err)
			}
		})
	}
	helpers.Wait()
	r.ok(r.history.Put(t.Context(), []state.Run{{ID: "apply"}, granted("of another host")}))

	changes, credentials := state.SplitHistory(must(r.history.Read(t.Context(), wire.None{})))
	if len(changes) != 1 || len(credentials) != people+1 {
		t.Errorf("the history has the changes %v and the credentials %v", changes, credentials)
	}
	if forOlder := must(r.history.runs(historyRecord)); len(forOlder) != 1 {
		t.Errorf("an older Slipway would take these for changes: %v", forOlder)
	}
}

func TestADamagedRecordStopsNoCredential(t *testing.T) {
	r := newRig(t)
	r.ok(r.store.setIdentity(t.Context(), state.Identity{ControlPlane: true}))
	r.ok(os.WriteFile(filepath.Join(r.store.records, issuedRecord), []byte(`{"format": 1, "rec`), 0o600))
	r.ok(r.history.noteCredential(t.Context(), granted("ann")))
	if got := must(r.history.Read(t.Context(), wire.None{})); len(got) != 1 {
		t.Errorf("the history is %v", got)
	}
}
