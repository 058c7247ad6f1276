package backup

import (
	"archive/tar"
	"bytes"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/golden/released"
)

const releasedArchive = "backups/prod-throwawa-20260314T092653.000Z.tar.age"

func TestTheReleasedBackupIsListed(t *testing.T) {
	entries := must(ListChecked(t.Context(), must(ParsePlace(released.Path("backups")))))
	if len(entries) != 1 || entries[0].State != Good || entries[0].Kubernetes != "v1.33.4" {
		t.Fatalf("got %+v", entries)
	}
	released.Kept(t, released.Read(t, releasedArchive+receiptSuffix), entries[0].Receipt)
	if name := "backups/" + entries[0].name(); name != releasedArchive {
		t.Errorf("it would now be named %s", name)
	}
}

func TestTheReleasedBackupOpensWhole(t *testing.T) {
	identityFiles := []string{released.Path("identity.txt")}
	v := must(openWith(t.Context(), released.Path("backups"), identityFiles))
	defer v.Close()
	got := []any{v.Identity.Cluster, v.Identity.Generation, v.Applied.Serial, v.Membership.Serial, v.Upgrade.UpgradeStep.Stage, v.Snapshot.Secrets, len(v.Keys)}
	if diff := cmp.Diff([]any{"prod", 1773480413, 12, 5, state.ControlPlaneStage, 1, 8}, got); diff != "" {
		t.Errorf("the backup (-want +got):\n%s", diff)
	}

	stored := map[string][]byte{}
	archive := tar.NewReader(must(decrypt(bytes.NewReader(released.Read(t, releasedArchive)), must(LoadIdentities(identityFiles, nil)))))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		stored[header.Name] = must(io.ReadAll(archive))
	}
	released.Kept(t, stored[manifestEntry], v.Manifest)
	opened := map[string][]byte{manifestEntry: stored[manifestEntry], databaseEntry: must(io.ReadAll(v.Database))}
	for path, content := range v.Keys {
		opened[keysFolder+path] = content
	}
	if diff := cmp.Diff(stored, opened); diff != "" {
		t.Errorf("the archive's files (-stored +opened):\n%s", diff)
	}
}
