//go:build e2e

package remote

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func TestBastionWithMaxStartups(t *testing.T) {
	const nodes = 6
	setUp := func(t *testing.T) (w *workstation, bastion, node *host) {
		w, key := newWorkstation(t), newKey(t)
		bastion = w.newHost(t, jumpHost, withSettings("MaxStartups 3"), func(h *host) { h.authorized = key })
		bastion.target.IdentityFile = key.save(t, filepath.Join(w.home, "bastion"), "")
		return w, bastion, w.newHost(t)
	}
	t.Run("jump", func(t *testing.T) {
		w, bastion, node := setUp(t)
		node.target.Jump = clusterfile.Jumps{bastion.target}
		w.openAll(t, slices.Repeat([]clusterfile.SSH{node.target}, nodes)...)
		if got := bastion.logins.Load(); got != 1 {
			t.Errorf("the bastion saw %d logins", got)
		}
	})
	t.Run("ProxyCommand", func(t *testing.T) {
		w, bastion, node := setUp(t)
		w.configure(t, node.alias("node", "IdentityFile ~/key", fmt.Sprintf(
			"ProxyCommand ssh -F none -o IdentityAgent=none -o KexAlgorithms=curve25519-sha256 -o UserKnownHostsFile=%s -i %s -p %d -W %%h:%%p 127.0.0.1",
			w.knownHosts(), bastion.target.IdentityFile, bastion.target.Port)))
		w.openAll(t, slices.Repeat([]clusterfile.SSH{aliased("node")}, nodes)...)
		if got := bastion.logins.Load(); got < nodes {
			t.Errorf("the bastion saw only %d logins", got)
		}
	})
}
