package restore

import (
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/plan/versions"
)

// The transcripts cover the CAs. Their rotations change no other key's digest.
func TestARestoreRevivesTheKeysOfTokensAndSecrets(t *testing.T) {
	set := func(serial int, digest string) state.KeySet {
		return state.KeySet{Serial: serial, Digests: map[string]string{layout.AccountKey: digest, layout.EncryptionConfig: digest}}
	}
	v, old := &desired.View{Versions: &versions.Versions{Snapshot: &snapshot.Snapshot{Identity: &state.Identity{KeySet: set(9, "new")}}}}, set(1, "old")
	revived := revivedBy(v, old)
	if !slices.Equal(revived, []string{layout.AccountKey, layout.EncryptionConfig}) {
		t.Errorf("revived %v", revived)
	}
	if left := plan.StillRevived(revived, state.Rotation{Kind: state.RotateAccountKey}); !slices.Equal(left, []string{layout.EncryptionConfig}) {
		t.Errorf("a new service-account key leaves %v", left)
	}
	old.Plaintext = true
	if revived := revivedBy(v, old); !slices.Equal(revived, []string{layout.AccountKey}) {
		t.Errorf("data without encryption revived %v", revived)
	}
}
