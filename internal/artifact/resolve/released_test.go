package resolve

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/test/fakes/resolvetest"
	"github.com/slipway-k8s/slipway/test/golden/released"
)

func TestTheReleasedLockFileHoldsItsItems(t *testing.T) {
	written, path := released.Read(t, "slipway.lock"), filepath.Join(t.TempDir(), "slipway.lock")
	check(os.WriteFile(path, written, 0o600))
	lock := must(readLock(path))
	kubelet := release.Artifact{Kind: release.Binary, Name: release.Kubelet, Version: "1.34.3", Arch: "amd64"}
	for a, content := range map[release.Artifact][]byte{
		kubelet: builds.Program("kubelet", "amd64"),
		{Kind: release.Image, Name: release.Pause, Version: "3.10.1", Arch: "amd64"}: builds.Image("pause", "amd64").Config,
		release.NamedImage("mirror.example.com/team/web:1", "amd64"):                 builds.Image("web", "amd64").Config,
	} {
		if a.Digest = resolvetest.Sum(content); lock.digest(a) != a.Digest {
			t.Errorf("%s has the digest %q, want %s", a.Item(), lock.digest(a), a.Digest)
		}
		a.Digest = resolvetest.Sum([]byte("another build"))
		wantError(t, lock.admit(a), a.Item(), "the lock file has "+resolvetest.Sum(content))
	}

	kubelet.Version, kubelet.Digest = "1.35.0", resolvetest.Sum([]byte("a later kubelet"))
	check(lock.admit(kubelet))
	if must(readLock(path)).digest(kubelet) != kubelet.Digest {
		t.Error("the new item was not added")
	}
	released.Kept(t, written, json.RawMessage(must(os.ReadFile(path))))
}
