//go:build linux

package node

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/wire"
)

func TestAHostThatLeavesTheControlPlaneKeepsNoCopyOfAKey(t *testing.T) {
	d := &Store{records: t.TempDir()}
	stays := map[string]bool{}
	for path, harmless := range map[string]bool{
		layout.EncryptionConfig: false, layout.Kubernetes + "/admin.conf": false, layout.KubeletConfig: true,
	} {
		stays[must(d.save(wire.File{Path: path, Mode: 0o600, Content: []byte("edited")}))] = harmless
	}
	if err := d.dropSavedKeys(); err != nil {
		t.Fatal(err)
	}
	for path, want := range stays {
		if exists(path) != want {
			t.Errorf("whether %s is left: got %v", path, !want)
		}
	}
}
