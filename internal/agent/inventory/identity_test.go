package inventory

import (
	"errors"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

const etcdOfProd = `metadata: {annotations: {slipway/fingerprint: f}}
spec: {containers: [{name: etcd, command: [etcd, --initial-cluster-token=prod, "--initial-advertise-peer-urls=https://192.0.2.1:2380",
  "--initial-cluster=cp1=https://192.0.2.1:2380,cp2=https://192.0.2.2:2380"]}]}`

func TestAHostWithoutItsInventoryKnowsItsGenerationFromItsFiles(t *testing.T) {
	keys := hosttest.Must(pki.NewKeySet(pki.Authorities{Lifetime: time.Hour}, true, hosttest.IssuedAt))
	certOf := func(generation int) string {
		id := state.Identity{KeySet: state.KeySet{ClusterID: "prod"}, Generation: generation}
		subject := state.Subject{CommonName: "cp1", Groups: []string{id.GenerationGroup()}, Server: true}
		return string(hosttest.Must(pki.Sign(keys[layout.CACert], keys[state.ClusterCA.KeyPath()], subject, hosttest.Must(hosttest.Must(pki.NewKey()).Request(subject)), hosttest.IssuedAt, time.Hour)))
	}
	const unknown = -1
	for name, c := range map[string]struct {
		kubelet, apiServer, etcd string
		generation               int
	}{
		"never restored":               {certOf(0), certOf(0), etcdOfProd, 0},
		"restored":                     {certOf(7), certOf(7), etcdOfProd, 7},
		"restored, and without etcd":   {certOf(7), certOf(7), "", 7},
		"one certificate is damaged":   {"", certOf(7), etcdOfProd, 7},
		"one certificate is not new":   {certOf(7), certOf(6), etcdOfProd, 7},
		"both certificates are broken": {"", "", etcdOfProd, unknown},
		"nothing has the cluster's ID": {certOf(0), certOf(0), "", unknown},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.store.Root = r.Path("")
			r.OK(os.WriteFile(r.store.balancerUnit, nil, 0o600))
			r.ByHand(state.EtcdCA.CertPath(), string(keys[state.EtcdCA.CertPath()]))
			r.ByHand(layout.KubeletCert, c.kubelet)
			r.ByHand(layout.PKI+"/apiserver.crt", c.apiServer)
			r.ByHand(layout.Manifest(release.Etcd), c.etcd)
			inv, err := r.store.InventoryToFence()
			if c.generation == unknown {
				if !errors.Is(err, ErrLost) {
					t.Errorf("got %+v, %v", inv, err)
				}
				return
			}
			r.OK(err)
			id := inv.Identity
			knowsPeers := id.Address == netip.MustParseAddr("192.0.2.1") && len(id.Joined) == 2
			if id.ClusterID != "prod" || !id.ControlPlane || knowsPeers != (c.etcd != "") {
				t.Errorf("the identity is %+v", id)
			}
			for other, want := range map[int]bool{c.generation: false, c.generation + 1: true} {
				stopped := false
				r.OK(r.store.WhileOlderThan(other, func() error { stopped = true; return nil }))
				if stopped != want {
					t.Errorf("beside generation %d, stopped is %v", other, stopped)
				}
			}
		})
	}
}
