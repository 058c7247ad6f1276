package inventory

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func granted(id string) state.Run { return state.Run{ID: id, Credential: &state.Grant{User: id}} }

func TestARunLosesNoCredentialThatWasIssuedMeanwhile(t *testing.T) {
	r := newRig(t)
	hosttest.WantError(t, r.store.NoteCredential(t.Context(), granted("early")), "no control plane")
	r.OK(r.store.SetIdentity(t.Context(), state.Identity{ControlPlane: true}))
	hosttest.WantError(t, r.store.NoteCredential(t.Context(), state.Run{ID: "a change"}), "no credential")

	const people = 10
	var agents sync.WaitGroup
	for i := range people {
		agents.Go(func() {
			own := &Store{Records: r.store.Records}
			if err := own.NoteCredential(t.Context(), granted(strconv.Itoa(i))); err != nil {
				t.Error(err)
			}
		})
	}
	agents.Wait()
	r.OK(r.store.PutHistory(t.Context(), []state.Run{{ID: "apply"}, granted("of another host")}))

	changes, credentials := state.SplitHistory(hosttest.Must(r.store.History(t.Context(), agentapi.None{})))
	if len(changes) != 1 || len(credentials) != people+1 {
		t.Errorf("the history has the changes %v and the credentials %v", changes, credentials)
	}
	if forOlder := hosttest.Must(r.store.runs(HistoryRecord)); len(forOlder) != 1 {
		t.Errorf("an older Slipway would take these for changes: %v", forOlder)
	}
}

func TestADamagedRecordStopsNoCredential(t *testing.T) {
	r := newRig(t)
	r.OK(r.store.SetIdentity(t.Context(), state.Identity{ControlPlane: true}))
	r.OK(os.WriteFile(filepath.Join(r.store.Records, IssuedRecord), []byte(`{"format": 1, "rec`), 0o600))
	r.OK(r.store.NoteCredential(t.Context(), granted("ann")))
	if got := hosttest.Must(r.store.History(t.Context(), agentapi.None{})); len(got) != 1 {
		t.Errorf("the history is %v", got)
	}
}
